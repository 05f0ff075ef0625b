package simba_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/memstore"
	"github.com/simba-go/simba/internal/store/recovery"
	"github.com/simba-go/simba/internal/testing/faultlink"
)

// storeThatCanForget has tokens from its clock.
func storeThatCanForget() *memstore.Store { return memstore.New(memstore.Config{ClockTokens: true}) }

// losses are the ways to lose a grant that was made after the backup.
var losses = map[string]struct {
	lose  func(*memstore.Store, memstore.Backup)
	cause backend.RecoveryCause
}{
	"a restart with nothing":     {func(s *memstore.Store, _ memstore.Backup) { s.Replace(memstore.Backup{}) }, backend.CauseWritesLost},
	"a failover to a replica":    {(*memstore.Store).Replace, backend.CauseServerChanged},
	"everything deleted by hand": {func(s *memstore.Store, _ memstore.Backup) { s.Restore(memstore.Backup{}) }, backend.CauseWritesLost},
}

func TestNobodyGetsAForgottenLeaseBeforeItsDeadline(t *testing.T) {
	for name, loss := range losses {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := storeThatCanForget()
				var logged bytes.Buffer
				holder := newNode(t, store.Connect())
				rival := newNode(t, store.Connect(), simba.WithLogger(slog.New(slog.NewTextHandler(&logged, nil))))
				backup := store.Backup()
				old := mustAcquire(t, holder, "job")
				time.Sleep(renew + time.Second)
				holder.link.Silence()
				loss.lose(store, backup)
				time.Sleep(time.Second)

				_, _ = rival.Lock("job").TryAcquire(t.Context()) // finds the loss, if no keep-alive has
				synctest.Wait()
				_, err := rival.Lock("job").TryAcquire(t.Context())
				wantIs(t, err, simba.ErrUnavailable, simba.ErrRecovering)
				wantMessage(t, err, "recovery-wait=0")
				refusal, _ := errors.AsType[*simba.RecoveringError](err)
				wantEqual(t, "the cause", refusal.Recovery.Cause, loss.cause)
				session := rival.Snapshot().Session
				wantEqual(t, "the snapshot", session.Recovery, refusal.Recovery)
				wantEqual(t, "healthy", session.Healthy, true)
				_, err = rival.Lock("other").Acquire(t.Context(), simba.MaxWait(time.Second))
				wantIs(t, err, simba.ErrRecovering, context.DeadlineExceeded)

				var next *simba.LockTerm
				took := timed(func() { next = mustAcquire(t, rival, "job") })
				if old.Valid() || next.Token() <= old.Token() || took > lease {
					t.Errorf("token %d came %v later; token %d is valid: %v", next.Token(), took, old.Token(), old.Valid())
				}
				wantEqual(t, "the wait's length", calOnlyEvent(t, rival, simba.EventRecoveryBegan).Duration.Round(3*time.Second), lease)
				calOnlyEvent(t, rival, simba.EventRecoveryEnded)
				if !strings.Contains(logged.String(), "grants nothing for another") {
					t.Errorf("the log does not explain the wait: %s", &logged)
				}
			})
		})
	}
}

// The session survives the failover, and a keep-alive renews it on the new server while the
// old server's grant is still on its way. That renewal must not count for the grant.
func TestALateGrantThatTheStoreForgotDoesNotOutlastTheWait(t *testing.T) {
	for order, keepAliveTakes := range map[string]time.Duration{"before": 0, "after": time.Second} {
		for _, method := range []string{"Acquire", "Queue"} {
			t.Run("the keep-alive is answered "+order+" "+method, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					store := storeThatCanForget()
					holder, rival := newNode(t, store.Connect()), newNode(t, store.Connect())
					time.Sleep(renew - time.Second)
					backup := store.Backup()
					takes := map[string]time.Duration{method: 1500 * time.Millisecond, "KeepAlive": keepAliveTakes}
					holder.link.Set(func(_ context.Context, called string, land func() error) error {
						defer time.Sleep(takes[called])
						return land()
					})
					lock := holder.Lock("job")
					if method == "Queue" {
						lock = lock.Shared()
					}
					late := make(chan *simba.LockTerm, 1)
					go func() {
						held, _ := lock.Acquire(t.Context(), simba.MaxWait(2*time.Second))
						late <- held
					}()
					synctest.Wait()
					store.Replace(backup)
					_, err := rival.Lock("job").TryAcquire(t.Context())
					wantIs(t, err, simba.ErrRecovering)
					time.Sleep(2*time.Second + time.Millisecond)
					holder.link.Silence()

					mustAcquire(t, rival, "job")
					if held := <-late; held != nil && held.Valid() {
						t.Errorf("the forgotten term is valid for another %v beside the next", held.Remaining())
					}
				})
			})
		}
	}
}

func TestATermThatSurvivesALossGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := storeThatCanForget()
		n := newNode(t, store.Connect())
		kept := mustAcquire(t, n, "kept")
		backup := store.Backup()
		forgotten := mustAcquire(t, n, "forgotten")
		store.Replace(backup)
		time.Sleep(3 * lease)
		wantEqual(t, "the reason of the term that survived", kept.Reason(), "")
		wantEqual(t, "the reason of the other", forgotten.Reason(), simba.ReasonTakenOver)
		calOnlyEvent(t, n, simba.EventRecoveryBegan)
	})
}

func TestAForgottenGrantIsEvidenceAndAForcedReleaseIsNot(t *testing.T) {
	for name, forgotten := range map[string]bool{"forgotten": true, "forced": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := storeThatCanForget()
				holder := newNode(t, store.Connect())
				backup := store.Backup()
				if held := mustAcquire(t, holder, "job"); forgotten {
					store.Restore(backup)
				} else {
					breakLease(t, store, held.Term)
				}
				time.Sleep(renew + time.Millisecond)
				held, err := newNode(t, store.Connect()).Lock("other").TryAcquire(t.Context())
				wantEqual(t, "a newcomer has to wait", errors.Is(err, simba.ErrRecovering), forgotten)
				calMust(t, held.Close())
			})
		})
	}
}

func TestASessionThatSimplyExpiredCostsNoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, storeThatCanForget().Connect())
		n.link.Fail()
		time.Sleep(2 * lease)
		n.link.Heal()
		if took := timed(func() { mustAcquire(t, n, "job") }); took > time.Second {
			t.Errorf("the lock took %v", took)
		}
	})
}

func TestTheWaitIsTheLongestLeaseUnlessItIsSet(t *testing.T) {
	for want, wait := range map[time.Duration]recovery.Wait{
		time.Minute: {}, 0: recovery.FixedWait(0), 5 * time.Second: recovery.FixedWait(5 * time.Second),
	} {
		synctest.Test(t, func(t *testing.T) {
			store := memstore.New(memstore.Config{ClockTokens: true, RecoveryWait: wait})
			slow := newNode(t, store.Connect(), simba.WithLeaseDuration(time.Minute))
			time.Sleep(time.Hour)
			slow.link.Silence()
			store.Replace(store.Backup())
			took := timed(func() { mustAcquire(t, newNode(t, store.Connect()), "job") })
			if took < want || took > want+time.Second {
				t.Errorf("a newcomer waited for %v, want %v", took, want)
			}
		})
	}
}

func TestALossSinceTheLastKeepAliveIsFoundAtTheRelease(t *testing.T) {
	for name, lose := range map[string]func(*testing.T, *memstore.Store, *simba.Term){
		"forced":  func(t *testing.T, s *memstore.Store, term *simba.Term) { breakLease(t, s, term) },
		"emptied": func(_ *testing.T, s *memstore.Store, _ *simba.Term) { s.Restore(memstore.Backup{}) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := storeThatCanForget()
				n := newNode(t, store.Connect())
				err := n.Lock("job").Do(t.Context(), func(_ context.Context, term *simba.Term) error {
					lose(t, store, term)
					return nil
				})
				wantIs(t, err, simba.ErrTermExpired)
				wantEqual(t, "the reason", calOnlyEvent(t, n, simba.EventLostBeforeRelease).Reason, simba.ReasonTakenOver)
			})
		})
	}
}

func TestAReleaseThatLandsTwiceIsNoLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := storeThatCanForget()
		n, successor := newNode(t, store.Connect()), newNode(t, store.Connect())
		held := mustAcquire(t, n, "job")
		n.link.Once("Release", func(land func() error) error {
			err := faultlink.LoseReply(land)
			mustAcquire(t, successor, "job")
			return err
		})
		calMust(t, held.Release(t.Context()))
		wantEqual(t, "releases", n.link.Count("Release"), 2)
	})
}

func reserve(t *testing.T, store backend.Breaker, term *simba.Term) {
	t.Helper()
	res, err := store.Break(t.Context(), backend.BreakRequest{Lease: backend.Lease{Name: term.Name(), Token: term.Token()}, Reserve: true})
	if err != nil || res.ReservedBy == "" {
		t.Fatalf("reserving %s: %+v, %v", term.Name(), res, err)
	}
}

func TestAReservedNameWaitsForItsHolderToLetGo(t *testing.T) {
	for name, test := range map[string]struct{ letsGoAfter, want time.Duration }{
		"it lets go":    {renew + 2*time.Second, renew + 2*time.Second},
		"it never does": {time.Hour, lease},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := storeThatCanForget()
				holder, rival := newNode(t, store.Connect()), newNode(t, store.Connect())
				held := mustAcquire(t, holder, "job")
				reserve(t, store, held.Term)
				defer time.AfterFunc(test.letsGoAfter, func() { _ = held.Close() }).Stop()
				took := timed(func() { mustAcquire(t, rival, "job") })
				wantEqual(t, "the wait", took.Round(time.Second), test.want)
				wantEqual(t, "the reason", held.Reason(), simba.ReasonTakenOver)
			})
		})
	}
}

func TestAKeepAliveFromBeforeAGrantDoesNotOutlastItsReservation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := storeThatCanForget()
		holder := newNode(t, store.Connect())
		holder.link.Once("KeepAlive", func(land func() error) error {
			time.Sleep(time.Second)
			return land()
		})
		time.Sleep(renew + time.Millisecond)
		held := mustAcquire(t, holder, "job")
		reserve(t, store, held.Term)
		time.Sleep(time.Second)
		holder.link.Silence()
		mustAcquire(t, newNode(t, store.Connect()), "job")
		wantEqual(t, "the reason", held.Reason(), simba.ReasonTakenOver)
	})
}

func TestAForfeitedTermIsALoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, storeThatCanForget().Connect())
		terms, run := contend(t, n, "job")
		terms.all()[0].Forfeit()
		wantEqual(t, "the reason", calOnlyEvent(t, n, simba.EventRevoked).Reason, simba.ReasonDeadlinePassed)
		wantEqual(t, "terms", len(terms.all()), 2)
		calMust(t, run.stop())
	})
}

func TestAWaitThatEndsJustAfterARecoveryDoesNotBlameTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := storeThatCanForget()
		n := newNode(t, store.Connect())
		store.Replace(memstore.Backup{})
		within(t, lease, "the recovery", func() bool { return n.Snapshot().Session.Recovery.Remaining > 0 })
		n.link.On("Acquire", func(land func() error) error {
			time.Sleep(time.Second)
			return land()
		})
		_, err := n.Lock("job").Acquire(t.Context(), simba.MaxWait(n.Snapshot().Session.Recovery.Remaining+time.Second/2))
		wantIs(t, err, simba.ErrRecovering, context.DeadlineExceeded)
		wantEqual(t, "the acquires", n.link.Count("Acquire"), 1)
	})
}
