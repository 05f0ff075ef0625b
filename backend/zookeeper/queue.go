package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/zkconn"
)

// request is a ticket that a Queue asks about. Its answer is Busy until one is known.
type request struct {
	backend.TicketRequest
	answer *backend.TicketAnswer
}

func (r request) answered() bool { return r.answer.Outcome != backend.Busy }

func (r request) asPending() []pending { return []pending{{r.Name, &r.answer.Answer}} }

// queuing is one name's part in a Queue call.
type queuing struct {
	*session
	ln   *line
	link *zkconn.Link
	gate string
	// sync lets the server catch up with its leader, once for all names of the call.
	sync func() error
	// added says that the call has added tickets, which brought the server up to date too.
	added bool
	// listed says that the call has listed the queue.
	listed bool
}

func (s *session) Queue(ctx context.Context, req backend.QueueRequest) (backend.QueueResult, error) {
	answers, asked := make([]backend.TicketAnswer, len(req.Tickets)), make([]request, len(req.Tickets))
	for i, ticket := range req.Tickets {
		answers[i].Outcome, asked[i] = backend.Busy, request{ticket, &answers[i]}
	}
	byName := names.Gather(asked, func(r request) string { return r.Name })
	return call(ctx, s, s.acquiring, func(link *zkconn.Link) (backend.QueueResult, error) {
		catchUp := sync.OnceValue(func() error {
			_, err := s.conn.Sync(s.self)
			return err
		})
		recovered, err := s.throughGate(ctx, func(gate string) error {
			err := zkconn.Pipeline(ctx, len(byName), func(i int) error {
				q := queuing{session: s, ln: s.lines.open(byName[i][0].Name), link: link, gate: gate, sync: catchUp}
				defer s.lines.close(q.ln)
				return failAllIfDamaged(byName[i], q.serve(ctx, byName[i]))
			})
			if errors.Is(err, errGateGone) && slices.ContainsFunc(answers, func(a backend.TicketAnswer) bool { return isGrant(a.Answer) }) {
				return nil // As in Acquire.
			}
			return err
		})
		if err != nil {
			return backend.QueueResult{}, err
		}
		return backend.QueueResult{Answers: answers, Recovery: recovered}, nil
	})
}

func failAllIfDamaged(asked []request, err error) error {
	if !isDamage(err) && !errors.As(err, new(fullError)) {
		return err
	}
	for _, r := range asked {
		*r.answer = backend.TicketAnswer{Answer: backend.Answer{Outcome: backend.Failed, Err: err}}
	}
	return nil
}

func (q *queuing) serve(ctx context.Context, asked []request) error {
	if err := checkNames(q.ln.name); err != nil {
		return damage{err}
	}
	asked = slices.DeleteFunc(slices.Clone(asked), request.answered)
	if err := q.settle(ctx, q.ln); err != nil {
		return err
	}
	if err := q.add(ctx, asked); err != nil {
		return err
	}
	if err := q.answerOwned(ctx, asked); err != nil {
		return err
	}
	var toTake []request
	for _, r := range asked {
		switch t := q.ln.own[r.ID]; {
		case r.answered():
		case t == nil:
			r.answer.Outcome = backend.Gone
		default:
			if err := q.vet(ctx, r, t); err != nil {
				return err
			}
			if !r.answered() && r.Take {
				toTake = append(toTake, r)
			} else if !r.answered() {
				r.answer.Outcome = backend.Held
			}
		}
	}
	return q.takeInOrder(ctx, toTake)
}

// settle finds out what became of the tickets whose creates went unanswered.
func (s *session) settle(ctx context.Context, ln *line) error {
	if len(ln.unconfirmed) == 0 {
		return nil
	}
	if _, err := s.confirm(); err != nil {
		return err
	}
	if err := s.list(ctx, ln, false); err != nil {
		return err
	}
	for _, t := range ln.unconfirmed {
		if t.child == "" {
			s.forget(ln, t)
		}
	}
	ln.unconfirmed = nil
	return nil
}

// add creates the nodes of the new tickets. One transaction follows another, to keep their order.
func (q *queuing) add(ctx context.Context, asked []request) error {
	fresh := slices.DeleteFunc(slices.Clone(asked), func(r request) bool { return !r.New || q.ln.own[r.ID] != nil })
	for batch := range slices.Chunk(fresh, 2*maxBatch) {
		tickets, size := make([]*ticket, len(batch)), 0
		for i, r := range batch {
			wanted := backend.Ticket{Name: r.Name, ID: r.ID, Shared: r.Shared, Limit: r.Limit}
			tickets[i] = &ticket{Ticket: wanted, prefix: q.queue(r.Name).child(label(q.id, wanted)), vetted: !r.Shared}
			size += tickets[i].size()
		}
		if err := q.ledger.resize(size); err != nil {
			return err
		}
		q.lines.change(func() {
			for _, t := range tickets {
				q.ln.own[t.ID] = t
			}
		})
		err := q.create(ctx, tickets)
		if errors.Is(err, errGateGone) || errors.Is(err, zk.ErrNoAuth) {
			q.forget(q.ln, tickets...)
		} else if err != nil {
			q.ln.unconfirmed = tickets
		}
		if errors.Is(err, zk.ErrNoAuth) {
			return fmt.Errorf("%w: fair locks, shared locks and semaphores need cdrw on %s: %w", errors.ErrUnsupported, q.queues, err)
		}
		if err != nil {
			return err
		}
		q.added = true
	}
	return nil
}

// create makes the queue's node too, if that is missing. Then it raises the gate's version: see [survey].
func (q *queuing) create(ctx context.Context, tickets []*ticket) error {
	queue := string(q.queue(q.ln.name))
	creates := make([]any, len(tickets))
	for i, t := range tickets {
		creates[i] = &zk.CreateRequest{Path: t.prefix, Acl: q.acl, Flags: zk.FlagEphemeralSequential}
	}
	for first := false; ctx.Err() == nil; first = !first {
		ops := []any{presence(q.gate)}
		if first {
			ops = []any{overwrite(q.gate, nil), q.container(queue, "")}
		}
		results, err := q.conn.Transact(append(ops, creates...)...)
		switch {
		case errors.Is(err, zk.ErrNoNode) && failedAt(results) == 0:
			return errGateGone
		case errors.Is(err, zk.ErrNoNode) && first:
			if err := q.ensure(string(q.queues)); err != nil {
				return err
			}
		case errors.Is(err, zk.ErrNoNode), errors.Is(err, zk.ErrNodeExists) && first:
		case err != nil:
			return about(queue, err)
		case len(results) != len(ops)+len(creates):
			q.listed = true
			return q.list(ctx, q.ln, false)
		default:
			for i, t := range tickets {
				t.child = path.Base(results[len(ops)+i].String)
			}
			q.listed = false
			return nil
		}
	}
	return ctx.Err()
}

// vet removes a new shared ticket if the name is in use with another limit. Only the first
// shared ticket counts, since a later one with another limit is about to be removed too.
func (q *queuing) vet(ctx context.Context, r request, t *ticket) error {
	if t.vetted {
		return nil
	}
	if last := q.ln.lastVetted; last == nil || last.Limit != t.Limit || q.ln.own[last.ID] != last {
		if _, found := q.ln.before(t); !found {
			if err := q.list(ctx, q.ln, false); err != nil {
				return err
			}
			q.listed = true
		}
		before, _ := q.ln.before(t)
		if at := slices.IndexFunc(before, func(p place) bool { return p.Shared }); at >= 0 && before[at].Limit != t.Limit {
			limit := before[at].Limit
			if _, err := q.remove(ctx, q.ln, t); err != nil {
				return err
			}
			r.answer.Outcome, r.answer.Limit = backend.Mismatch, limit
			return nil
		}
	}
	t.vetted, q.ln.lastVetted = true, t
	return nil
}
