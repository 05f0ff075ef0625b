package cli

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/clock"
)

const (
	forever time.Duration = math.MaxInt64
	// leastAttempt is how long a store that fails is tried, however short the wait is.
	leastAttempt = time.Second
	// outagePoll is how often a waiter looks whether its store is failing.
	outagePoll = 50 * time.Millisecond
)

// acquire makes one full attempt at a lock, or waits for it. It gives up sooner on a store
// that fails for the connect timeout, unless the failure is one to wait out.
func (n *node) acquire(lock *simba.Lock, wait time.Duration, waitOut func(error) bool) (*simba.LockTerm, error) {
	began := time.Now()
	if wait < leastAttempt {
		t, err := n.tryOnce(lock, wait)
		if left := wait - time.Since(began); left > 0 && (errors.Is(err, simba.ErrHeld) || errors.Is(err, simba.ErrUnavailable)) {
			// If this fails, the store may have had no time to answer, so report what it said before.
			if t, again := lock.Acquire(n.ctx, simba.MaxWait(left)); again == nil {
				return t, nil
			}
		}
		return t, err
	}
	for {
		// The wait is one call for as long as can be, since another would begin at the end of the queue.
		ctx, cancel := context.WithCancel(n.ctx)
		go n.cancelInOutage(ctx, cancel, waitOut)
		t, err := lock.Acquire(ctx, simba.MaxWait(max(wait-time.Since(began), time.Nanosecond)))
		// What looked like an outage may be over, or be one to wait out.
		falseAlarm := ctx.Err() != nil && n.ctx.Err() == nil && err != nil &&
			(errors.Is(err, simba.ErrHeld) || errors.Is(err, simba.ErrRecovering) || waitOut(err))
		if cancel(); falseAlarm && time.Since(began) < wait {
			continue
		}
		if left := n.connectTimeout - time.Since(began); left > 0 && errors.Is(err, simba.ErrUnavailable) && n.stillConnecting() {
			return n.attempt(lock, left)
		}
		return t, err
	}
}

// stillConnecting is true while the store has neither given a session nor failed to.
func (n *node) stillConnecting() bool {
	s := n.client.Snapshot().Session
	return s.State != simba.SessionLive && s.Err == nil
}

// cancelInOutage cancels once the session has not been live for the connect timeout, or
// acquires have kept failing for that long.
func (n *node) cancelInOutage(ctx context.Context, cancel context.CancelFunc, waitOut func(error) bool) {
	var lastFailure atomic.Pointer[time.Time]
	defer n.client.Subscribe(func(e simba.Event) {
		if e.Type == simba.EventAcquireFailed && !waitOut(e.Err) {
			lastFailure.Store(&e.Time)
		}
	})()
	working, firstFailure := time.Now(), time.Time{}
	for clock.Pause(ctx, outagePoll) == nil {
		if s := n.client.Snapshot().Session; s.State == simba.SessionLive || s.Err != nil && waitOut(s.Err) {
			working = time.Now()
		}
		switch last := lastFailure.Load(); {
		case time.Since(working) >= n.connectTimeout:
			cancel()
		case last == nil:
		case firstFailure.IsZero():
			firstFailure = *last
		case last.Sub(firstFailure) >= n.connectTimeout/2 && time.Since(firstFailure) >= n.connectTimeout:
			cancel()
		case time.Since(*last) >= 2*n.connectTimeout:
			// A failed acquire is tried again at doubling intervals. Had the store gone on
			// failing, the next failure would have come by now.
			firstFailure = time.Time{}
			lastFailure.Store(nil)
		}
	}
}

// isBusy is true of "too many connections", which waiters like this one may have caused.
func isBusy(err error) bool { return errors.Is(err, backend.ErrBusy) }

// mayPass is true unless a person must act first, as on a wrong password.
func mayPass(err error) bool { return !errors.Is(err, simba.ErrRefused) }

// tryOnce gives a store that is only slow the whole connect timeout to answer.
func (n *node) tryOnce(lock *simba.Lock, wait time.Duration) (*simba.LockTerm, error) {
	began, limit := time.Now(), n.connectTimeout
	if wait > 0 {
		limit = min(limit, leastAttempt)
	}
	ctx, cancel := context.WithTimeout(n.ctx, limit)
	defer cancel()
	err := n.client.Ready(ctx)
	left := n.connectTimeout - time.Since(began)
	if err != nil && (left <= 0 || n.client.Snapshot().Session.Err != nil) {
		return nil, err
	}
	return n.attempt(lock, left)
}

func (n *node) attempt(lock *simba.Lock, limit time.Duration) (*simba.LockTerm, error) {
	ctx, cancel := context.WithTimeout(n.ctx, limit)
	defer cancel()
	return lock.TryAcquire(ctx)
}
