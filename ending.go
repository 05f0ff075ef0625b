package simba

import (
	"context"
	"time"
)

// storeGrace is how long a call that is stopping waits for the store.
const storeGrace = time.Second

// journalGrace is the part of that which the last write of a journal may take.
const journalGrace = storeGrace / 2

// signal happens once. It is guarded by the client's lock, and makes its channel
// only if someone waits, which an idle lock's holder does not.
type signal struct{ channel chan struct{} }

var happened = func() chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}()

func (s *signal) fire() {
	if s.channel != nil && !s.fired() {
		close(s.channel)
	}
	s.channel = happened
}

func (s *signal) fired() bool { return s.channel == happened }

func (s *signal) done() <-chan struct{} {
	if s.channel == nil {
		s.channel = make(chan struct{})
	}
	return s.channel
}

// await gives a signal's channel to a caller that does not hold the lock.
func (c *Client) await(s *signal) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return s.done()
}

// ending is the two steps in which a role or a client stops.
type ending struct {
	drained  signal // no term is left
	finished signal // the store has been told
	// works counts those that are still running, and endless those of them that have no
	// drain timeout.
	works, endless int32
	timedOut       bool
	graceSpent     bool // a journal has waited for the store in vain
}

func (e *ending) countWork(r *role, change int32) {
	if e.works += change; r.DrainTimeout == 0 {
		e.endless += change
	}
}

func (e *ending) drain(timedOut bool) {
	e.timedOut = timedOut
	e.drained.fire()
}

// hurryAfter ends the finish timeout if the caller of a stop has run out of time, and may be about to exit.
func (c *Client) hurryAfter(ctx context.Context, hurry func()) {
	if ctx.Err() != nil {
		c.step(hurry)
	}
}

// awaitStop is awaitEnding for Stop and Close, which the very work that they wait for
// may have called. If neither a drain timeout nor the context would ever end that wait,
// one lease does. The drain goes on.
func (c *Client) awaitStop(ctx context.Context, e *ending) error {
	if ctx.Done() == nil {
		limit := time.NewTimer(c.settings.timing.Lease)
		defer limit.Stop()
		select {
		case <-c.await(&e.drained):
		case <-limit.C:
			endless := false
			if c.step(func() { endless = e.endless > 0 }); endless {
				return ErrDrainTimeout
			}
		}
	}
	return c.awaitEnding(ctx, e)
}

// awaitEnding waits for the drain, then briefly for the store.
func (c *Client) awaitEnding(ctx context.Context, e *ending) error {
	if drained := c.await(&e.drained); !isClosed(drained) {
		select {
		case <-drained:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	c.mu.Lock()
	finished, graceSpent := e.finished.done(), e.graceSpent
	c.mu.Unlock()
	if graceSpent {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, storeGrace-journalGrace)
		defer cancel()
	}
	awaitStore(ctx, finished)
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.timedOut || e.works > 0 {
		return ErrDrainTimeout
	}
	return nil
}

func awaitStore(ctx context.Context, done <-chan struct{}) {
	grace := time.NewTimer(storeGrace)
	defer grace.Stop()
	select {
	case <-done:
	case <-ctx.Done():
	case <-grace.C:
	}
}
