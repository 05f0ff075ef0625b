package zookeeper

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/zkconn"
)

// maxBatch is the most leases that one transaction takes or frees.
const maxBatch = 128

// inBatches calls do for each batch of the items, many at once.
func inBatches[T any](ctx context.Context, items []T, size int, do func(batch []T) error) error {
	batches := slices.Collect(slices.Chunk(items, size))
	return zkconn.Pipeline(ctx, len(batches), func(i int) error { return do(batches[i]) })
}

// bid is a name and the place for its answer.
type bid struct {
	name   string
	answer *backend.Answer
}

func (b bid) answered() bool { return b.answer.Outcome != backend.Busy }

func (b bid) fail(err error) { *b.answer = backend.Answer{Outcome: backend.Failed, Err: err} }

func (s *session) Acquire(ctx context.Context, req backend.AcquireRequest) (backend.AcquireResult, error) {
	answers, bids := make([]backend.Answer, len(req.Names)), make([]bid, len(req.Names))
	for i, name := range req.Names {
		answers[i].Outcome, bids[i] = backend.Busy, bid{name, &answers[i]}
		if err := checkNames(name); err != nil {
			bids[i].fail(err)
		}
	}
	return call(ctx, s, s.acquiring, func(link *zkconn.Link) (backend.AcquireResult, error) {
		if err := s.answerClaimed(ctx, link, bids); err != nil {
			return backend.AcquireResult{}, err
		}
		// One held name fails a whole transaction. The second pass leaves out those
		// that were found held, and the third lets no name depend on another.
		for _, size := range []int{maxBatch, maxBatch, 1} {
			bids = slices.DeleteFunc(bids, bid.answered)
			if err := inBatches(ctx, bids, size, s.take); err != nil {
				return backend.AcquireResult{}, err
			}
			bids = slices.DeleteFunc(bids, bid.answered)
			if err := zkconn.Pipeline(ctx, len(bids), func(i int) error { return s.answerHeld(bids[i]) }); err != nil {
				return backend.AcquireResult{}, err
			}
		}
		return backend.AcquireResult{Answers: answers}, nil
	})
}

// answerClaimed settles the names that the session has asked for before.
func (s *session) answerClaimed(ctx context.Context, link *zkconn.Link, bids []bid) error {
	var claims []*claim
	for _, b := range bids {
		if c, _ := s.ledger.find(s.leases.child(b.name)); c != nil {
			claims = append(claims, c)
		}
	}
	if len(claims) == 0 {
		return nil
	}
	if err := s.verifyAfresh(ctx, link, claims); err != nil {
		return err
	}
	for _, b := range bids {
		if _, token := s.ledger.find(s.leases.child(b.name)); token != 0 {
			*b.answer = backend.Answer{Outcome: backend.AlreadyGranted, Token: token}
		}
	}
	return nil
}

func (s *session) verifyAfresh(ctx context.Context, link *zkconn.Link, claims []*claim) error {
	if err := s.confirm(); err != nil {
		return err
	}
	if s.conn.Link() != link {
		return errLinkChanged
	}
	return s.verify(ctx, link, claims)
}

func (s *session) claimLease(name string) (*claim, error) {
	guard := s.guards.child(s.id + "-" + strconv.FormatInt(s.guardCount.Add(1), 36))
	return s.ledger.begin(name, s.leases.child(name), guard)
}

// take gets all the names in one transaction, or leaves them unanswered.
func (s *session) take(bids []bid) error {
	claims, ops := make([]*claim, 0, len(bids)), make([]any, 0, 2*len(bids)+1)
	for _, b := range bids {
		c, err := s.claimLease(b.name)
		if err != nil {
			b.fail(err)
			continue
		}
		claims, ops = append(claims, c), append(ops, s.ephemeral(c.node, s.id), s.ephemeral(c.guard, c.name))
	}
	if len(claims) == 0 {
		return nil
	}
	// A create is answered without the transaction's id, and a write with it.
	ops = append(ops, &zk.SetDataRequest{Path: claims[0].guard, Data: []byte(claims[0].name), Version: anyVersion})
	results, err := s.conn.Multi(ops...)
	switch {
	case errors.Is(err, zk.ErrNodeExists):
		s.ledger.drop(claims...)
		return nil
	case errors.Is(err, zk.ErrNoNode):
		// A parent that a JVM node made as a container goes once it is empty.
		s.ledger.drop(claims...)
		return errors.Join(s.ensure(string(s.leases)), s.ensure(string(s.guards)))
	case err != nil:
		s.ledger.answered(0, claims...)
		return about(string(s.leases), err)
	case len(results) != len(ops) || results[len(ops)-1].Stat == nil:
		s.ledger.answered(0, claims...)
		return errors.New("the server's answer to a transaction is incomplete")
	}
	token := results[len(ops)-1].Stat.Mzxid
	s.ledger.answered(token, claims...)
	for _, b := range bids {
		if !b.answered() {
			*b.answer = backend.Answer{Outcome: backend.Granted, Token: token}
		}
	}
	return nil
}

// answerHeld leaves a free name unanswered.
func (s *session) answerHeld(b bid) error {
	holder, err := s.holder(b.name)
	switch {
	case isDamage(err):
		b.fail(err)
	case err != nil:
		return err
	case holder.Session == s.id:
		// A create landed after it was written off. The new claim's guard does not
		// exist, which makes its release look for the real one.
		c, err := s.claimLease(b.name)
		if err != nil {
			return err
		}
		s.ledger.answered(holder.Token, c)
		*b.answer = backend.Answer{Outcome: backend.AlreadyGranted, Token: holder.Token}
	case holder.Token != 0:
		*b.answer = backend.Answer{Outcome: backend.Held, Holder: holder}
	}
	return nil
}
