package servertest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/postgres"
)

const poolSize = 4

// checkHandlersCannotStarve has more handlers than connections open a transaction and then
// lock, while an unrelated term is held. They go on once the pool has been full for
// some keep-alives.
func checkHandlersCannotStarve(t *testing.T, store backend.Backend, isFull func() bool, begin func(context.Context) (end func(), err error)) {
	var renewals atomic.Int64
	client := newClient(t, store, simba.WithLeaseDuration(longLease), simba.WithRenewInterval(100*time.Millisecond), simba.WithListener(func(e simba.Event) {
		if e.Type == simba.EventSessionRenewed {
			renewals.Add(1)
		}
	}))
	leader := must(client.Lock("leader").Acquire(limited(t)))(t)
	defer leader.Close()
	var handlers sync.WaitGroup
	defer handlers.Wait()
	ctx, starved := limited(t), make(chan struct{})
	defer close(starved)
	for _, name := range numbered("order-", 3*poolSize) {
		handlers.Go(func() {
			end, err := begin(ctx)
			if err == nil {
				defer end()
				<-starved
				err = client.Lock(name).Do(ctx, func(context.Context, *simba.Term) error { return nil })
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	eventually(t, "the handlers have the whole pool", isFull)
	before := renewals.Load()
	eventually(t, "three keep-alives have passed them", func() bool { return renewals.Load() >= before+3 })
	check(t, client.Lock("free").Do(ctx, func(ctx context.Context, term *simba.Term) error { return term.Checkpoint(ctx, []byte("x")) }))
	check(t, leader.EnsureValid(0))
}

func TestApplicationCannotStarveAStoreOnItsDB(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		db := d.connect()
		db.SetMaxOpenConns(poolSize)
		var open atomic.Int64
		checkHandlersCannotStarve(t, d.storeOn(db), func() bool { return open.Load() == poolSize-1 }, func(ctx context.Context) (func(), error) {
			tx, err := db.BeginTx(ctx, nil)
			open.Add(1)
			return func() { _ = tx.Rollback() }, err
		})
	})
}

func TestApplicationCannotStarveAStoreOnItsPgxPool(t *testing.T) {
	t.Parallel()
	d := postgreSQL.newDatabase(t)
	wrong := *d
	wrong.password = "fetched-by-a-hook"
	config := must(pgxpool.ParseConfig(wrong.url()))(t)
	config.MaxConns, config.BeforeConnect = poolSize, func(_ context.Context, c *pgx.ConnConfig) error {
		c.Password = d.password
		return nil
	}
	pool := must(pgxpool.NewWithConfig(t.Context(), config))(t)
	t.Cleanup(pool.Close)
	var open atomic.Int64
	checkHandlersCannotStarve(t, postgres.NewPool(pool), func() bool { return open.Load() == poolSize }, func(ctx context.Context) (func(), error) {
		tx, err := pool.Begin(ctx)
		open.Add(1)
		return func() { _ = tx.Rollback(ctx) }, err
	})
}

// connections counts those of the account.
func (d *database) connections() int64 {
	return d.number(fmt.Sprintf(pick(d,
		"SELECT count(*) FROM pg_stat_activity WHERE usename = '%s'", "SELECT count(*) FROM information_schema.processlist WHERE user = '%s'"), d.user))
}

// withAccount makes the tables, and returns a copy whose connections can be told from all others.
func (d *database) withAccount() *database {
	check(d.t, applySchema(d.t, d.store()))
	return d.unprivileged("simba_session", "simba_lease", "simba_member", "simba_state")
}

func TestOwnConnectionEndsWithTheLastSession(t *testing.T) {
	t.Parallel()
	d := postgreSQL.newDatabase(t).withAccount()
	pool := pgxPool(t, d.url())
	first, second := open(t, postgres.NewPool(pool)), open(t, postgres.NewPool(pool))
	check(t, first.Close(t.Context()))
	second.cycle("job")
	if own, lent := d.connections(), pool.Stat().TotalConns(); own != 1 || lent != 0 {
		t.Errorf("the server has %d connections, of which %d are the pool's", own, lent)
	}
	check(t, second.Close(t.Context()))
	eventually(t, "the connection is closed", func() bool { return d.connections() == 0 })
}

func TestOneConnectionIsKeptBackWhileThePoolCanSpareIt(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		d = d.withAccount()
		db := d.connect()
		db.SetMaxOpenConns(3)
		expectKept := func(when string, want int) {
			t.Helper()
			eventually(t, fmt.Sprint(want, " connections are kept ", when), func() bool { return db.Stats().InUse == want })
		}
		nodes := []node{open(t, d.storeOn(db)), open(t, d.storeOn(db)), open(t, d.storeOn(db))}
		expectKept("for three stores", 1)
		for _, n := range nodes {
			check(t, n.Close(t.Context()))
		}
		expectKept("without a session", 0)

		n := open(t, d.storeOn(db))
		db.SetMaxOpenConns(2)
		expectKept("from a pool of two", 0)
		db.SetMaxOpenConns(3)
		n.keepAlive()
		expectKept("from a pool that has grown", 1)

		check(t, db.Close())
		_, err := n.KeepAlive(t.Context(), backend.KeepAliveRequest{})
		expectError(t, err, "database is closed")
		eventually(t, "all connections are closed", func() bool { return d.connections() == 0 })
	})
}

func TestKeptConnectionThatBreaksIsReplaced(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		behind, proxy := d.proxied()
		db := behind.connect()
		db.SetMaxOpenConns(3)
		n := open(t, d.storeOn(db))
		proxy.Reset()
		eventually(t, "a keep-alive succeeds", func() bool {
			_, err := n.KeepAlive(limited(t), backend.KeepAliveRequest{})
			return err == nil
		})
		taken := []*sql.Conn{must(db.Conn(limited(t)))(t), must(db.Conn(limited(t)))(t)}
		n.cycle("job")
		check(t, errors.Join(taken[0].Close(), taken[1].Close()))
	})
}

func TestStateCallsThatAreStuckLeaveRoomForLocks(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		db := d.connect()
		db.SetMaxOpenConns(3)
		n := open(t, d.storeOn(db))
		held := n.win("job")
		states := n.Session.(backend.StateStore)
		write := func() error {
			return states.WriteState(limited(t), backend.WriteStateRequest{Name: held.Name, Slot: "x", State: backend.State{Stamp: backend.Stamp{Token: held.Token}}})
		}
		read := func() error {
			_, err := states.ReadState(limited(t), backend.ReadStateRequest{Name: held.Name, Slot: "x"})
			return err
		}
		blocker := d.begin(pick(d, "LOCK TABLE simba_state", "LOCK TABLES simba_state WRITE"))
		var results []<-chan error
		for range 25 {
			results = append(results, inBackground(write), inBackground(read))
		}
		eventually(t, "a call waits for the table", func() bool {
			return d.number(pick(d,
				"SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
				"SELECT count(*) FROM information_schema.processlist WHERE db = DATABASE() AND state LIKE '%metadata lock'")) > 0
		})
		for range 10 {
			n.keepAlive()
			n.cycle("other")
		}
		must(blocker.Exec(pick(d, "SELECT", "UNLOCK TABLES")))(t)
		check(t, blocker.Rollback())
		for _, result := range results {
			check(t, await(t, "a call about state", result))
		}
	})
}

func TestOneConnectionServesEveryKindOfCall(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		db := d.connect()
		db.SetMaxOpenConns(1)
		client := newClient(t, d.storeOn(db), simba.WithLeaseDuration(longLease), simba.WithRenewInterval(100*time.Millisecond))
		var work sync.WaitGroup
		for _, name := range numbered("job-", 40) {
			work.Go(func() {
				if err := client.Lock(name).Do(limited(t), func(ctx context.Context, term *simba.Term) error { return term.Checkpoint(ctx, nil) }); err != nil {
					t.Error(err)
				}
			})
		}
		work.Wait()
	})
}

func openNarrow(t *testing.T, d *database, notify func(backend.Hint)) node {
	store := openURL(t, d.url())
	store.(interface{ UseOneConnection() }).UseOneConnection()
	n := node{must(store.OpenSession(limited(t), backend.OpenRequest{LeaseDuration: longLease, Notify: notify}))(t).Session, t}
	t.Cleanup(func() { _ = n.Close(context.Background()) })
	return n
}

func TestWaiterKeepsToOneConnectionUntilItsGrant(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		behind, proxy := d.withAccount().proxied()
		holder, waiter := open(t, d.store()), openNarrow(t, behind, func(backend.Hint) {})
		held := holder.win("job")
		if watcher, can := waiter.Session.(backend.Watcher); can {
			watcher.Watch(backend.WatchRequest{Names: []string{"job"}})
		}
		for range 20 {
			asked := waiter.askLater("job")
			waiter.keepAlive()
			if got := await(t, "an answer", asked); got.Outcome != backend.Held {
				t.Fatalf("got %+v", got)
			}
		}
		if dialled := proxy.Stats().Connections; dialled != 1 {
			t.Errorf("the waiter has dialled %d connections", dialled)
		}

		holder.release(held)
		waiter.winAfter(held)
		blocker := d.begin("INSERT INTO simba_lease VALUES ('stuck', '', 1)")
		stuck := waiter.askLater("stuck")
		for range 20 {
			waiter.keepAlive()
		}
		check(t, blocker.Rollback())
		await(t, "the stuck call", stuck)
	})
}

func TestWaiterHearsOfReleasesOnItsOneConnection(t *testing.T) {
	t.Parallel()
	d := postgreSQL.newDatabase(t)
	behind, proxy := d.withAccount().proxied()
	hints := make(chan backend.Hint, 1000)
	awaitHint := func(kind backend.HintKind) {
		t.Helper()
		for await(t, "a hint", hints).Kind != kind {
		}
	}
	holder, waiter := open(t, d.store()), openNarrow(t, behind, func(h backend.Hint) { hints <- h })
	waiter.Session.(backend.Watcher).Watch(backend.WatchRequest{Names: []string{"job"}})
	for dialled := 1; dialled <= 2; dialled++ {
		awaitHint(backend.HintsOn)
		awaitHint(backend.HintLease)
		for range 20 {
			renewed := inBackground(func() error {
				_, err := waiter.KeepAlive(t.Context(), backend.KeepAliveRequest{})
				return err
			})
			holder.cycle("job")
			if got := await(t, "a hint", hints); got != (backend.Hint{Kind: backend.HintLease, Name: "job"}) {
				t.Fatalf("got %+v", got)
			}
			check(t, await(t, "the keep-alive", renewed))
		}
		if open := behind.connections(); dialled == 1 && open != 1 {
			t.Errorf("the waiter has %d connections", open)
		}
		proxy.Reset()
	}
}
