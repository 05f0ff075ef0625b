package cli

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/simba-go/simba"
)

const (
	forever time.Duration = math.MaxInt64
	// leastAttempt is how long the store has to answer, however short the wait is.
	leastAttempt = time.Second
)

// acquire makes one full attempt at a lock, and then waits for what is left of
// wait. It gives up sooner on a store that fails for the connect timeout.
func (n *node) acquire(name string, wait time.Duration) (*simba.LockTerm, error) {
	lock, began := n.client.Lock(name), time.Now()
	t, err := n.firstAttempt(lock, wait)
	for lastAnswer := began; err != nil && n.ctx.Err() == nil; {
		held := errors.Is(err, simba.ErrHeld)
		if held {
			lastAnswer = time.Now()
		}
		left := wait - time.Since(began)
		if left <= 0 || !held && time.Since(lastAnswer) >= n.connectTimeout {
			break
		}
		// Only the end of a wait tells a held lock from a failing store, so it goes in spells.
		spell, earlier := min(left, max(n.connectTimeout/2, leastAttempt)), err
		if t, err = lock.Acquire(n.ctx, simba.MaxWait(spell)); err != nil && spell < leastAttempt {
			// That was too short to count on a new answer.
			return nil, earlier
		}
	}
	return t, err
}

func (n *node) firstAttempt(lock *simba.Lock, wait time.Duration) (*simba.LockTerm, error) {
	limit := n.connectTimeout
	if wait > 0 {
		limit = min(limit, max(wait, leastAttempt))
	}
	ctx, cancel := context.WithTimeout(n.ctx, limit)
	defer cancel()
	if err := n.client.Ready(ctx); err != nil {
		return nil, err
	}
	return lock.TryAcquire(ctx)
}
