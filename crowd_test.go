package simba_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/memory"
)

// crowd starts callers, and returns once they are all blocked. The result waits for their end.
func crowd(size int, call func(number int)) (wait func()) {
	var all sync.WaitGroup
	for number := range size {
		all.Go(func() { call(number) })
	}
	synctest.Wait()
	return all.Wait
}

// wantLinearCost counts the bytes that a story allocates, which unlike its time do not depend on the machine.
func wantLinearCost(t *testing.T, story func(t *testing.T, callers int)) {
	t.Helper()
	costOfEach := func(callers int) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		synctest.Test(t, func(t *testing.T) { story(t, callers) })
		runtime.ReadMemStats(&after)
		return (after.TotalAlloc - before.TotalAlloc) / uint64(callers)
	}
	if few, many := costOfEach(200), costOfEach(2000); many > 2*few {
		t.Errorf("a caller costs %d bytes among 200, but %d among 2,000", few, many)
	}
}

func TestACrowdOfWaitersCostsNoMoreForEach(t *testing.T) {
	for kind, lockOf := range map[string]func(n *node, callers int) *simba.Lock{
		"lock":           func(n *node, _ int) *simba.Lock { return n.Lock("job") },
		"readers":        func(n *node, _ int) *simba.Lock { return n.Lock("job").Shared() },
		"semaphore":      func(n *node, _ int) *simba.Lock { return n.Semaphore("job", 5) },
		"wide semaphore": func(n *node, callers int) *simba.Lock { return n.Semaphore("job", callers/10) },
	} {
		t.Run(kind, func(t *testing.T) {
			wantLinearCost(t, func(t *testing.T, callers int) {
				store := memory.New()
				nodes := newNodes(t, store, 2)
				first := mustAcquire(t, nodes[0], "job")
				wait := crowd(callers, func(number int) {
					if err := lockOf(nodes[1], callers).Do(t.Context(), func(context.Context, *simba.Term) error {
						time.Sleep(time.Millisecond + time.Duration(number))
						return nil
					}); err != nil {
						t.Error(err)
					}
				})
				time.Sleep(lease)
				_ = first.Close()
				wait()
				wantEqual(t, "queues that are left", len(listStore(t, store).Queues), 0)
			})
		})
	}
}

func TestACrowdOfTriesCostsNoMoreForEach(t *testing.T) {
	try := func(t *testing.T, n *node, want error) func(int) {
		return func(int) {
			if _, err := n.Semaphore("job", 5).TryAcquire(t.Context()); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	}
	t.Run("behind waiters", func(t *testing.T) {
		wantLinearCost(t, func(t *testing.T, callers int) {
			nodes := newNodes(t, memory.New(), 2)
			mustAcquire(t, nodes[0], "job")
			ctx, giveUp := context.WithCancel(t.Context())
			wait := crowd(callers, func(int) { _, _ = nodes[1].Semaphore("job", 5).Acquire(ctx) })
			for number := range callers {
				try(t, nodes[1], simba.ErrHeld)(number)
			}
			giveUp()
			wait()
		})
	})
	t.Run("that lose their session", func(t *testing.T) {
		wantLinearCost(t, func(t *testing.T, callers int) {
			n := newNode(t, memory.New())
			n.link.Silence()
			time.Sleep(lease - time.Second)
			crowd(callers, try(t, n, simba.ErrUnavailable))()
		})
	})
}

func TestAReaderDoesNotPassAWriterThatHasNoTicketYet(t *testing.T) {
	for when, delay := range map[string]func(n *node){
		"its first request is under way": func(n *node) {
			n.link.Once("Acquire", func(land func() error) error { time.Sleep(time.Second); return land() })
		},
		"there is no session": func(n *node) {
			n.link.Fail()
			time.Sleep(lease)
		},
	} {
		t.Run(when, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				nodes := newNodes(t, memory.New(), 2)
				first := mustAcquire(t, nodes[0], "job")
				delay(nodes[1])
				var served turns
				served.wait(t, nodes[1].Lock("job"), time.Second)
				served.wait(t, nodes[1].Lock("job").Shared(), time.Second)
				nodes[1].link.Heal()
				time.Sleep(lease)
				_ = first.Close()
				served.wantAllInOrder(t)
			})
		})
	}
}

func TestASharedTryDoesNotWaitForARelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, memory.New())
		held := mustAcquire(t, n, "job")
		n.link.On("Release", func(func() error) error { return errStoreDown })
		_ = held.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := n.Lock("job").Shared().TryAcquire(ctx)
		wantIs(t, err, simba.ErrUnavailable)
		wantEqual(t, "the context's error", ctx.Err(), nil)
	})
}

func TestATryBehindAWaiterOfItsClientIsRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes := newNodes(t, memory.New(), 2)
		first := mustAcquire(t, nodes[0], "job")
		var served turns
		served.wait(t, nodes[1].Lock("job"), 0)
		nodes[1].link.Delay(time.Second)
		_ = first.Close()
		synctest.Wait()
		wantEqual(t, "the time that the try took", timed(func() {
			_, err := nodes[1].Lock("job").TryAcquire(t.Context())
			wantIs(t, err, simba.ErrHeld)
		}), 0)
		served.wantAllInOrder(t)
	})
}
