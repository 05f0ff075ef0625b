package etcd

import (
	"context"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/simba-go/simba/backend"
)

// grantBatch leaves room in a transaction for the floors that two of its names share.
const grantBatch = maxOps * 2 / 3

// claim is one name of an acquire.
type claim struct {
	name   string
	answer *backend.Answer
	floor  floor
}

func (s *session) Acquire(ctx context.Context, req backend.AcquireRequest) (backend.AcquireResult, error) {
	answers, claims := make([]backend.Answer, len(req.Names)), make([]*claim, len(req.Names))
	for i, name := range req.Names {
		answers[i].Outcome = backend.Busy
		claims[i] = &claim{name, &answers[i], floor{key: s.floor(name)}}
	}
	recovered, err := s.guard.admit(ctx, s.client, func(gate condition) error {
		return inParallel(ctx, chunks(claims, grantBatch), func(ctx context.Context, _ int, part []*claim) error {
			for range maxRounds {
				part = slices.DeleteFunc(slices.Clone(part), func(c *claim) bool { return c.answer.Outcome != backend.Busy })
				if len(part) == 0 {
					break
				}
				if err := s.tryClaims(ctx, gate, part); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err != nil {
		return backend.AcquireResult{}, err
	}
	return backend.AcquireResult{Answers: answers, Recovery: recovered}, nil
}

func (s *session) hold(name string, token int64) op {
	return put(s.holder(name), holdingPrefix(token, s.id)+heldWord, s.lease)
}

// tryClaims is one transaction. A free name stays Busy if its floor was not as expected.
func (s *session) tryClaims(ctx context.Context, gate condition, claims []*claim) error {
	now, byFloor := time.Now(), map[string][]*claim{}
	for _, c := range claims {
		byFloor[c.floor.key] = append(byFloor[c.floor.key], c)
	}
	ops, tokens := make([]op, len(claims), len(claims)*3/2), make([]int64, len(claims))
	for i, c := range claims {
		sharers := byFloor[c.floor.key]
		f := sharers[0].floor
		tokens[i] = f.next(now)
		grant := []op{s.hold(c.name, tokens[i])}
		// A transaction may put a key only once. All its conditions see the state before it.
		if len(sharers) == 1 {
			grant = append(grant, f.raise(tokens[i]))
		} else if c == sharers[0] {
			ops = append(ops, onlyIf(f.isBelow(tokens[i]), f.raise(tokens[i])))
		}
		ops[i] = nested(&pb.TxnRequest{
			Compare: []condition{nothingBelow(s.name(c.name)), f.isBelow(tokens[i])},
			Success: grant,
			Failure: []op{getAll(s.name(c.name)), get(f.key)},
		})
	}
	res, err := s.write(ctx, gate, ops...)
	if err != nil {
		return err
	}
	for i, c := range claims {
		switch outcome := res.Responses[i].GetResponseTxn(); {
		case outcome.Succeeded:
			*c.answer = s.granted(c.name, tokens[i], backend.Granted)
		case len(found(outcome.Responses[0])) > 0:
			*c.answer = s.answerTaken(s.decodeRecord(c.name, found(outcome.Responses[0])))
			if res.repeated && c.answer.Token == tokens[i] {
				c.answer.Outcome = backend.Granted
			}
		default:
			if c.floor, err = decodeFloor(c.floor.key, single(outcome.Responses[1])); err != nil {
				*c.answer = backend.Answer{Outcome: backend.Failed, Err: err}
			}
		}
	}
	return nil
}

func (s *session) answerTaken(r record) backend.Answer {
	switch {
	case r.damage != nil:
		return backend.Answer{Outcome: backend.Failed, Err: r.damage}
	case r.isHeldBy(s.id):
		return s.granted(r.name, r.holding.token, backend.AlreadyGranted)
	}
	return backend.Answer{Outcome: backend.Held, Holder: r.holder()}
}

func (s *session) granted(name string, token int64, outcome backend.Outcome) backend.Answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unreleased[name] = token
	return backend.Answer{Outcome: outcome, Token: token}
}
