package kubernetes

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
)

// maxTickets keeps a queue within the room that state leaves it: see [maxStateBytes].
const maxTickets = 512

// want is a ticket of a call of Queue, and the place for its answer.
type want struct {
	backend.TicketRequest
	answer *backend.TicketAnswer
}

func (s *session) Queue(ctx context.Context, req backend.QueueRequest) (backend.QueueResult, error) {
	answers, c := make([]backend.TicketAnswer, len(req.Tickets)), s.census()
	wants := make([]want, len(req.Tickets))
	for i, t := range req.Tickets {
		wants[i] = want{t, &answers[i]}
	}
	lines := names.Gather(wants, func(w want) string { return w.Name })
	recovered, err := s.granting(ctx, func() (bool, error) {
		err := forEach(ctx, lines, func(ctx context.Context, _ int, line []want) error { return s.queueAt(ctx, c, line) })
		return slices.ContainsFunc(answers, func(a backend.TicketAnswer) bool { return isGrant(a.Answer) }), err
	}, func() {
		// The next keep-alive shows the client what is left.
		for i, a := range answers {
			if asked := req.Tickets[i]; a.Outcome == backend.Granted && asked.Shared {
				_, _ = s.Dequeue(ctx, backend.DequeueRequest{Tickets: []backend.Ticket{asked.Ticket}})
			} else if a.Outcome == backend.Granted {
				_, _ = s.Release(ctx, backend.ReleaseRequest{Leases: []backend.Lease{{Name: asked.Name, Token: a.Token}}})
			}
		}
	})
	if err != nil {
		return backend.QueueResult{}, err
	}
	return backend.QueueResult{Answers: answers, Recovery: recovered}, nil
}

// queueAt answers the tickets of one name, with one write at the most.
func (s *session) queueAt(ctx context.Context, c *census, line []want) error {
	var latest *record
	name := line[0].Name
	err := s.change(ctx, name, func(r *record) error {
		if err := c.prune(ctx, r); err != nil {
			return err
		}
		for _, asked := range line {
			*asked.answer = s.enqueue(c, r, asked.TicketRequest)
		}
		latest = r
		return nil
	})
	if err != nil && !isDamage(err) {
		return err
	}
	for _, asked := range line {
		switch a := asked.answer; {
		case err != nil:
			*a = backend.TicketAnswer{Answer: backend.Answer{Outcome: backend.Failed, Err: err}}
		case a.Outcome == backend.Held:
			a.Hinted = s.watcher.listen()
		case isGrant(a.Answer) && !asked.Shared:
			s.noteGrant(name, a.Token)
		}
	}
	if err == nil {
		s.watcher.notePlace(latest)
	}
	return nil
}

func (s *session) enqueue(c *census, r *record, asked backend.TicketRequest) (answer backend.TicketAnswer) {
	at := r.findTicket(s.id, asked.ID)
	if at < 0 && asked.New {
		if limit, other := backend.OtherLimit(r.queue(), asked.Ticket); other {
			answer.Outcome, answer.Limit = backend.Mismatch, limit
			return answer
		}
		if len(r.Tickets) >= maxTickets {
			answer.Outcome, answer.Err = backend.Failed, fmt.Errorf("%d share or wait for %s already, which is all that a Lease has room for", maxTickets, r.Name)
			return answer
		}
		at = len(r.Tickets)
		r.Tickets = append(r.Tickets, ticket{Session: s.id, ID: asked.ID, Added: s.api.clock.now().UnixMilli(), Shared: asked.Shared, Limit: asked.Limit})
	}
	switch {
	case asked.Take && !asked.Shared && r.isHeldBy(s.id):
		answer.Outcome, answer.Token = backend.AlreadyGranted, r.Token
	case at < 0:
		answer.Outcome = backend.Gone
	case !asked.Take:
		answer.Outcome = backend.Held
	case r.Tickets[at].Token != 0:
		answer.Outcome, answer.Token = backend.AlreadyGranted, r.Tickets[at].Token
	case r.Holder != nil || !backend.Turn(r.queue(), at):
		answer.Answer, answer.Ahead = inTheWay(c, r, at), r.waitingBefore(at)
	case asked.Shared:
		r.Tickets[at].Token = s.nextToken(r)
		answer.Outcome, answer.Token = backend.Granted, r.Token
	default:
		r.Tickets = slices.Delete(r.Tickets, at, at+1)
		answer.Answer = s.grant(r)
	}
	return answer
}

func (r *record) waitingBefore(position int) (n int) {
	for _, t := range r.Tickets[:position] {
		if t.Token == 0 {
			n++
		}
	}
	return n
}

// inTheWay is the answer for one who must wait at a position of the queue.
func inTheWay(c *census, r *record, position int) backend.Answer {
	answer := backend.Answer{Outcome: backend.Held}
	if r.Holder != nil {
		answer.Holder, _ = c.holder(r)
	}
	for i, t := range r.Tickets {
		if i >= position && t.Token == 0 {
			continue
		}
		if left := remaining(c.of(t.Session).end); answer.Holder.Remaining == 0 || left < answer.Holder.Remaining {
			answer.Holder.Remaining = left
		}
	}
	return answer
}

func (s *session) Dequeue(ctx context.Context, req backend.DequeueRequest) (res backend.DequeueResult, _ error) {
	var mu sync.Mutex
	lines := names.Gather(req.Tickets, func(t backend.Ticket) string { return t.Name })
	err := forEach(ctx, lines, func(ctx context.Context, _ int, line []backend.Ticket) error {
		var revoked []int64
		err := s.change(ctx, line[0].Name, func(r *record) error {
			revoked = nil
			for _, leaving := range line {
				at := r.findTicket(s.id, leaving.ID)
				if at < 0 {
					continue
				}
				if r.Tickets[at].Revoked {
					revoked = append(revoked, r.Tickets[at].ID)
				}
				r.Tickets = slices.Delete(r.Tickets, at, at+1)
			}
			s.watcher.notePlace(r)
			return nil
		})
		if isDamage(err) {
			return nil // No ticket is in what cannot be read.
		}
		mu.Lock()
		defer mu.Unlock()
		res.Revoked = append(res.Revoked, revoked...)
		return err
	})
	return res, err
}
