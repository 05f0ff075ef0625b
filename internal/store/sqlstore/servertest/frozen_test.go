package servertest

import (
	"context"
	"fmt"
	"testing"

	"github.com/simba-go/simba/backend"
)

// Each call is frozen after each of its writes in turn. The client holds the
// names "held", and "unheld" is that of an expired session.
func TestFrozenClientDoesNotStopATakeover(t *testing.T) {
	type names struct {
		held, unheld, released, unknown string
		token                           int64
	}
	calls := map[string]func(context.Context, backend.Session, names){
		"keep-alive": func(ctx context.Context, s backend.Session, _ names) {
			_, _ = s.KeepAlive(ctx, backend.KeepAliveRequest{})
		},
		"acquire-one": func(ctx context.Context, s backend.Session, n names) {
			_, _ = s.Acquire(ctx, backend.AcquireRequest{Names: []string{n.released}})
		},
		"acquire-many": func(ctx context.Context, s backend.Session, n names) {
			_, _ = s.Acquire(ctx, backend.AcquireRequest{Names: []string{n.held, n.unheld, n.released, n.unknown}})
		},
		"release": func(ctx context.Context, s backend.Session, n names) {
			_, _ = s.Release(ctx, backend.ReleaseRequest{Leases: []backend.Lease{{Name: n.held, Token: n.token}}})
		},
		"join": func(ctx context.Context, s backend.Session, n names) {
			_ = s.Join(ctx, backend.MembershipRequest{Groups: []string{n.held}})
		},
		"write-state": func(ctx context.Context, s backend.Session, n names) {
			_ = s.(backend.StateStore).WriteState(ctx, backend.WriteStateRequest{Name: n.held, Slot: "x", State: backend.State{Stamp: backend.Stamp{Token: n.token}}})
		},
		"close": func(ctx context.Context, s backend.Session, _ names) { _ = s.Close(ctx) },
	}
	onEach(t, func(t *testing.T, d *database) {
		slow, proxy := pick(d, d, d.with("autocommit", "0")).proxied()
		direct, proxied := d.store(), slow.store()
		rival := open(t, direct)
		for label, call := range calls {
			for writes, frozen := 1, true; frozen; writes++ {
				all := numbered(fmt.Sprint(label, "-", writes, "-"), 4)
				victim := open(t, proxied)
				n := names{all[0], all[1], all[2], all[3], victim.win(all[0]).Token}
				d.exec(fmt.Sprintf("INSERT INTO simba_session VALUES ('%s', 1, '')", n.unheld),
					fmt.Sprintf("INSERT INTO simba_lease VALUES ('%[1]s', '%[1]s', 1), ('%s', '', 1)", n.unheld, n.released))
				freeze, done := proxy.FreezeAfter(writes), make(chan struct{})
				go func() {
					defer close(done)
					call(t.Context(), victim.Session, n)
				}()
				select {
				case <-freeze:
				case <-done:
					if frozen = false; writes == 1 {
						t.Fatalf("%s was never frozen", label)
					}
				}
				for _, name := range all {
					eventually(t, "the rival has "+name, func() bool {
						d.expire(victim)
						return rival.ask(name)[0].Outcome == backend.Granted
					})
				}
				proxy.Heal()
				await(t, "the thawed call", done)
			}
		}
	})
}
