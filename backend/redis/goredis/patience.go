package goredis

import (
	"cmp"
	"context"
	"sync"
	"time"
)

// poolPatience is about how long a call waits for one of the application's connections.
const poolPatience = 100 * time.Millisecond

// patience cancels calls after poolPatience. The driver heeds that while it waits for a connection,
// and not once it has sent the call. Calls that begin close together share a timer, since
// one for each would slow a lock down by several percent.
type patience struct {
	mu    sync.Mutex
	over  chan struct{}
	began time.Time
}

func (p *patience) limit(ctx context.Context) context.Context {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.over == nil || time.Since(p.began) > poolPatience/4 {
		over := make(chan struct{})
		p.over, p.began = over, time.Now()
		time.AfterFunc(poolPatience, func() { close(over) })
	}
	return impatient{ctx, p.over}
}

// impatient has its parent's values and deadline, and ends when the patience does.
type impatient struct {
	context.Context
	over <-chan struct{}
}

func (c impatient) Done() <-chan struct{} { return c.over }

func (c impatient) Err() error {
	select {
	case <-c.over:
		return cmp.Or(c.Context.Err(), context.Canceled)
	default:
		return nil
	}
}
