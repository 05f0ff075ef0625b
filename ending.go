package simba

import (
	"context"
	"time"
)

// storeGrace is how long a call that is stopping waits for the store.
const storeGrace = time.Second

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
	works    int32  // how many are still running
	timedOut bool
}

func (e *ending) drain(timedOut bool) {
	e.timedOut = timedOut
	e.drained.fire()
}

// awaitEnding waits for the drain, then briefly for the store.
func (c *Client) awaitEnding(ctx context.Context, e *ending) error {
	if drained := c.await(&e.drained); !isClosed(drained) {
		// Work that waits for its own drain would wait for ever without a timeout.
		var selfWait <-chan time.Time
		if calledFromWork() {
			selfWait = time.After(c.settings.timing.Lease)
		}
		select {
		case <-drained:
		case <-ctx.Done():
			return ctx.Err()
		case <-selfWait:
			return ErrDrainTimeout
		}
	}
	awaitStore(ctx, c.await(&e.finished))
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
