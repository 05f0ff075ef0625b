package simba_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
)

func TestObserveGivesEachLeader(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		follower := newNode(t, store, onHost("follower"))
		var (
			mu     sync.Mutex
			seen   []string
			latest simba.Holder
		)
		observing := start(t, func(ctx context.Context) error {
			for holder, ok := range follower.Election("relay").Observe(ctx) {
				mu.Lock()
				if latest = holder; ok {
					seen = append(seen, holder.Metadata["host"])
				}
				mu.Unlock()
			}
			return nil
		})
		await := func(limit time.Duration, host string) simba.Holder {
			t.Helper()
			within(t, limit, "the leader "+host, func() bool { mu.Lock(); defer mu.Unlock(); return latest.Metadata["host"] == host })
			return latest
		}
		time.Sleep(time.Minute)
		began := time.Now()
		nodes, _ := standOn(t, store, "a", "b")
		if holder := await(poll, "a"); !holder.Since.Equal(began) || holder.Self {
			t.Errorf("the holder is %+v", holder)
		}
		wantIs(t, nodes["a"].Close(), nil)
		await(3*poll, "b")
		contend(t, follower, "relay")
		nodes["b"].link.Fail()
		wantEqual(t, "Self", await(lease+poll, "follower").Self, true)
		wantEqual(t, "leaders", strings.Join(seen, " "), "a b follower")

		follower.link.Fail()
		await(lease+renew, "")
		follower.link.Heal()
		await(2*lease, "follower")
		wantIs(t, errors.Join(follower.Close(), observing.wait()), nil)
	})
}

func TestPartitionOfIsFixed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, memory.New())
		// The SHA-256 of "abc" begins with ba7816bf8f01cfea.
		wantEqual(t, "of 256", n.Group("g", 256).PartitionOf("abc"), 0xea)
		wantEqual(t, "of 1,000", n.Group("g", 1000).PartitionOf("abc"), int(uint64(0xba7816bf8f01cfea)%1000))
	})
}

func TestOwnerOfAnswersFromAView(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		s := newShards(t, store)
		a, b, router := s.join(), s.join(), newNode(t, store)
		time.Sleep(lease)
		// The router has another count, as one that is deployed for a resize.
		group, worked := router.Group("billing", 2*partitions), router.Group("billing", partitions)
		isRight := func() bool {
			for i := range 100 {
				key := fmt.Sprint("customer/", i)
				owner, held, err := group.OwnerOf(t.Context(), key)
				calMust(t, err)
				term, ok := a.Group("billing", partitions).Term(worked.PartitionOf(key))
				if !ok {
					term, ok = b.Group("billing", partitions).Term(worked.PartitionOf(key))
				}
				if !held || !ok || owner.Token != term.Token() {
					return false
				}
			}
			return true
		}
		within(t, 0, "the owners", isRight)
		before := router.requests()
		within(t, 0, "the owners again", isRight)
		wantEqual(t, "requests", router.requests(), before)
		wantIs(t, s.runs[a].stop(), nil)
		within(t, renew, "the new owners", isRight)

		router.link.Fail()
		time.Sleep(lease + renew)
		_, _, err := group.OwnerOf(t.Context(), "key")
		wantIs(t, err, simba.ErrUnavailable)
		router.link.Heal()
		time.Sleep(6 * time.Minute)
		before = router.link.Count("Holders") + router.link.Count("ReadControls")
		time.Sleep(time.Minute)
		wantEqual(t, "reads for a view that nobody uses", router.link.Count("Holders")+router.link.Count("ReadControls"), before)
		within(t, 0, "the owners in a new view", isRight)
	})
}

func TestAHungLeaderStepsDown(t *testing.T) {
	for name, fail := range map[string]func(context.Context) error{
		"a check that fails":  func(context.Context) error { return errBroken },
		"a check that hangs":  func(context.Context) error { time.Sleep(time.Minute); return nil },
		"a check that panics": func(context.Context) error { panic("broken") },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, terms := memory.New(), &termLog{}
				var checks atomic.Int32
				check := simba.WithHealthCheck(func(ctx context.Context) error {
					if term, _ := simba.TermFrom(ctx); checks.Add(1) <= 2 && term.Name() == "relay" {
						return nil
					}
					return fail(ctx)
				})
				hung := newNode(t, store)
				start(t, func(ctx context.Context) error {
					return hung.Election("relay", check, simba.WithHealthPolicy(time.Second, 2)).Run(ctx, terms.hold)
				})
				successor, _ := contend(t, newNode(t, store), "relay")
				if took := within(t, 6*time.Second, "a successor", func() bool { return len(successor.valid()) == 1 }); took < 4*time.Second {
					t.Errorf("it stepped down after %v", took)
				}
				wantMessage(t, hung.Snapshot().Elections[0].Unhealthy, "2 times in a row")
				runs, err := hung.Job("relay").History(t.Context())
				calMust(t, err)
				wantEqual(t, "the history", fmt.Sprint(len(runs), " ", runs[0].Outcome), "1 failed")
				time.Sleep(time.Minute)
				wantIs(t, hung.Snapshot().Elections[0].Unhealthy, nil)
			})
		})
	}
}

func TestHooksAndEventsTellOfWaitsAndRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		n, other := newNode(t, store), newNode(t, store)
		type key struct{}
		var (
			mu   sync.Mutex
			told []string
		)
		remove := n.AddHook(func(_ context.Context, a simba.Activity) (context.Context, func(simba.Outcome, error)) {
			began := time.Now()
			return context.WithValue(context.Background(), key{}, a.Type), func(outcome simba.Outcome, err error) {
				mu.Lock()
				defer mu.Unlock()
				told = append(told, fmt.Sprint(a.Type, " ", a.Name, " ", time.Since(began), " ", outcome, " ", err != nil))
			}
		})
		held := mustAcquire(t, other, "lock")
		_, err := n.Lock("lock").Acquire(t.Context(), simba.MaxWait(time.Second))
		wantIs(t, err, simba.ErrHeld)
		time.AfterFunc(400*time.Millisecond, func() { _ = held.Close() })
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(time.Second, func() { cancel(errBroken) })
		wantIs(t, n.Lock("lock").Do(ctx, func(ctx context.Context, _ *simba.Term) error {
			<-ctx.Done() // although the hook's context never ends
			if ctx.Value(key{}) != simba.ActivityWork {
				t.Error("the work lacks the hook's value")
			}
			return context.Cause(ctx)
		}), errBroken)
		remove()
		mustAcquire(t, n, "unseen")
		wantEqual(t, "the hook", strings.Join(slices.Sorted(slices.Values(told)), "; "), "wait lock 1s  true; wait lock 400ms  false; work lock 600ms cancelled true")
		wantEqual(t, "the wait that ended", calOnlyEvent(t, n, simba.EventWaitAbandoned).Duration, time.Second)
		wantEqual(t, "the wait", n.eventsOf(simba.EventElected)[0].Duration, 400*time.Millisecond)

		start(t, func(ctx context.Context) error {
			return n.Group("a.7", 1).Schedule(ctx, simba.FixedDelay(time.Hour).WithTimeout(time.Second), func(context.Context, *simba.Term, int) error {
				time.Sleep(time.Minute)
				return nil
			})
		})
		time.Sleep(2 * time.Second)
		late := calOnlyEvent(t, n, simba.EventWorkTimedOut)
		wantEqual(t, "the run that outlasts its timeout", fmt.Sprint(late.Group, " ", late.Partition, " ", late.Duration), "a.7 0 1s")
		wantEqual(t, "starts", len(n.eventsOf(simba.EventWorkStarted)), 2)
		wantEqual(t, "the term's group", n.eventsOf(simba.EventElected)[2].Group, "a.7")
	})
}
