package simba_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
	"github.com/simba-go/simba/internal/testing/faultlink"
)

func TestLockExcludesGoroutinesAndClients(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		var (
			inside    atomic.Int32
			lastToken atomic.Int64
			all       sync.WaitGroup
		)
		for range 3 {
			n := newNode(t, store)
			n.link.Delay(100 * time.Microsecond)
			for range 40 {
				all.Go(func() {
					err := n.Lock("counter").Do(t.Context(), func(_ context.Context, term *simba.Term) error {
						defer inside.Add(-1)
						if inside.Add(1) != 1 || lastToken.Swap(term.Token()) >= term.Token() {
							return errBroken
						}
						time.Sleep(time.Millisecond)
						return nil
					})
					if err != nil {
						t.Error(err)
					}
				})
			}
		}
		all.Wait()
		wantEqual(t, "the last token", lastToken.Load(), 120)
	})
}

func TestBusyIsNotMistakenForDown(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		a, b := newNode(t, store), newNode(t, store)
		held := mustAcquire(t, a, "job")
		for _, n := range []*node{a, b} {
			_, tried := n.Lock("job").TryAcquire(t.Context())
			_, waited := n.Lock("job").Acquire(t.Context(), simba.MaxWait(time.Second))
			_, once := n.Lock("job").Acquire(t.Context(), simba.MaxWait(0))
			wantIs(t, waited, context.DeadlineExceeded)
			for _, err := range []error{tried, waited, once} {
				busy, ok := errors.AsType[*simba.HeldError](err)
				if !ok || errors.Is(err, simba.ErrUnavailable) || busy.Name != "job" ||
					busy.Holder.Token != held.Token() || busy.Holder.Session != a.Snapshot().Session.ID {
					t.Fatalf("got %v", err)
				}
			}
		}
		for _, cut := range []func(){b.link.Fail, b.link.Silence} {
			for _, wait := range []time.Duration{time.Second, 2 * lease} {
				cut()
				_, err := b.Lock("free").Acquire(t.Context(), simba.MaxWait(wait))
				wantIs(t, err, context.DeadlineExceeded, simba.ErrUnavailable)
				wantEqual(t, "matches ErrHeld", errors.Is(err, simba.ErrHeld), false)
				b.link.Heal()
				wantIs(t, b.Ready(t.Context()), nil)
			}
		}
	})
}

func TestTryAcquireWaitsOnlyForTheFirstAttemptAtASession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := faultlink.New(memory.New())
		l.On("OpenSession", func(func() error) error {
			time.Sleep(time.Second)
			return backend.Refused(errBroken)
		})
		n := newNodeOn(t, l)
		var err error
		wantEqual(t, "the wait", timed(func() { _, err = n.Lock("job").TryAcquire(t.Context()) }), time.Second)
		wantIs(t, err, simba.ErrUnavailable, simba.ErrRefused, errBroken)

		l = faultlink.New(memory.New())
		l.Delay(time.Second)
		n = newNodeOn(t, l)
		held, err := n.Lock("job").TryAcquire(t.Context())
		wantIs(t, err, nil)
		wantIs(t, held.Release(t.Context()), nil)

		l.Fail()
		time.Sleep(2 * lease)
		wantEqual(t, "the wait", timed(func() { _, err = n.Lock("job").TryAcquire(t.Context()) }), 0)
		wantIs(t, err, simba.ErrUnavailable, errStoreDown)
		wantEqual(t, "an outage is a refusal", errors.Is(err, simba.ErrRefused), false)
	})
}

func TestTryAcquireIgnoresAnAnswerOlderThanItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New(memory.WithoutHints())
		a, b := newNode(t, store), newNode(t, store)
		held := mustAcquire(t, a, "job")
		b.link.Delay(time.Second)
		early := start(t, func(ctx context.Context) error { _, err := b.Lock("job").TryAcquire(ctx); return err })
		time.Sleep(1500 * time.Millisecond) // "held" is on its way back
		wantIs(t, held.Close(), nil)
		late, err := b.Lock("job").TryAcquire(t.Context())
		wantIs(t, err, nil)
		wantIs(t, early.wait(), simba.ErrHeld)
		wantIs(t, late.Release(t.Context()), nil)
	})
}

func TestAcquiresContextLimitsOnlyTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		ctx, cancel := context.WithCancel(t.Context())
		held, err := newNode(t, store).Lock("job").Acquire(ctx)
		wantIs(t, err, nil)
		cancel()
		time.Sleep(10 * lease)
		wantIs(t, errors.Join(held.EnsureValid(lease/2), held.Context().Err()), nil)
		wantEqual(t, "reason", held.Reason(), "")
		wantIs(t, held.EnsureValid(lease), simba.ErrTermExpired)

		_ = held.Release(ctx)
		wantEqual(t, "valid", held.Valid(), false)
		wantEqual(t, "leases held", len(listStore(t, store).Holders), 0)
		wantIs(t, errors.Join(held.Release(ctx), held.Close()), nil)
	})
}

func TestLostLockIsReportedAndNotAcquiredAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		n := newNode(t, store)
		held := mustAcquire(t, n, "job")
		breakLease(t, store, held.Term)
		time.Sleep(3 * lease)
		wantEqual(t, "leases held", len(listStore(t, store).Holders), 0)

		successor := mustAcquire(t, n, "job")
		wantIs(t, held.Close(), simba.ErrTermExpired)
		wantEqual(t, "the successor is valid", successor.Valid(), true)
		wantEqual(t, "leases held", len(listStore(t, store).Holders), 1)
	})
}

func TestDoReportsHowItEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		lock := newNode(t, store).Lock("job")
		wantEqual(t, "the work's error", lock.Do(t.Context(), func(context.Context, *simba.Term) error { return errBroken }), errBroken)

		wantIs(t, lock.Do(t.Context(), func(ctx context.Context, term *simba.Term) error {
			breakLease(t, store, term)
			<-ctx.Done()
			return nil
		}), simba.ErrTermExpired)

		wantIs(t, lock.Do(t.Context(), func(ctx context.Context, _ *simba.Term) error {
			time.Sleep(time.Minute)
			return ctx.Err()
		}, simba.MaxWait(time.Second)), nil)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantEqual(t, "the wait for stuck work", timed(func() {
			wantIs(t, lock.Do(ctx, func(context.Context, *simba.Term) error { time.Sleep(time.Minute); return nil }), simba.ErrDrainTimeout)
		}), time.Second+lease)

		defer func() {
			wantEqual(t, "the panic", fmt.Sprint(recover()), "boom")
			wantEqual(t, "leases held", len(listStore(t, store).Holders), 0)
		}()
		_ = lock.Do(t.Context(), func(context.Context, *simba.Term) error { panic("boom") })
	})
}

func TestCallsThatArriveMeanwhileTravelTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, memory.New())
		n.link.Delay(time.Millisecond)
		wantEqual(t, "a lone acquire", timed(func() { mustAcquire(t, n, "lone") }), 2*time.Millisecond)
		var all sync.WaitGroup
		for i := range 500 {
			all.Go(func() { mustAcquire(t, n, fmt.Sprint("name-", i)) })
		}
		all.Wait()
		wantEqual(t, "calls", n.link.Count("Acquire"), 3)
		wantEqual(t, "locks held", n.Snapshot().LocksHeld, 501)
	})
}

func TestKeepAlivesDoNotWaitForAcquires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, memory.New())
		held := mustAcquire(t, n, "job")
		n.link.On("Acquire", func(func() error) error { time.Sleep(10 * lease); return errStoreDown })
		_, err := n.Lock("other").Acquire(t.Context(), simba.MaxWait(3*lease))
		wantIs(t, err, simba.ErrUnavailable)
		wantEqual(t, "valid", held.Valid(), true)
		wantEqual(t, "suspensions", len(n.eventsOf(simba.EventSessionSuspended)), 0)
	})
}

func TestEveryClientGetsTurns(t *testing.T) {
	for _, hold := range []time.Duration{time.Millisecond, 10 * time.Millisecond} {
		t.Run(hold.String(), func(t *testing.T) {
			withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
				const clients, turns = 8, 800
				var (
					counts = make([]int, clients)
					taken  atomic.Int32
					all    sync.WaitGroup
					nodes  []*node
				)
				for range clients {
					nodes = append(nodes, newNode(t, store))
				}
				for i, n := range nodes {
					n.link.Delay(100 * time.Microsecond)
					all.Go(func() {
						for taken.Load() < turns {
							_ = n.Lock("job").Do(t.Context(), func(context.Context, *simba.Term) error {
								if taken.Add(1) <= turns {
									counts[i]++
								}
								time.Sleep(hold)
								return nil
							})
						}
					})
				}
				all.Wait()
				least := turns * 8 / 100
				if t.Name()[len(t.Name())-len("polling"):] == "polling" {
					least = 1
				}
				if slices.Min(counts) < least {
					t.Fatalf("turns by client: %v", counts)
				}
			})
		})
	}
}

func TestIdleWaitersSendFewRequests(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		holder, waiter := newNode(t, store), newNode(t, store)
		for i := range 100 {
			name := fmt.Sprint("name-", i)
			mustAcquire(t, holder, name)
			start(t, func(ctx context.Context) error { _, err := waiter.Lock(name).Acquire(ctx); return err })
		}
		time.Sleep(renew)
		requests := func() int { return waiter.link.Count("Acquire") + waiter.link.Count("Holders") }
		before := requests()
		time.Sleep(time.Minute)
		if sent := requests() - before; sent > int(time.Minute/poll)+1 {
			t.Fatalf("100 waiters sent %d requests in a minute", sent)
		}
	})
}

func TestAContextGivesItsInnermostTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newNode(t, memory.New())
		wantTerm := func(ctx context.Context, want *simba.Term) {
			t.Helper()
			if got, found := simba.TermFrom(ctx); got != want || found != (want != nil) {
				t.Errorf("TermFrom gave %p, %v; want %p", got, found, want)
			}
		}
		wantTerm(t.Context(), nil)
		err := client.Lock("outer").Do(t.Context(), func(ctx context.Context, outer *simba.Term) error {
			defer wantTerm(ctx, outer)
			return client.Lock("inner").Do(ctx, func(ctx context.Context, inner *simba.Term) error {
				wantTerm(ctx, inner)
				wantTerm(inner.Context(), inner)
				return nil
			})
		})
		wantEqual(t, "the error", err, nil)
	})
}
