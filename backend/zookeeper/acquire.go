package zookeeper

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/zkconn"
)

// maxBatch is the most leases that one transaction takes or frees.
const maxBatch = 128

// inBatches calls do for each batch of the items, many at once.
func inBatches[T any](ctx context.Context, items []T, size int, do func(batch []T) error) error {
	batches := slices.Collect(slices.Chunk(items, size))
	return zkconn.Pipeline(ctx, len(batches), func(i int) error { return do(batches[i]) })
}

// pending is a name that an Acquire asks for. Its answer is Busy until one is known.
type pending struct {
	name   string
	answer *backend.Answer
}

func (p pending) answered() bool { return p.answer.Outcome != backend.Busy }

func (p pending) fail(err error) { *p.answer = backend.Answer{Outcome: backend.Failed, Err: err} }

func (s *session) Acquire(ctx context.Context, req backend.AcquireRequest) (backend.AcquireResult, error) {
	answers, asked := make([]backend.Answer, len(req.Names)), make([]pending, len(req.Names))
	for i, name := range req.Names {
		answers[i].Outcome, asked[i] = backend.Busy, pending{name, &answers[i]}
		if err := checkNames(name); err != nil {
			asked[i].fail(err)
		}
	}
	return call(ctx, s, s.acquiring, func(link *zkconn.Link) (backend.AcquireResult, error) {
		recovered, err := s.throughGate(ctx, func(gate string) error {
			err := s.answer(ctx, link, gate, asked)
			if errors.Is(err, errGateGone) && slices.ContainsFunc(answers, isGrant) {
				return nil // The grants were made before the recovery began. The other names stay Busy.
			}
			return err
		})
		if err != nil {
			return backend.AcquireResult{}, err
		}
		return backend.AcquireResult{Answers: answers, Recovery: recovered}, nil
	})
}

func isGrant(answer backend.Answer) bool { return answer.Outcome == backend.Granted }

func (s *session) answer(ctx context.Context, link *zkconn.Link, gate string, asked []pending) error {
	if err := s.answerFromLedger(ctx, link, asked); err != nil {
		return err
	}
	// One held name fails a whole transaction. The second pass leaves out those
	// that were found held, and the third lets no name depend on another.
	asked = slices.Clone(asked)
	for _, size := range []int{maxBatch, maxBatch, 1} {
		asked = slices.DeleteFunc(asked, pending.answered)
		if err := inBatches(ctx, asked, size, func(batch []pending) error { return s.takeUnlessQueued(gate, batch) }); err != nil {
			return err
		}
		asked = slices.DeleteFunc(asked, pending.answered)
		if err := zkconn.Pipeline(ctx, len(asked), func(i int) error { return s.answerHeld(gate, asked[i]) }); err != nil {
			return err
		}
	}
	return nil
}

// answerFromLedger answers the names that the session holds already, as after a lost reply.
func (s *session) answerFromLedger(ctx context.Context, link *zkconn.Link, asked []pending) error {
	var entries []*entry
	for _, p := range asked {
		if e, _ := s.ledger.find(s.leases.child(p.name)); e != nil {
			entries = append(entries, e)
		}
	}
	if len(entries) == 0 {
		return nil
	}
	if err := s.confirmAndVerify(ctx, link, entries); err != nil {
		return err
	}
	for _, p := range asked {
		if _, token := s.ledger.find(s.leases.child(p.name)); token != 0 {
			*p.answer = backend.Answer{Outcome: backend.AlreadyGranted, Token: token}
		}
	}
	return nil
}

func (s *session) confirmAndVerify(ctx context.Context, link *zkconn.Link, entries []*entry) error {
	if _, err := s.confirm(); err != nil {
		return err
	}
	if s.conn.Link() != link {
		return errLinkChanged
	}
	return s.verify(ctx, link, entries)
}

func (s *session) enterLease(name string) (*entry, error) {
	anchor := s.anchors.child(s.id + "-" + strconv.FormatInt(s.anchorCount.Add(1), 36))
	return s.ledger.begin(name, s.leases.child(name), anchor, leaseEntry)
}

// unmetError is the failure of one of the conditions of a [session.take].
type unmetError struct{ error }

func (e unmetError) Unwrap() error { return e.error }

// take gets all the names in one transaction, or leaves them unanswered. That begins with the
// conditions, of which the first checks the gate.
func (s *session) take(conditions []any, asked []pending) error {
	entries, ops := make([]*entry, 0, len(asked)), append(make([]any, 0, len(conditions)+2*len(asked)+1), conditions...)
	for _, p := range asked {
		e, err := s.enterLease(p.name)
		if err != nil {
			p.fail(err)
			continue
		}
		entries, ops = append(entries, e), append(ops, s.ephemeral(e.node, s.id), s.ephemeral(e.anchor, e.name))
	}
	if len(entries) == 0 {
		return nil
	}
	// The token is the transaction's id, which only the reply to a write shows. So add one.
	ops = append(ops, overwrite(entries[0].anchor, []byte(entries[0].name)))
	results, err := s.conn.Multi(ops...)
	var written *zk.Stat
	if err == nil {
		written, err = lastWrite(results, len(ops))
	}
	switch at := failedAt(results); {
	case errors.Is(err, zk.ErrNoNode) && at == 0:
		s.ledger.drop(entries...)
		return errGateGone
	case at >= 0 && at < len(conditions):
		s.ledger.drop(entries...)
		return unmetError{err}
	case errors.Is(err, zk.ErrNodeExists):
		s.ledger.drop(entries...)
		return nil
	case errors.Is(err, zk.ErrNoNode):
		// A JVM node creates the parents as containers, which the servers delete when empty.
		s.ledger.drop(entries...)
		return errors.Join(s.ensure(string(s.leases)), s.ensure(string(s.anchors)))
	case err != nil:
		s.ledger.answered(0, entries...)
		return about(cmp.Or(refusedParent(ops, results), string(s.leases)), err)
	}
	token := written.Mzxid
	s.ledger.answered(token, entries...)
	for _, p := range asked {
		if !p.answered() {
			*p.answer = backend.Answer{Outcome: backend.Granted, Token: token}
		}
	}
	return nil
}

// answerHeld reads who holds a name. It leaves a free name unanswered, for the next pass.
func (s *session) answerHeld(gate string, p pending) error {
	holder, stat, err := s.readLease(p.name)
	if err == nil && stat != nil && holder.Token == 0 {
		err = s.endSharing(p.name)
	}
	switch {
	case isDamage(err):
		p.fail(err)
	case err != nil:
		return err
	case holder.Session == s.id:
		// A create that seemed to have failed reached the servers late. Its anchor's name is
		// forgotten, so the new entry names a missing one, and its release looks for the real one.
		e, err := s.enterLease(p.name)
		if err != nil {
			return err
		}
		s.ledger.answered(holder.Token, e)
		*p.answer = backend.Answer{Outcome: backend.AlreadyGranted, Token: holder.Token}
	case holder.Token != 0:
		*p.answer = backend.Answer{Outcome: backend.Held, Holder: holder}
	default:
		return s.answerQueued(gate, p)
	}
	return nil
}
