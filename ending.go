package simba

import (
	"context"
	"time"
)

// storeGrace is how long a call that is stopping waits for the store.
const storeGrace = time.Second

// ending is the two steps in which a role or a client stops.
type ending struct {
	drained  chan struct{} // no term is left
	timedOut bool
	finished chan struct{} // the store has been told
}

func newEnding() ending {
	return ending{drained: make(chan struct{}), finished: make(chan struct{})}
}

func (e *ending) drain(timedOut bool) {
	e.timedOut = timedOut
	close(e.drained)
}

// wait waits for the drain, then briefly for the store. works counts what is
// still running, under the client's lock.
func (e *ending) wait(ctx context.Context, c *Client, works *int) error {
	if !isClosed(e.drained) {
		// Work that waits for its own drain would wait for ever without a timeout.
		var selfWait <-chan time.Time
		if calledFromWork() {
			selfWait = time.After(c.settings.timing.Lease)
		}
		select {
		case <-e.drained:
		case <-ctx.Done():
			return ctx.Err()
		case <-selfWait:
			return ErrDrainTimeout
		}
	}
	awaitStore(ctx, e.finished)
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.timedOut || *works > 0 {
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
