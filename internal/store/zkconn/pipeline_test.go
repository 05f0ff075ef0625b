package zkconn

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestPipelineStopsAfterAnErrorOrTheContextsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		broken := errors.New("broken")
		do := func(i int) error {
			calls.Add(1)
			time.Sleep(time.Duration(i+1) * time.Second)
			return broken
		}
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		for _, n := range []int{1, 3 * window} {
			if err := Pipeline(ended, n, do); !errors.Is(err, context.Canceled) || calls.Load() != 0 {
				t.Errorf("%d under an ended context: %v after %d calls", n, err, calls.Load())
			}
		}
		if err := Pipeline(t.Context(), 3*window, do); !errors.Is(err, broken) || calls.Load() != window {
			t.Errorf("got %v after %d calls, want the first error after %d", err, calls.Load(), window)
		}
	})
}
