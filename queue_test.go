package simba_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
	"github.com/simba-go/simba/internal/store/memstore"
	"github.com/simba-go/simba/internal/testing/faultlink"
)

func newNodes(t *testing.T, store backend.Backend, count int) (nodes []*node) {
	for range count {
		nodes = append(nodes, newNode(t, store))
	}
	return nodes
}

// turns notes the order in which waiters are served.
type turns struct {
	mu      sync.Mutex
	order   []int
	waiters []*running
}

func (s *turns) wait(t *testing.T, lock *simba.Lock, hold time.Duration) *running {
	number := len(s.waiters)
	s.waiters = append(s.waiters, start(t, func(ctx context.Context) error {
		return lock.Do(ctx, func(context.Context, *simba.Term) error {
			s.mu.Lock()
			s.order = append(s.order, number)
			s.mu.Unlock()
			time.Sleep(hold)
			return nil
		})
	}))
	return s.waiters[number]
}

func (s *turns) wantAllInOrder(t *testing.T) {
	t.Helper()
	for _, waiter := range s.waiters {
		wantIs(t, waiter.wait(), nil)
	}
	if len(s.order) != len(s.waiters) || !slices.IsSorted(s.order) {
		t.Fatalf("the waiters were served as %v", s.order)
	}
}

func queueOf(t *testing.T, n *node, name string) ([]simba.Holder, []simba.Waiter) {
	t.Helper()
	synctest.Wait()
	holders, waiters, err := n.Lock(name).Holders(t.Context())
	wantIs(t, err, nil)
	return holders, waiters
}

func TestG9WaitersAreServedInOrder(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		nodes := newNodes(t, store, 3)
		nodes[1].link.Delay(5 * time.Millisecond)
		held, served := mustAcquire(t, nodes[0], "job"), &turns{}
		for _, i := range []int{1, 0, 0, 2, 1, 1, 2, 0, 1} {
			served.wait(t, nodes[i].Lock("job"), time.Millisecond)
			time.Sleep(30 * time.Millisecond)
		}
		wantIs(t, held.Close(), nil)
		served.wantAllInOrder(t)
	})
}

func TestG9TryAcquirePassesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes := newNodes(t, memory.New(), 3)
		held, served := mustAcquire(t, nodes[0], "job"), &turns{}
		served.wait(t, nodes[1].Lock("job"), 0)
		nodes[1].link.Delay(time.Second)
		wantIs(t, held.Close(), nil)
		for _, n := range nodes {
			for _, lock := range []*simba.Lock{n.Lock("job"), n.Lock("job").Shared()} {
				_, err := lock.TryAcquire(t.Context())
				wantIs(t, err, simba.ErrHeld)
			}
		}
		served.wantAllInOrder(t)
	})
}

func TestG9ReadersDoNotStarveAWriter(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		nodes, served := newNodes(t, store, 2), &turns{}
		for i, shared := range []bool{true, false, true, false, true} {
			lock := nodes[i/2%2].Lock("catalog")
			if shared {
				lock = lock.Shared()
			}
			served.wait(t, lock, time.Second)
		}
		served.wantAllInOrder(t)
	})
}

func TestG8ASemaphoreAdmitsItsLimit(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		const limit, callers = 5, 40
		nodes := newNodes(t, store, 3)
		var (
			mu         sync.Mutex
			now, most  int
			tokens     = map[int64]bool{}
			all        sync.WaitGroup
			lastShared int64
		)
		for i := range callers {
			all.Go(func() {
				if err := nodes[i%3].Semaphore("api", limit).Do(t.Context(), func(_ context.Context, term *simba.Term) error {
					mu.Lock()
					now++
					most, tokens[term.Token()], lastShared = max(most, now), term.Shared(), max(lastShared, term.Token())
					mu.Unlock()
					time.Sleep(time.Second)
					mu.Lock()
					defer mu.Unlock()
					now--
					return nil
				}); err != nil {
					t.Error(err)
				}
			})
		}
		took := timed(all.Wait)
		if most != limit || len(tokens) != callers || took > 10*time.Second {
			t.Errorf("%d held at once, with %d tokens in all, and it took %v", most, len(tokens), took)
		}
		if writer := mustAcquire(t, nodes[0], "api"); writer.Token() <= lastShared || writer.Shared() {
			t.Errorf("the exclusive token %d follows the shared %d", writer.Token(), lastShared)
		}
	})
}

func TestAWaiterThatLeavesHoldsNobodyUp(t *testing.T) {
	for name, test := range map[string]struct {
		leave func(*node, *running)
		costs time.Duration
	}{
		"gives up": {func(_ *node, waiter *running) { waiter.cancel() }, 0},
		"closes":   {func(n *node, _ *running) { _ = n.Close() }, 0},
		"freezes":  {func(n *node, _ *running) { n.link.Silence() }, lease},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
				nodes, served := newNodes(t, store, 52), &turns{}
				held := mustAcquire(t, nodes[50], "job")
				for _, n := range nodes[:50] {
					served.wait(t, n.Lock("job"), time.Hour)
				}
				last := (&turns{}).wait(t, nodes[51].Lock("job"), 0)
				for i, n := range nodes[:50] {
					test.leave(n, served.waiters[i])
				}
				synctest.Wait()
				wantIs(t, held.Close(), nil)
				if took := timed(func() { wantIs(t, last.wait(), nil) }); took > test.costs+100*time.Millisecond {
					t.Errorf("fifty that left cost %v", took)
				}
				for _, waiter := range served.waiters {
					waiter.cancel()
				}
			})
		})
	}
}

func TestALostReplyLeavesNoTicket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes := newNodes(t, memory.New(), 2)
		mustAcquire(t, nodes[0], "job")
		var late func() error
		nodes[1].link.On("Queue", func(land func() error) error {
			late = land
			return faultlink.LoseReply(land)
		})
		_, err := nodes[1].Lock("job").Acquire(t.Context(), simba.MaxWait(time.Second))
		wantIs(t, err, simba.ErrUnavailable)
		_, waiters := queueOf(t, nodes[0], "job")
		wantEqual(t, "the waiters after a lost reply", len(waiters), 0)

		wantIs(t, late(), nil)
		time.Sleep(renew)
		_, waiters = queueOf(t, nodes[0], "job")
		wantEqual(t, "the waiters after a request that landed late", len(waiters), 0)
	})
}

func TestAReleaseWakesOnlyTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const waiters = 100
		nodes, served := newNodes(t, memory.New(), waiters+1), &turns{}
		held := mustAcquire(t, nodes[waiters], "job")
		for _, n := range nodes[:waiters] {
			served.wait(t, n.Lock("job"), time.Millisecond)
		}
		wantIs(t, held.Close(), nil)
		served.wantAllInOrder(t)
		calls := 0
		for _, n := range nodes {
			for _, method := range []string{"Acquire", "Queue", "Dequeue", "Release", "Holders"} {
				calls += n.link.Count(method)
			}
		}
		if calls > 4*waiters+5 {
			t.Errorf("%d grants took %d calls", waiters, calls)
		}
	})
}

func TestAFreeLockTakesNoTicket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, memory.New())
		for range 3 {
			wantIs(t, mustAcquire(t, n, "job").Close(), nil)
		}
		wantEqual(t, "the calls about tickets", n.link.Count("Queue")+n.link.Count("Dequeue"), 0)
	})
}

func TestCallersThatDisagreeOnALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes := newNodes(t, memory.New(), 2)
		held, err := nodes[0].Semaphore("api", 5).Acquire(t.Context())
		wantIs(t, err, nil)
		for _, n := range nodes {
			_, err = n.Semaphore("api", 3).Acquire(t.Context())
			wantIs(t, err, simba.ErrLimitMismatch)
			wantMessage(t, err, "in use with a limit of 5, but was asked for with a limit of 3")
			_, err = n.Lock("api").Shared().TryAcquire(t.Context())
			wantMessage(t, err, "asked for with no limit")
		}
		wantIs(t, held.Close(), nil)
		held, err = nodes[1].Semaphore("api", 3).TryAcquire(t.Context())
		wantIs(t, errors.Join(err, held.Close()), nil)
		_, err = nodes[1].Semaphore("api", 0).Acquire(t.Context())
		wantMessage(t, err, "the limit is 0")
	})
}

func TestASharedTermWritesNoState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, memory.New())
		writer := mustAcquire(t, n, "job")
		wantIs(t, errors.Join(writer.Checkpoint(t.Context(), []byte("kept")), writer.Close()), nil)
		wantIs(t, n.Lock("job").Shared().Do(t.Context(), func(ctx context.Context, term *simba.Term) error {
			wantIs(t, term.Checkpoint(ctx, nil), simba.ErrSharedTerm)
			value, _, err := term.LastCheckpoint(ctx)
			wantEqual(t, "the checkpoint", string(value), "kept")
			return err
		}), nil)
		_, err := n.Semaphore("job", 1).Once(t.Context(), simba.Every(time.Second), func(context.Context, *simba.Term) error { return errBroken })
		wantIs(t, err, simba.ErrSharedTerm)
	})
}

func TestASharesTermEndsLikeAnyOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		nodes := newNodes(t, store, 3)
		var shares []*simba.LockTerm
		for _, n := range nodes[:2] {
			share, err := n.Lock("job").Shared().Acquire(t.Context())
			wantIs(t, err, nil)
			shares = append(shares, share)
		}
		writer := (&turns{}).wait(t, nodes[2].Lock("job"), 0)
		nodes[0].link.Silence()
		time.Sleep(3 * lease)
		wantEqual(t, "the reason of the share that was cut off", shares[0].Reason(), simba.ReasonDeadlinePassed)
		wantEqual(t, "whether the other is valid", shares[1].Valid(), true)

		revoke := backend.BreakRequest{Lease: backend.Lease{Name: "job", Token: shares[1].Token()}, Reserve: true}
		_, err := store.(backend.Breaker).Break(t.Context(), revoke)
		wantIs(t, err, nil)
		time.Sleep(renew)
		synctest.Wait() // The keep-alive may be due at this very instant.
		wantEqual(t, "the reason of the share that was revoked", shares[1].Reason(), simba.ReasonTakenOver)
		wantEqual(t, "whether the writer came before it let go", writer.returned(), false)
		wantIs(t, shares[1].Close(), simba.ErrTermExpired)
		wantEqual(t, "whether the writer came then", writer.returned(), true)
	})
}

func TestAskingForOnesOwnLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, memory.New())
		again := func(ctx context.Context, _ *simba.Term) error {
			_, err := n.Lock("job").Acquire(ctx, simba.MaxWait(time.Second))
			return err
		}
		held := mustAcquire(t, n, "job")
		errs := []error{again(held.Context(), nil)}
		wantIs(t, held.Close(), nil)
		for _, err := range append(errs, n.Lock("job").Do(t.Context(), again), n.Lock("job").Shared().Do(t.Context(), again)) {
			wantIs(t, err, simba.ErrHeld)
			wantMessage(t, err, "held by this client")
		}
		wantEqual(t, "the warnings", len(n.eventsOf(simba.EventReentered)), 3)

		wantIs(t, n.Lock("other").Do(t.Context(), func(ctx context.Context, _ *simba.Term) error {
			return n.Lock("job").Do(ctx, func(context.Context, *simba.Term) error { return nil })
		}), nil)
		wantEqual(t, "the warnings after two different names", len(n.eventsOf(simba.EventReentered)), 3)
	})
}

func TestHoldersAndWaitersAreRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes, served := newNodes(t, memory.New(), 2), &turns{}
		for _, lock := range []*simba.Lock{nodes[0].Semaphore("a/b", 2), nodes[1].Semaphore("a/b", 2), nodes[1].Lock("a/b"), nodes[0].Semaphore("a/b", 2)} {
			served.wait(t, lock, time.Minute)
			time.Sleep(time.Second)
		}
		holders, waiters := queueOf(t, nodes[0], "a/b")
		var got []string
		for _, h := range holders {
			got = append(got, fmt.Sprint(h.Self, h.Shared, h.Token, h.Metadata["pid"] != ""))
		}
		for _, w := range waiters {
			got = append(got, fmt.Sprint(w.Self, w.Shared, w.Limit, w.Waited))
		}
		wantEqual(t, "the queue", fmt.Sprintf("%q", got), `["true true 1 true" "false true 2 true" "false false 0 2s" "true true 2 1s"]`)
		served.wantAllInOrder(t)
	})
}

func TestBesideOlderNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memstore.New(memstore.Config{})
		n, older := newNode(t, store.Connect()), newNode(t, store.ConnectOlder())
		_, err := older.Lock("job").Shared().Acquire(t.Context())
		wantIs(t, err, errors.ErrUnsupported)

		share, err := n.Lock("job").Shared().Acquire(t.Context())
		wantIs(t, err, nil)
		served := &turns{}
		served.wait(t, older.Lock("job"), time.Second)
		time.Sleep(3 * lease)
		wantEqual(t, "the older node's turns beside a share", len(served.order), 0)
		wantIs(t, share.Close(), nil)
		synctest.Wait()
		served.wait(t, n.Lock("job"), 0)
		wantEqual(t, "the time for both", timed(func() { served.wantAllInOrder(t) }), time.Second)
	})
}

func TestLocksWorkUntilTheStoreHasAPlaceForTickets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes, served := newNodes(t, memory.New(), 2), &turns{}
		nodes[1].link.On("Queue", func(func() error) error { return fmt.Errorf("add the table: %w", errors.ErrUnsupported) })
		_, err := nodes[1].Semaphore("job", 2).Acquire(t.Context())
		wantIs(t, err, errors.ErrUnsupported)
		wantMessage(t, err, "add the table")
		held := mustAcquire(t, nodes[0], "job")
		served.wait(t, nodes[1].Lock("job"), 0)
		time.Sleep(lease)
		wantIs(t, held.Close(), nil)
		wantEqual(t, "the wait", timed(func() { served.wantAllInOrder(t) }), 0)

		held = mustAcquire(t, nodes[0], "job")
		served.wait(t, nodes[1].Lock("job"), 0)
		nodes[1].link.Heal()
		time.Sleep(lease)
		_, waiters := queueOf(t, nodes[0], "job")
		wantEqual(t, "the waiters once there is a place", len(waiters), 1)
		wantIs(t, held.Close(), nil)
		served.wantAllInOrder(t)
	})
}

// Without hints, waiters must not take the pauses that they cause for the queue's pace.
func TestAStallDoesNotSlowAQueueForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const hold, clients, rounds = 2 * time.Millisecond, 8, 30
		nodes := newNodes(t, memstore.New(memstore.Config{NoHints: true}), clients)
		first := mustAcquire(t, nodes[0], "job")
		time.AfterFunc(time.Second, func() { _ = first.Close() })
		var (
			all   sync.WaitGroup
			mu    sync.Mutex
			began []time.Time
		)
		for _, n := range nodes {
			n.link.Delay(hold / 4)
			all.Go(func() {
				for range rounds {
					if err := n.Lock("job").Do(t.Context(), func(context.Context, *simba.Term) error {
						mu.Lock()
						began = append(began, time.Now())
						mu.Unlock()
						time.Sleep(hold)
						return nil
					}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		all.Wait()
		const settled = clients * rounds / 2
		if turn := time.Since(began[settled]) / settled; turn > 3*hold {
			t.Errorf("once the stall was long past, a turn took %v", turn)
		}
	})
}
