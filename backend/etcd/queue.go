package etcd

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
)

// errand is the tickets of one name in a call of Queue.
type errand struct {
	s     *session
	name  string
	wants []*want

	// These are from the latest look.
	record record
	floor  floor
}

// want is one ticket of an errand.
type want struct {
	backend.TicketRequest
	// answer has no outcome until the ticket is settled.
	answer *backend.TicketAnswer
	// offered is the token with which this call last tried to grant it.
	offered int64
}

func (s *session) Queue(ctx context.Context, req backend.QueueRequest) (backend.QueueResult, error) {
	answers := make([]backend.TicketAnswer, len(req.Tickets))
	wants := make([]*want, len(req.Tickets))
	for i, t := range req.Tickets {
		wants[i] = &want{TicketRequest: t, answer: &answers[i]}
	}
	errands := each(names.Gather(wants, func(w *want) string { return w.Name }), func(wants []*want) *errand {
		return &errand{s: s, name: wants[0].Name, wants: wants}
	})
	recovered, err := s.guard.admit(ctx, s.client, func(gate condition) error {
		return inParallel(ctx, errands, func(ctx context.Context, _ int, e *errand) error { return e.carryOut(ctx, gate) })
	})
	if err != nil {
		return backend.QueueResult{}, err
	}
	return backend.QueueResult{Answers: answers, Recovery: recovered}, nil
}

// carryOut looks at the name, and then writes a step at a time. Each step looks again, which shows what came of it.
func (e *errand) carryOut(ctx context.Context, gate condition) error {
	s, floorKey := e.s, e.s.floor(e.name)
	line := s.follow(e.name)
	defer s.unfollow(line)
	var step []op
	for setbacks := 0; ; {
		res, err := s.write(ctx, gate, append(step, getAll(s.name(e.name)), get(floorKey))...)
		if err != nil {
			return err
		}
		if len(step) > 0 && !res.Responses[0].GetResponseTxn().Succeeded {
			setbacks++
		}
		kvs := found(res.Responses[len(step)])
		e.record = s.decodeRecord(e.name, kvs)
		if e.floor, err = decodeFloor(floorKey, single(res.Responses[len(step)+1])); err != nil {
			e.record.damage = err
		}
		e.settle()
		if step = e.addition(setbacks); step == nil && setbacks < maxRounds {
			step = e.removalOfMisfits()
			if step == nil {
				step = e.grant()
			}
		}
		if step == nil {
			e.answerTheRest(s.catchUp(line, kvs, res.Header.Revision))
			return nil
		}
	}
}

// settle answers for the tickets that need no further step.
func (e *errand) settle() {
	r, entries := e.record, e.record.entries()
	for _, w := range e.wants {
		i, a := r.index(e.s.id, w.ID), w.answer
		if i >= 0 {
			w.New = false
		}
		outcomeFor := func(token int64) backend.Outcome {
			if token == w.offered {
				return backend.Granted
			}
			return backend.AlreadyGranted
		}
		before := entries
		if i >= 0 {
			before = entries[:i]
		}
		switch limit, differs := backend.OtherLimit(before, w.Ticket); {
		case a.Outcome != 0:
		case r.damage != nil:
			a.Answer = backend.Answer{Outcome: backend.Failed, Err: r.damage}
		case i >= 0 && entries[i].Token != 0:
			a.Answer = backend.Answer{Outcome: outcomeFor(entries[i].Token), Token: entries[i].Token}
		case w.Take && !w.Shared && r.isHeldBy(e.s.id):
			a.Answer = e.s.granted(e.name, r.holding.token, outcomeFor(r.holding.token))
		case i < 0 && !w.New:
			a.Outcome = backend.Gone
		case differs:
			a.Outcome, a.Limit = backend.Mismatch, limit
		}
	}
}

// stepSize leaves room for a step's further conditions and operations.
const stepSize = maxOps - 2

// addition puts new tickets in free places. Chance keeps clients that come at once from choosing the same.
func (e *errand) addition(setbacks int) []op {
	var added []*want
	for _, w := range e.wants {
		if w.New && w.answer.Outcome == 0 && len(added) < stepSize {
			added = append(added, w)
		}
	}
	if added == nil {
		return nil
	}
	taken := map[string]bool{}
	for _, t := range e.record.queue {
		taken[string(t.kv.Key)] = true
	}
	txn, places := new(pb.TxnRequest), (16+4*len(taken)+4*len(added))<<min(setbacks, 6)
	for _, w := range added {
		key := e.s.place(e.name, rand.N(places))
		for taken[key] {
			key = e.s.place(e.name, rand.N(places))
		}
		taken[key] = true
		t := ticket{Entry: backend.Entry{Ticket: backend.Ticket{ID: w.ID, Shared: w.Shared, Limit: w.Limit}, Session: e.s.id}, added: time.Now().UnixMicro()}
		txn.Compare, txn.Success = append(txn.Compare, writtenAt(key, 0)), append(txn.Success, put(key, t.encode(), e.s.lease))
	}
	return []op{nested(txn)}
}

// removalOfMisfits is for tickets that were added just behind one with another limit.
func (e *errand) removalOfMisfits() []op {
	for _, w := range e.wants {
		if t := e.record.find(e.s.id, w.ID); t != nil && w.answer.Outcome == backend.Mismatch {
			return []op{onlyIf(unchanged(t.kv), remove(string(t.kv.Key)))}
		}
	}
	return nil
}

// grant takes the tickets whose turn it is. The rest of the queue need not be unchanged: those
// ahead can only leave or be granted, which Turn allows for, and those behind see these tickets.
func (e *errand) grant() []op {
	if e.record.holding != nil {
		return nil
	}
	holderKey, entries := e.s.holder(e.name), e.record.entries()
	first := e.floor.next(time.Now())
	txn, token := &pb.TxnRequest{Compare: []condition{writtenAt(holderKey, 0), e.floor.isBelow(first)}}, first
	for _, w := range e.wants {
		i := e.record.index(e.s.id, w.ID)
		if !w.Take || w.answer.Outcome != 0 || token-first == stepSize || !backend.Turn(entries, i) {
			continue
		}
		t := *e.record.queue[i]
		t.Token, w.offered = token, token
		txn.Compare = append(txn.Compare, unchanged(t.kv))
		if t.Shared {
			txn.Success = append(txn.Success, put(string(t.kv.Key), t.encode(), e.s.lease))
		} else {
			txn.Success = append(txn.Success, remove(string(t.kv.Key)), e.s.hold(e.name, token))
		}
		token++
	}
	if token == first {
		return nil
	}
	txn.Success = append(txn.Success, e.floor.raise(token-1))
	return []op{nested(txn)}
}

func (e *errand) answerTheRest(hinted bool) {
	entries := e.record.entries()
	for _, w := range e.wants {
		if w.answer.Outcome != 0 {
			continue
		}
		i := e.record.index(e.s.id, w.ID)
		a := backend.TicketAnswer{Answer: backend.Answer{Outcome: backend.Held}, Hinted: hinted}
		if e.record.holding != nil {
			a.Holder = e.record.holder()
		} else if w.Take && backend.Turn(entries, i) {
			a.Outcome = backend.Busy
		}
		for _, ahead := range entries[:i] {
			if ahead.Token == 0 {
				a.Ahead++
			}
		}
		*w.answer = a
	}
}

func (s *session) Dequeue(ctx context.Context, req backend.DequeueRequest) (res backend.DequeueResult, _ error) {
	leaving := map[backend.Ticket]bool{}
	for _, t := range req.Tickets {
		leaving[backend.Ticket{Name: t.Name, ID: t.ID}] = true
	}
	left := each(req.Tickets, func(t backend.Ticket) string { return t.Name })
	slices.Sort(left)
	left = slices.Compact(left)
	defer s.ticketsLeft(left)
	records, err := s.readRecords(ctx, left)
	if err != nil {
		return res, err
	}
	var tickets []*ticket
	for _, r := range records {
		for _, t := range r.queue {
			if t.Session == s.id && leaving[backend.Ticket{Name: t.Name, ID: t.ID}] {
				tickets = append(tickets, t)
			}
		}
	}
	answers, err := s.run(ctx, each(tickets, func(t *ticket) op {
		key := string(t.kv.Key)
		return nested(&pb.TxnRequest{Compare: valueBegins(key, t.prefix()), Success: []op{get(key), remove(key)}})
	})...)
	if err != nil {
		return res, err
	}
	for i, t := range tickets {
		if outcome := answers[i].GetResponseTxn(); outcome.Succeeded {
			if last, err := decodeTicket(t.Name, single(outcome.Responses[0])); err == nil {
				t = last
			}
		}
		if t.Revoked {
			res.Revoked = append(res.Revoked, t.ID)
		}
	}
	return res, nil
}
