package servertest

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/postgres"
)

// flaky loses the answer to a write that has landed.
type flaky struct {
	*router
	// failure, if set, is the error of the next write.
	failure atomic.Pointer[error]
}

type flakyConn struct {
	*routedConn
	flaky *flaky
}

func (f *flaky) Connect(context.Context) (driver.Conn, error) {
	return flakyConn{&routedConn{router: f.router}, f}, nil
}

func (c flakyConn) ExecContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Result, error) {
	result, err := c.routedConn.ExecContext(ctx, statement, args)
	if failure := c.flaky.failure.Swap(nil); failure != nil {
		return nil, *failure
	}
	return result, err
}

func TestReleaseThatLandsTwiceIsNoLoss(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		connector := &flaky{router: &router{Connector: d.connector(), replica: d.connector()}}
		db := sql.OpenDB(connector)
		defer db.Close()
		n := open(t, d.storeOn(db))
		// The first has the statement repeated at once, and the second by the caller.
		for _, failure := range []error{driver.ErrBadConn, errors.New("the answer was lost")} {
			for _, size := range []int{1, 3} {
				req := backend.ReleaseRequest{Leases: n.winAll(numbered("job", size)...)}
				connector.failure.Store(&failure)
				res, err := n.Release(limited(t), req)
				if err != nil {
					d.exec("DELETE FROM simba_lease WHERE " + usersRows) // as a sweep may
					res = must(n.Release(limited(t), req))(t)
				}
				if len(res.Lost)+len(res.Busy) > 0 || len(n.keepAlive().Leases) > 0 {
					t.Errorf("after %q, releasing %d names gave %+v", failure, size, res)
				}
			}
		}
	})
}

func TestReleaseFindsWhatTheStoreForgot(t *testing.T) {
	onEachPool(t, func(t *testing.T, d *database, store backend.Backend) {
		n := open(t, store)
		held := n.winAll("deleted", "kept", "locked", "rewound")
		d.exec("DELETE FROM simba_lease WHERE name = 'deleted'", "UPDATE simba_lease SET session_id = '', token = 7 WHERE name = 'rewound'")
		tx := d.begin("SELECT 1 FROM simba_lease WHERE name = 'locked' FOR UPDATE")
		res := must(n.Release(limited(t), backend.ReleaseRequest{Leases: held}))(t)
		if !slices.Equal(res.Lost, []string{"deleted", "rewound"}) || !slices.Equal(res.Busy, []string{"locked"}) || len(res.LastTokens) != 2 || res.LastTokens["rewound"] != 7 {
			t.Errorf("the release gave %+v", res)
		}
		must(tx.Exec("UPDATE simba_lease SET session_id = '' WHERE name = 'locked'"))(t)
		check(t, tx.Commit())
		if res := must(n.Release(limited(t), backend.ReleaseRequest{Leases: held}))(t); !slices.Equal(res.Lost, []string{"locked"}) {
			t.Errorf("the second release gave %+v, want only the loss that came since", res)
		}
	})
}

func TestBatchReleaseFindsALoneLoss(t *testing.T) {
	onEachPool(t, func(t *testing.T, d *database, store backend.Backend) {
		n := open(t, store)
		for _, loss := range []string{"DELETE FROM simba_lease", "UPDATE simba_lease SET session_id = ''", "UPDATE simba_lease SET session_id = 'rival', token = 0"} {
			held := n.winAll("a", "b", "c")
			d.exec(loss + " WHERE name = 'b'")
			if res := must(n.Release(limited(t), backend.ReleaseRequest{Leases: held}))(t); !slices.Equal(res.Lost, []string{"b"}) || len(n.keepAlive().Leases) > 0 {
				t.Errorf("after %s the release gave %+v", loss, res)
			}
		}
		if d.number("SELECT count(*) FROM simba_lease WHERE session_id = 'rival' AND token = 0") != 1 {
			t.Error("the rival's row was changed")
		}
	})
}

func reserve(ctx context.Context, store backend.Backend, lease backend.Lease) (backend.BreakResult, error) {
	return store.(backend.Breaker).Break(ctx, backend.BreakRequest{Lease: lease, Reserve: true})
}

func (d *database) expiryOf(session string) int64 {
	return d.number("SELECT expires_at FROM simba_session WHERE session_id = '" + session + "'")
}

func TestReservationFailsTheFenceAndEndsWithItsHolder(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		store := d.store()
		holder, rival := open(t, store), open(t, store)
		held := holder.win("job")
		res := must(reserve(limited(t), store, held))(t)
		if again := must(reserve(limited(t), store, held))(t); again != res || !res.Freed {
			t.Errorf("Break gave %+v, and then %+v", res, again)
		}
		tx := d.begin()
		if err := d.fence(tx, pausedTerm{held}); !errors.Is(err, postgres.ErrFenced) {
			t.Errorf("the fence gave %v, want ErrFenced", err)
		}
		check(t, tx.Rollback())
		shown := must(store.Holders(limited(t), backend.HoldersRequest{Names: []string{"job"}, Metadata: true}))(t).Holders["job"]
		if shown.Session != res.ReservedBy || shown.Metadata["taken-from"] != holder.ID() {
			t.Errorf("the holder is %+v", shown)
		}
		if got := holder.keepAlive().Reserved; !slices.Equal(got, []backend.Lease{held}) || len(rival.keepAlive().Reserved) > 0 {
			t.Errorf("a keep-alive that does not list the name finds %v reserved", got)
		}
		rival.expect("job", backend.Held, 0)
		check(t, holder.Close(limited(t)))
		rival.winAfter(held)
		if sessions := d.number("SELECT count(*) FROM simba_session"); sessions != 1 {
			t.Errorf("%d sessions are left", sessions)
		}
	})
}

// The keep-alive commits only after the placeholder is made, and the move has been tried.
func TestReservationOutlastsAKeepAliveThatRacedIt(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		holder := open(t, d.store())
		held := holder.win("job")
		keepAlive := d.begin(d.setExpiry(holder.ID(), time.Hour))
		slow, proxy := d.proxied()
		store := slow.store()
		move := proxy.HoldNextRequest("p.expires_at >= holder.expires_at")
		placeholder := inBackground(func() string {
			res, _ := reserve(t.Context(), store, held)
			return res.ReservedBy
		})
		await(t, "the move", move.Caught())
		// This is all that a process which died here would leave.
		if got := must(d.store().Holders(limited(t), backend.HoldersRequest{Names: []string{"job"}}))(t).Holders["job"]; got.Session != holder.ID() {
			t.Errorf("before the move the holder is %+v", got)
		}
		move.Deliver()
		if d.product == postgreSQL { // MySQL waits for the lock instead.
			await(t, "the answer to the move", move.Answered())
		}
		check(t, keepAlive.Commit())
		if reserved, promised := d.expiryOf(await(t, "the break", placeholder)), d.expiryOf(holder.ID()); reserved < promised {
			t.Errorf("the placeholder ends %d ms before the holder", promised-reserved)
		}
	})
}

func TestStoredStampAboveTheTokenIsAConflictUntilMended(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		n := open(t, d.store())
		req := backend.WriteStateRequest{Name: "job", Slot: "x", State: backend.State{Stamp: backend.Stamp{Token: n.win("job").Token, Seq: 1}}}
		d.exec("INSERT INTO simba_state VALUES ('job', 'x', 9000000000000000000, 4, '')")
		stored, states := backend.Stamp{Token: 9e18, Seq: 4}, n.Session.(backend.StateStore)
		for _, req.Replaces = range []*backend.Stamp{nil, &stored, {}} {
			if conflict, ok := errors.AsType[*backend.StampConflictError](states.WriteState(limited(t), req)); !ok || conflict.Stored != stored {
				t.Errorf("replacing %v gave the conflict %v", req.Replaces, conflict)
			}
		}
		d.exec("UPDATE simba_state SET token = 0, seq = 0")
		check(t, states.WriteState(limited(t), req))
	})
}
