package simbatest_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/memory"
	"github.com/simba-go/simba/simbatest"
)

// keep holds the lock until the node stops.
func keep(lock func(*simba.Client) *simba.Lock) simbatest.Program {
	return func(ctx context.Context, client *simba.Client) error {
		return lock(client).Do(ctx, func(ctx context.Context, _ *simba.Term) error { <-ctx.Done(); return nil })
	}
}

func writing(client *simba.Client) *simba.Lock { return client.Lock("the catalog") }
func reading(client *simba.Client) *simba.Lock { return writing(client).Shared() }

func wantCatalog(t *testing.T, c *simbatest.Cluster, leaderHoldersWaiters string) {
	t.Helper()
	const name = "the catalog"
	want(t, "the leader, holders and waiters", fmt.Sprint(c.Leader(name), c.Holders(name), c.Waiters(name)), leaderHoldersWaiters)
}

func TestG9ReadersAndWritersTakeTurns(t *testing.T) {
	simbatest.Run(t, func(t *testing.T, c *simbatest.Cluster) {
		a, b := c.Start("a", keep(reading)), c.Start("b", keep(reading))
		writer, doomed := c.Start("writer", keep(writing)), c.Start("doomed", keep(writing))
		c.Start("late", keep(reading))
		doomed.Crash()
		wantCatalog(t, c, "nobody [a b] [writer doomed late]")
		a.Stop()
		wantCatalog(t, c, "nobody [b] [writer doomed late]")
		b.Stop()
		wantCatalog(t, c, "writer [writer] [doomed late]")
		writer.Stop()
		c.Advance(lease + time.Second)
		wantCatalog(t, c, "nobody [late] []")
	})
}

func TestANodeHoldsANameOnceForEachTerm(t *testing.T) {
	simbatest.Run(t, func(t *testing.T, c *simbatest.Cluster) {
		a := c.Start("a", keep(reading))
		second, err := reading(a.Client()).Acquire(t.Context())
		wantIs(t, "acquiring", err, nil)
		wantCatalog(t, c, "nobody [a a] []")
		wantIs(t, "releasing", second.Close(), nil)
		wantCatalog(t, c, "nobody [a] []")
		a.Crash()
		wantCatalog(t, c, "nobody [] []")
	})
}

// admissions judges each term of a semaphore, or of its exclusive lock, as it begins.
type admissions struct {
	limit int

	mu                 sync.Mutex
	valid              []*simba.Term
	highest, exclusive int64
	wasFull            bool
	broken             error
}

func (a *admissions) admit(term *simba.Term) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !term.Valid() {
		return
	}
	a.valid = append(slices.DeleteFunc(a.valid, func(t *simba.Term) bool { return !t.Valid() }), term)
	switch count := len(a.valid); {
	case count > a.limit, count > 1 && slices.ContainsFunc(a.valid, func(t *simba.Term) bool { return !t.Shared() }):
		a.broken = fmt.Errorf("token %d is one of %d holders", term.Token(), count)
	case term.Token() <= a.exclusive, !term.Shared() && term.Token() <= a.highest:
		a.broken = fmt.Errorf("token %d is too low", term.Token())
	case !term.Shared():
		a.exclusive = term.Token()
	}
	a.highest, a.wasFull = max(a.highest, term.Token()), a.wasFull || len(a.valid) == a.limit
}

func (a *admissions) scenario(limit int) simbatest.Scenario {
	return simbatest.Scenario{
		Program: func(ctx context.Context, client *simba.Client) error {
			for ctx.Err() == nil {
				lock := client.Semaphore("partner", limit)
				if rand.N(5) == 0 {
					lock = client.Lock("partner")
				}
				_ = lock.Do(ctx, func(_ context.Context, term *simba.Term) error { // Faults end terms.
					a.admit(term)
					time.Sleep(time.Second)
					return nil
				})
			}
			return nil
		},
		Invariant: func() error {
			a.mu.Lock()
			defer a.mu.Unlock()
			return a.broken
		},
		Finally: func() error {
			a.mu.Lock()
			defer a.mu.Unlock()
			if !a.wasFull || a.exclusive == 0 {
				return fmt.Errorf("full: %v, last exclusive token: %d", a.wasFull, a.exclusive)
			}
			return nil
		},
	}
}

func TestG8SimulatedFaultsKeepTheLimit(t *testing.T) {
	withLimit := func(asked int) func(*testing.T) simbatest.Scenario {
		return func(*testing.T) simbatest.Scenario { return (&admissions{limit: 2}).scenario(asked) }
	}
	simbatest.Simulate(t, withLimit(2), simbatest.WithNodes(5))
	simbatest.Simulate(t, withLimit(3), simbatest.WithNodes(5), simbatest.ExpectViolation())
}

func TestASharedTermEndsForEachReason(t *testing.T) {
	for reason, cause := range workCauses {
		if reason == simba.ReasonSteppedDown {
			continue
		}
		synctest.Test(t, func(t *testing.T) {
			term, control := simbatest.NewSharedTerm(t, "catalog")
			want(t, "shared", term.Shared(), true)
			control.End(reason)
			want(t, "the reason", term.Reason(), reason)
			wantIs(t, "the work's cause", context.Cause(control.WorkContext()), cause)
			next, _ := control.Next()
			want(t, "the next is exclusive, with a higher token", !next.Shared() && next.Token() > term.Token(), true)
		})
	}
}

func TestSharedTermsOnOneStoreEndOneByOne(t *testing.T) {
	store := memory.New()
	first, control := simbatest.NewSharedTermOn(t, store, "catalog")
	second, _ := simbatest.NewSharedTermOn(t, store, "catalog")
	want(t, "both are valid", first.Valid() && second.Valid(), true)
	control.End(simba.ReasonTakenOver)
	want(t, "the second is valid", second.Valid(), true)
}
