package sqlstore

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/backend"
)

// Applicant is a session with its pass: the marker's WaitUntil and the server's Instance
// as it last read them. The statements that grant take these as $1, $2 and $3.
type Applicant struct {
	Session             string
	WaitUntil, Instance int64
	Heed                Heed
}

// freshness knows how recent the keeper's view of the store is.
type freshness struct {
	// checked is when the latest check that succeeded began.
	checked atomic.Pointer[time.Time]
	// tableMissed is when a statement last found a table missing, as it may during a restore.
	tableMissed atomic.Pointer[time.Time]
	// flagUp is whether the latest read found that some name may have a queue.
	flagUp atomic.Bool
	// checking is a lock, so that acquires which all need a check share one.
	checking chan struct{}
}

// checkedAfter says whether a check has begun since then, and since a table was last missing.
func (f *freshness) checkedAfter(then time.Time) bool {
	checked, missed := f.checked.Load(), f.tableMissed.Load()
	return checked != nil && !checked.Before(then) && (missed == nil || !checked.Before(*missed))
}

// check has the keeper look at the store.
func (s *Session) check(ctx context.Context, v *visit, loss *backend.Loss) (backend.Recovery, error) {
	began := time.Now()
	recovered, err := s.store.keeper.Check(v.in(ctx), s.client, loss)
	if err == nil {
		s.db.freshness.checked.Store(&began)
	}
	return recovered, err
}

// checkUnlessDoneAfter is check, unless another call has made one that is recent enough.
func (s *Session) checkUnlessDoneAfter(ctx context.Context, then time.Time) error {
	fresh := s.db.freshness
	if fresh.checkedAfter(then) {
		return nil
	}
	select {
	case fresh.checking <- struct{}{}:
		defer func() { <-fresh.checking }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if fresh.checkedAfter(then) {
		return nil
	}
	_, err := s.check(ctx, &visit{db: s.db}, nil)
	return err
}

// apply gets the pass for an acquire, or fails with a [*backend.RecoveringError].
func (s *Session) apply(ctx context.Context) (Applicant, backend.Recovery, error) {
	if age := s.store.dialect.LongestTrust; age > 0 {
		if err := s.checkUnlessDoneAfter(ctx, time.Now().Add(-age)); err != nil {
			return Applicant{}, backend.Recovery{}, err
		}
	}
	return s.admit(ctx)
}

// admit is apply by the marker as it was last read.
func (s *Session) admit(ctx context.Context) (Applicant, backend.Recovery, error) {
	pass, err := s.store.keeper.Admit((&visit{db: s.db}).in(ctx), s.client)
	if err != nil {
		return Applicant{}, backend.Recovery{}, err
	}
	instance, err := strconv.ParseInt(pass.Instance, 10, 64)
	return Applicant{Session: s.id, WaitUntil: pass.WaitUntil, Instance: instance}, pass.Recovery, err
}
