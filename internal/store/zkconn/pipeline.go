package zkconn

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// window bounds the requests that one batch has in flight. A server answers in order,
// so a keep-alive may have to wait for all of them.
const window = 128

// Pipeline calls do for each index below n, many at once, so that their requests
// share round trips. It makes no more calls after the first error or the context's
// end, and waits for those under way.
func Pipeline(ctx context.Context, n int, do func(i int) error) error {
	// Taking and releasing a lone lock comes here several times, and needs no goroutine.
	switch {
	case n == 0:
		return nil
	case n == 1 && ctx.Err() == nil:
		return do(0)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(window)
	for i := range n {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(i)
		})
	}
	return group.Wait()
}
