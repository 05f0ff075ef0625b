package postgres

import (
	"context"
	"strconv"
	"strings"

	"github.com/simba-go/simba/backend"
)

// firstTicket is a ticket that is the first to wait for its name, or may turn out to be.
//
// The release of a lease that was granted to a ticket calls the next one. Any other release
// does not look at the queue, which keeps it cheap, so the first waiter listens for that itself.
type firstTicket struct {
	id int64
	// asking is set while a call finds out its place, and missed if a release came meanwhile.
	asking, missed bool
}

// released says whether the ticket, which may be nil, is to be hinted now.
func (f *firstTicket) released() bool {
	if f == nil {
		return false
	}
	f.missed = f.asking
	return !f.asking
}

func (l *listener) Queue(ctx context.Context, req backend.QueueRequest) (backend.QueueResult, error) {
	if l.notify == nil {
		return l.Session.Queue(ctx, req)
	}
	asking := map[string]*firstTicket{}
	l.mu.Lock()
	wasOn := l.on
	for _, t := range req.Tickets {
		if t.Take && asking[t.Name] == nil {
			asking[t.Name] = &firstTicket{id: t.ID, asking: true}
			l.firsts[t.Name] = asking[t.Name]
		}
	}
	l.mu.Unlock()

	res, err := l.Session.Queue(ctx, req)

	var missed []string
	l.mu.Lock()
	for i, answer := range res.Answers {
		t := req.Tickets[i]
		if !t.Take || answer.Outcome != backend.Held {
			continue
		}
		l.start()
		res.Answers[i].Hinted = wasOn && l.on
		if first := asking[t.Name]; first != nil && answer.Ahead == 0 {
			if first.id, first.asking = t.ID, false; first.missed {
				missed = append(missed, t.Name)
			}
		}
	}
	for name, first := range asking {
		if first.asking && l.firsts[name] == first {
			delete(l.firsts, name)
		}
	}
	l.mu.Unlock()
	for _, name := range missed {
		l.notify(backend.Hint{Kind: backend.HintTicket, Name: name})
	}
	return res, err
}

func (l *listener) Dequeue(ctx context.Context, req backend.DequeueRequest) (backend.DequeueResult, error) {
	l.mu.Lock()
	for _, t := range req.Tickets {
		if first := l.firsts[t.Name]; first != nil && first.id == t.ID {
			delete(l.firsts, t.Name)
		}
	}
	l.mu.Unlock()
	return l.Session.Dequeue(ctx, req)
}

// called reports a notification on the session's own channel.
func (l *listener) called(payload string) {
	number, name, _ := strings.Cut(payload, " ")
	if id, err := strconv.ParseInt(number, 10, 64); err == nil {
		l.notify(backend.Hint{Kind: backend.HintTicket, Name: name, Ticket: id})
	}
}
