package sqlstore

import (
	"context"
	"sync"
)

// background runs one task at a time, until it is stopped.
type background struct {
	mu      sync.Mutex
	stopped bool
	cancel  context.CancelFunc // nil while no task runs
	running sync.WaitGroup
}

// start does nothing while an earlier task runs.
func (b *background) start(task func(context.Context)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stopped || b.cancel != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	b.cancel = cancel
	b.running.Go(func() {
		defer cancel()
		task(ctx)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.cancel = nil
	})
}

func (b *background) stop() {
	b.mu.Lock()
	b.stopped = true
	if b.cancel != nil {
		b.cancel()
	}
	b.mu.Unlock()
	b.running.Wait()
}
