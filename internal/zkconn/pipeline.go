package zkconn

import (
	"context"
	"sync"
	"sync/atomic"
)

// window bounds the requests that one batch has in flight, and so the queue that
// a keep-alive can find ahead of it.
const window = 128

// Pipeline calls do for each index below n, many at once, so that their requests
// share round trips. It starts no more after the first error or the context's
// end, and returns once all that it started have.
func Pipeline(ctx context.Context, n int, do func(i int) error) error {
	var next atomic.Int64
	var failure atomic.Pointer[error]
	work := func() {
		for i := int(next.Add(1)) - 1; i < n && failure.Load() == nil; i = int(next.Add(1)) - 1 {
			err := ctx.Err()
			if err == nil {
				err = do(i)
			}
			if err != nil {
				failure.CompareAndSwap(nil, &err)
			}
		}
	}
	var wg sync.WaitGroup
	for range min(n, window) - 1 {
		wg.Go(work)
	}
	work()
	wg.Wait()
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}
