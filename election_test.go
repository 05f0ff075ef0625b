package simba_test

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
)

func TestWorkThatReturnsNilKeepsTheTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, terms := newNode(t, memory.New()), &termLog{}
		run := start(t, func(ctx context.Context) error {
			return n.Election("job").Run(ctx, func(_ context.Context, term *simba.Term) error {
				terms.add(term)
				return nil
			})
		})
		time.Sleep(10 * lease)
		wantEqual(t, "terms", len(terms.all()), 1)
		wantEqual(t, "valid terms", len(terms.valid()), 1)
		wantIs(t, run.stop(), nil)
		wantEqual(t, "reason", terms.all()[0].Reason(), simba.ReasonStopped)
	})
}

func TestBrokenLeaderStepsDownForLongerEachTime(t *testing.T) {
	failures := map[string]func() error{
		"broken work":    func() error { return errBroken },
		"panic: boom":    func() error { panic("boom") },
		"runtime.Goexit": func() error { runtime.Goexit(); return nil },
	}
	for message, fail := range failures {
		t.Run(message, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := newNode(t, memory.New())
				start(t, func(ctx context.Context) error {
					return n.Election("job").Run(ctx, func(context.Context, *simba.Term) error { return fail() })
				})
				wantEqual(t, "status", n.Snapshot().Elections[0].Status, simba.StatusCooldown)
				time.Sleep(4 * time.Minute)
				runs := n.eventsOf(simba.EventWorkCompleted)
				for i, want := range []time.Duration{2500, 5000, 10000, 20000, 40000, 60000, 60000} {
					wantEqual(t, "cooldown", runs[i+1].Time.Sub(runs[i].Time), want*time.Millisecond)
					if runs[i].Outcome != simba.OutcomeFailed || !strings.Contains(runs[i].Err.Error(), message) {
						t.Fatalf("reported %s: %v", runs[i].Outcome, runs[i].Err)
					}
				}
			})
		})
	}
}

func TestCallbackThatPanicsIsStillPaired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, reasons := newNode(t, memory.New()), make(chan simba.Reason, 1)
		wantIs(t, n.Election("job").Start(simba.Callbacks{
			OnElected: func(*simba.Term) { panic("boom") },
			OnRevoked: func(_ *simba.Term, reason simba.Reason) { reasons <- reason; panic("again") },
		}), nil)
		wantEqual(t, "reason", <-reasons, simba.ReasonSteppedDown)
		wantEqual(t, "reports", len(n.eventsOf(simba.EventWorkCompleted)), 2)
		wantIs(t, n.Election("job").Stop(t.Context()), nil)
	})
}

func TestLossCancelsTheWorkWithItsReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		n, terms, causes := newNode(t, store), &termLog{}, make(chan error, 2)
		start(t, func(ctx context.Context) error {
			return n.Election("job").Run(ctx, func(ctx context.Context, term *simba.Term) error {
				err := terms.hold(ctx, term)
				causes <- context.Cause(ctx)
				return err
			})
		})
		term := terms.all()[0]
		breakLease(t, store, term)
		wantEqual(t, "time to notice", timed(func() { <-term.Done() }), renew)
		cause := <-causes
		wantIs(t, cause, simba.ErrTermExpired)
		wantEqual(t, "message", cause.Error(), `simba: term 1 of "job" has ended: taken_over`)
		wantIs(t, context.Cause(term.Context()), simba.ErrTermExpired)
		wantEqual(t, "outcome", n.eventsOf(simba.EventWorkCompleted)[0].Outcome, simba.OutcomeCancelled)
		wantEqual(t, "the next token", terms.valid()[0].Token(), 2)
	})
}

func TestStepDownHandsOverAndStandsAgain(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		a, b := newNode(t, store), newNode(t, store)
		first, _ := contend(t, a, "job")
		second, other := contend(t, b, "job")
		a.Election("job").StepDown(time.Minute)
		a.Election("job").StepDown(time.Second) // shortens nothing
		began := time.Now()
		within(t, poll, "a handover", func() bool { return len(second.valid()) == 1 })
		wantEqual(t, "reason", first.all()[0].Reason(), simba.ReasonSteppedDown)
		wantIs(t, other.stop(), nil)
		within(t, time.Minute, "the first node leads again", func() bool { return len(first.valid()) == 1 })
		wantEqual(t, "cooldown", time.Since(began), time.Minute)
	})
}

func TestDrainTimeoutReleasesAnyway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		n, terms, unstick := newNode(t, store), &termLog{}, make(chan struct{})
		election := n.Election("job", simba.WithDrainTimeout(3*time.Second))
		run := start(t, func(ctx context.Context) error {
			return election.Run(ctx, func(_ context.Context, term *simba.Term) error {
				terms.add(term)
				<-unstick
				return nil
			})
		})
		run.cancel()
		synctest.Wait()
		wantEqual(t, "status", n.Snapshot().Elections[0].Status, simba.StatusHandover)
		wantEqual(t, "the drain", timed(func() { wantIs(t, run.wait(), simba.ErrDrainTimeout) }), 3*time.Second)
		wantEqual(t, "valid terms", len(terms.valid()), 0)
		wantEqual(t, "leases held", len(listStore(t, store).Holders), 0)
		wantEqual(t, "events", len(n.eventsOf(simba.EventDrainTimeout)), 1)

		wantIs(t, election.Stop(t.Context()), simba.ErrDrainTimeout) // nil would say that nothing runs
		close(unstick)
		synctest.Wait()
		wantIs(t, election.Stop(t.Context()), nil)
	})
}

func TestStopTakesEffectWithAnEndedContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		election := newNode(t, store).Election("job")
		wantIs(t, election.Start(simba.Callbacks{OnRevoked: func(*simba.Term, simba.Reason) { time.Sleep(time.Second) }}), nil)
		synctest.Wait()
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		wantIs(t, election.Stop(ended), context.Canceled)
		wantEqual(t, "a second Stop waits", timed(func() { wantIs(t, election.Stop(t.Context()), nil) }), time.Second)
		wantEqual(t, "leases held", len(listStore(t, store).Holders), 0)
		wantIs(t, election.Start(simba.Callbacks{}), nil)
	})
}

func TestStoppingFromInsideDoesNotHang(t *testing.T) {
	stops := map[string]func(*simba.Client) error{
		"Close": (*simba.Client).Close,
		"Stop":  func(c *simba.Client) error { return c.Election("job").Stop(context.Background()) },
	}
	places := map[string]func(c *simba.Client, code func()){
		"work": func(c *simba.Client, code func()) {
			_ = c.Election("job").Run(context.Background(), func(context.Context, *simba.Term) error { code(); return nil })
		},
		"OnElected": func(c *simba.Client, code func()) {
			_ = c.Election("job").Start(simba.Callbacks{OnElected: func(*simba.Term) { code() }})
		},
		"OnRevoked": func(c *simba.Client, code func()) {
			_ = c.Election("job").Start(simba.Callbacks{
				OnElected: func(*simba.Term) { c.Election("job").StepDown(0) },
				OnRevoked: func(*simba.Term, simba.Reason) { code() },
			})
		},
	}
	for stopName, stop := range stops {
		for placeName, place := range places {
			for _, drain := range []time.Duration{lease, 0} {
				t.Run(stopName+" in "+placeName+" with drain timeout "+drain.String(), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						store := memory.New()
						n, result := newNode(t, store, simba.WithDrainTimeout(drain)), make(chan error)
						go place(n.Client, func() { result <- stop(n.Client) })
						wantEqual(t, "the wait", timed(func() { wantIs(t, <-result, simba.ErrDrainTimeout) }), lease)
						wantEqual(t, "leases held", len(listStore(t, store).Holders), 0)
					})
				})
			}
		}
	}
}

func TestWorkInsideOtherWorkGetsItsWholeDrain(t *testing.T) {
	for name, stop := range map[string]func(*simba.Election, *running) error{
		"the context ends": func(_ *simba.Election, run *running) error { return run.stop() },
		"Stop":             func(e *simba.Election, _ *running) error { return e.Stop(context.Background()) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := newNode(t, memory.New())
				inner := n.Election("inner", simba.WithDrainTimeout(5*lease))
				slowToStop := func(ctx context.Context, _ *simba.Term) error {
					<-ctx.Done()
					time.Sleep(3 * lease)
					return nil
				}
				run := start(t, func(ctx context.Context) error {
					return n.Lock("outer").Do(t.Context(), func(context.Context, *simba.Term) error { return inner.Run(ctx, slowToStop) })
				})
				calMust(t, n.Lock("another").Do(t.Context(), func(context.Context, *simba.Term) (err error) {
					if took := timed(func() { err = stop(inner, run) }); took != 3*lease {
						t.Errorf("the stop took %v", took)
					}
					return err
				}))
				calMust(t, run.wait())
			})
		})
	}
}

func TestShutdownWaitsForWorkWithNoDrainTimeoutAsLongAsItsContextLets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, memory.New(), simba.WithDrainTimeout(0))
		start(t, func(ctx context.Context) error {
			return n.Election("job").Run(ctx, func(context.Context, *simba.Term) error { time.Sleep(time.Hour); return nil })
		})
		wantEqual(t, "the wait", timed(func() { calMust(t, n.Shutdown(t.Context())) }), time.Hour)
	})
}

func TestOneNameRunsOnceInAClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, memory.New())
		terms, run := contend(t, n, "job")
		wantIs(t, n.Election("job").Run(t.Context(), terms.hold), simba.ErrAlreadyStarted)
		wantIs(t, n.Election("job").Start(simba.Callbacks{}), simba.ErrAlreadyStarted)
		_, err := n.Lock("job").TryAcquire(t.Context())
		wantIs(t, err, simba.ErrHeld)
		wantIs(t, n.Election("job").Stop(t.Context()), nil)
		wantIs(t, run.wait(), nil)
	})
}

func TestLeaderReadsWithoutContending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		a, b := newNode(t, store, simba.WithMetadata(map[string]string{"zone": "a&b"})), newNode(t, store)
		if _, ok, err := b.Election("job").Leader(t.Context()); ok || err != nil {
			t.Fatalf("with no leader: %v, %v", ok, err)
		}
		contend(t, a, "job")
		holder, ok, err := b.Election("job").Leader(t.Context())
		if !ok || err != nil || holder.Session != a.Snapshot().Session.ID || holder.Token != 1 ||
			holder.Metadata["zone"] != "a&b" || holder.Metadata["pid"] == "" || holder.Metadata["host"] == "" {
			t.Fatalf("got %+v, %v, %v", holder, ok, err)
		}
		wantEqual(t, "acquires", b.link.Count("Acquire"), 0)
		b.link.Fail()
		_, _, err = b.Election("job").Leader(t.Context())
		wantIs(t, err, simba.ErrUnavailable, errStoreDown)
	})
}

func TestStandbysPollAllTheirNamesInOneRead(t *testing.T) {
	for _, tc := range []struct {
		store    func() backend.Backend
		interval time.Duration
	}{
		{func() backend.Backend { return memory.New() }, renew},
		{func() backend.Backend { return memory.New(memory.WithoutHints()) }, poll},
	} {
		synctest.Test(t, func(t *testing.T) {
			store := tc.store()
			leader, standby := newNode(t, store), newNode(t, store)
			for _, name := range []string{"a", "b", "c", "d"} {
				contend(t, leader, name)
				contend(t, standby, name)
			}
			acquires, reads := standby.link.Count("Acquire"), standby.link.Count("Holders")
			time.Sleep(time.Minute + time.Millisecond)
			wantEqual(t, "acquires", standby.link.Count("Acquire"), acquires)
			wantEqual(t, "reads", standby.link.Count("Holders")-reads, int(time.Minute/tc.interval))
			wantEqual(t, "keep-alives", leader.link.Count("KeepAlive"), int(time.Minute/renew))
		})
	}
}
