package simba_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/memory"
	"github.com/simba-go/simba/internal/testing/faultlink"
)

func wantMessage(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func TestBadOptionsNameTheValueAndTheRule(t *testing.T) {
	for want, opt := range map[string]simba.Option{
		"lease duration 0s: must be positive":         simba.WithLeaseDuration(0),
		"at most 24h":                                 simba.WithLeaseDuration(math.MaxInt64),
		"lease duration 60ms: less drift":             simba.WithLeaseDuration(60 * time.Millisecond),
		"renew interval 0s: must be positive":         simba.WithRenewInterval(0),
		"renew interval 8s: must be at most half":     simba.WithRenewInterval(8 * time.Second),
		"drift 0.5: must be at least 0 and below 0.5": simba.WithDrift(0.5),
		"drift -0.1":                              simba.WithDrift(-0.1),
		"drift NaN":                               simba.WithDrift(math.NaN()),
		"margin -1s: must not be negative":        simba.WithMargin(-time.Second),
		"must be more than the renew interval 5s": simba.WithMargin(10 * time.Second),
		"drain timeout -1s: must not be negative": simba.WithDrainTimeout(-time.Second),
		"bytes URL-encoded; the limit is 1024":    simba.WithMetadata(map[string]string{"k": strings.Repeat("é", 200)}),
	} {
		_, err := simba.New(memory.New(), nil, opt)
		wantMessage(t, err, want)
	}
	_, err := simba.New(nil)
	wantMessage(t, err, "backend is nil")
	_, err = simba.Open("nosuch://user:secret@host")
	wantMessage(t, err, `"nosuch://user:xxxxx@host": it must begin with the scheme`)
}

func TestBadNamesAreReportedByEveryCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, ctx := newNode(t, memory.New()), t.Context()
		work := func(context.Context, *simba.Term) error { return errBroken }
		shard := func(context.Context, *simba.Term, int) error { return errBroken }
		for name, want := range map[string]string{
			"": "its length is 0", strings.Repeat("x", 1<<20): "its length is 1048576", strings.Repeat("я", 513): "its length is 1026",
			"a\n": `contains '\n'`, "a\x00": `contains '\x00'`, "a\u009b": `contains '\u009b'`, "\xff": "not UTF-8",
		} {
			election, lock, group := n.Election(name, nil), n.Lock(name, nil), n.Group(name, 2, nil)
			election.StepDown(0)
			group.StepDown(0)
			_, acquire := lock.Acquire(ctx, nil)
			_, try := lock.TryAcquire(ctx)
			_, _, leader := election.Leader(ctx)
			_, _, owner := group.Owner(ctx, 0)
			for _, err := range []error{
				acquire, try, leader, owner, lock.Do(ctx, work), election.Run(ctx, work), election.Start(simba.Callbacks{}), election.Stop(ctx),
				election.Schedule(ctx, simba.FixedRate(1), work), group.Run(ctx, shard), group.Schedule(ctx, simba.FixedRate(1), shard),
			} {
				wantIs(t, err, simba.ErrInvalidName)
				wantMessage(t, err, want)
				if len(err.Error()) > 400 {
					t.Fatalf("the message has %d bytes", len(err.Error()))
				}
			}
		}
		wantIs(t, simba.ValidateName(strings.Repeat("я", 512)), nil)
		wantIs(t, n.Group(strings.Repeat("x", 1022), 11).Run(ctx, shard), simba.ErrInvalidName)
		for _, count := range []int{-1, 0, 65537} {
			wantMessage(t, n.Group("g", count).Run(ctx, shard), "a group has 1 to 65536")
		}
		for _, err := range []error{n.Election("a").Run(ctx, nil), n.Lock("a").Do(ctx, nil), n.Group("a", 1).Run(ctx, nil)} {
			wantMessage(t, err, "work function is nil")
		}
		wantMessage(t, n.Election("a").Run(ctx, work, simba.WithDrainTimeout(-1)), "drain timeout -1ns")
	})
}

func TestDeadlineCountsFromTheSend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, memory.New(), simba.WithDrift(0.1), simba.WithMargin(500*time.Millisecond))
		held := mustAcquire(t, n, "job")
		n.link.Delay(time.Second / 2)
		time.Sleep(renew + time.Second)
		synctest.Wait()
		n.link.Silence()
		const want = lease*9/10 - 500*time.Millisecond - time.Second
		wantEqual(t, "remaining", held.Remaining(), want)
		wantEqual(t, "the end", timed(func() { <-held.Done() }), want)
	})
}

func TestHealthFollowsTheSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, memory.New())
		expect := func(after time.Duration, state simba.SessionState, healthy bool) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			if s := n.Snapshot().Session; s.State != state || s.Healthy != healthy {
				t.Fatalf("got %+v, want %s, healthy %v", s, state, healthy)
			}
		}
		expect(0, simba.SessionLive, true)
		n.link.Fail()
		expect(renew, simba.SessionSuspended, true)
		expect(lease, simba.SessionOpening, true)
		expect(time.Millisecond, simba.SessionOpening, false)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantIs(t, n.Ready(ctx), simba.ErrUnavailable, errStoreDown, context.DeadlineExceeded)
		n.link.Heal()
		wantIs(t, n.Ready(t.Context()), nil)
		expect(0, simba.SessionLive, true)
		wantIs(t, n.Close(), nil)
		expect(0, simba.SessionClosed, true)
		wantIs(t, n.Ready(t.Context()), simba.ErrClosed)
	})
}

func TestCloseDrainsWorkAndWaitsForLocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		n := newNode(t, store)
		_, run := contend(t, n, "job")
		held := mustAcquire(t, n, "lock")
		waiter := start(t, func(ctx context.Context) error { _, err := n.Lock("lock").Acquire(ctx); return err })
		closing := start(t, n.Shutdown)
		wantIs(t, run.wait(), simba.ErrClosed)
		wantIs(t, waiter.wait(), simba.ErrClosed)
		time.Sleep(lease - time.Second)
		if closing.returned() || !held.Valid() {
			t.Fatal("the shutdown did not wait for the lock")
		}
		wantIs(t, errors.Join(held.Close(), closing.wait(), n.Close()), nil)
		if listed := listStore(t, store); len(listed.Sessions)+len(listed.Holders) > 0 {
			t.Fatalf("left behind: %+v", listed)
		}
		_, err := n.Lock("lock").Acquire(t.Context())
		wantIs(t, err, simba.ErrClosed)
		_, _, err = n.Election("job").Leader(t.Context())
		wantIs(t, err, simba.ErrClosed)
	})
}

func TestCloseEndsALockThatIsNeverReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, memory.New())
		held := mustAcquire(t, n, "lock")
		wantEqual(t, "the wait", timed(func() { wantIs(t, n.Close(), simba.ErrDrainTimeout) }), lease)
		wantEqual(t, "reason", held.Reason(), simba.ReasonStopped)
	})
}

func TestNoCallOutlastsItsContextWithASilentStore(t *testing.T) {
	hold := (&termLog{}).hold
	calls := map[string]func(context.Context, *node) error{
		"Run": func(ctx context.Context, n *node) error { return n.Election("job").Run(ctx, hold) },
		"Do":  func(ctx context.Context, n *node) error { return n.Lock("job").Do(ctx, hold) },
		"Group": func(ctx context.Context, n *node) error {
			return n.Group("job", 4).Run(ctx, func(ctx context.Context, term *simba.Term, _ int) error { return hold(ctx, term) })
		},
		"Leader": func(ctx context.Context, n *node) error { _, _, err := n.Election("job").Leader(ctx); return err },
		"Release": func(ctx context.Context, n *node) error {
			held, err := n.Lock("job").TryAcquire(ctx)
			if err != nil {
				return err
			}
			<-ctx.Done()
			return held.Release(ctx)
		},
		"Close": func(ctx context.Context, n *node) error { <-ctx.Done(); return n.Close() },
	}
	for name, call := range calls {
		for _, silentFromTheStart := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " ", silentFromTheStart), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					l := faultlink.New(memory.New())
					if silentFromTheStart {
						l.Silence()
					}
					n := newNodeOn(t, l)
					run := start(t, func(ctx context.Context) error { return call(ctx, n) })
					l.Silence()
					if took := timed(func() { _ = run.stop() }); took > time.Second {
						t.Fatalf("it took %v", took)
					}
				})
			})
		}
	}
}

func TestListenersHearInOrderAndHarmNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, unstick := newNode(t, memory.New()), make(chan struct{})
		defer close(unstick)
		n.Subscribe(func(simba.Event) { <-unstick })
		n.Subscribe(nil)
		var heard []simba.EventType
		stop := n.Subscribe(func(e simba.Event) {
			heard = append(heard, e.Type)
			panic("boom")
		})
		cycle := func() {
			wantIs(t, n.Lock("job").Do(t.Context(), func(context.Context, *simba.Term) error { return nil }), nil)
			synctest.Wait()
		}
		cycle()
		stop()
		for range 1999 {
			cycle()
		}
		if want := []simba.EventType{simba.EventElected, simba.EventWorkStarted, simba.EventWorkCompleted, simba.EventRevoked}; !slices.Equal(heard, want) {
			t.Fatalf("heard %v, want %v", heard, want)
		}
		wantEqual(t, "events of a sound listener", len(n.eventsOf(simba.EventRevoked)), 2000)
		wantEqual(t, "dropped", n.Snapshot().DroppedEvents, 4*2000-1-4096)
	})
}

func TestAnOutageIsLoggedWithoutAFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		n := newNode(t, memory.New(), simba.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		wantIs(t, mustAcquire(t, n, "quiet").Close(), nil)
		contend(t, n, "job")
		n.link.Fail()
		time.Sleep(lease + 25*time.Second)
		n.link.Heal()
		time.Sleep(time.Second)
		wantIs(t, n.Close(), nil)
		for part, want := range map[string]int{
			"keep-alive failed": 1, "session lost": 1, "cannot open a session": 3, errStoreDown.Error(): 5,
			"session opened": 1, "term began": 2, "token=1 reason=deadline_passed": 1, "quiet": 0,
		} {
			if got := strings.Count(log.String(), part); got != want {
				t.Errorf("%q is logged %d times, want %d:\n%s", part, got, want, &log)
			}
		}
	})
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestNothingIsKeptOfPastLockNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, err := simba.New(memory.New(), quiet)
		wantIs(t, err, nil)
		defer client.Close()
		const workers, names = 50, 100_000
		useNames := func(prefix string, count int) {
			var all sync.WaitGroup
			for worker := range workers {
				all.Go(func() {
					for i := worker; i < count; i += workers {
						held, err := client.Lock(fmt.Sprint(prefix, i)).Acquire(t.Context())
						if err = errors.Join(err, held.Close()); err != nil {
							t.Error(err)
						}
					}
				})
			}
			all.Wait()
			time.Sleep(2 * time.Second) // until the goroutines that made the calls have left
		}
		useNames("warm-", 2000)
		goroutines := runtime.NumGoroutine()
		// A leak grows in every round. What the runtime keeps for its busiest moment grows in few.
		for round := 1; ; round++ {
			heap := heapInUse()
			useNames(fmt.Sprint("invoice-", round, "-"), names)
			grown := heapInUse() - heap
			if grown <= 2*names {
				break
			} else if round == 4 {
				t.Fatalf("the heap grew in each round, in the last by %d bytes", grown)
			}
		}
		if now := runtime.NumGoroutine(); now > goroutines {
			t.Errorf("goroutines went from %d to %d", goroutines, now)
		}
	})
}
