package simba_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
)

// openLikeTheJVM gives a session with no metadata.
func openLikeTheJVM(t *testing.T, store backend.Backend) backend.Session {
	t.Helper()
	opened, err := store.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Hour})
	wantIs(t, err, nil)
	return opened.Session
}

func TestAWaitLooksOnceMoreBeforeItEnds(t *testing.T) {
	const wait = 3 * time.Second
	for name, acquire := range map[string]func(context.Context, *simba.Lock) (*simba.LockTerm, error){
		"MaxWait": func(ctx context.Context, l *simba.Lock) (*simba.LockTerm, error) {
			return l.Acquire(ctx, simba.MaxWait(wait))
		},
		"a deadline": func(ctx context.Context, l *simba.Lock) (*simba.LockTerm, error) {
			ctx, cancel := context.WithTimeout(ctx, wait)
			defer cancel()
			return l.Acquire(ctx, simba.MaxWait(time.Hour))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := memory.New()
				held, waiter := mustAcquire(t, newNode(t, store), "job"), newNode(t, store)
				waiter.link.Delay(100 * time.Millisecond)
				waiter.link.Mute(true)
				time.AfterFunc(wait-500*time.Millisecond, func() { _ = held.Close() })
				got, err := acquire(t.Context(), waiter.Lock("job"))
				wantIs(t, err, nil)
				wantIs(t, got.Close(), nil)
			})
		})
	}
}

func TestAJVMMemberIsNoMismatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		wantIs(t, openLikeTheJVM(t, store).Join(t.Context(), backend.MembershipRequest{Groups: []string{"g"}}), nil)
		n := newNode(t, store)
		start(t, func(ctx context.Context) error {
			return n.Group("g", 64).Run(ctx, func(context.Context, *simba.Term, int) error { return nil })
		})
		time.Sleep(lease)
		group := n.Snapshot().Groups[0]
		if len(group.Members) != 2 || len(group.Held) == 0 || len(group.Held) == 64 {
			t.Errorf("the group is %+v", group)
		}
		wantEqual(t, "mismatches", len(n.eventsOf(simba.EventGroupMismatch)), 0)
	})
}
