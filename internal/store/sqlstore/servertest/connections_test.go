package servertest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/postgres"
	"github.com/simba-go/simba/internal/testing/faultproxy"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func TestConnectionErrorsSayWhatIsWrong(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		wrongPassword, wrongDatabase := *d, *d
		wrongPassword.password, wrongDatabase.name = "not-the-secret", "absent"
		wrongHost, closed := d.proxied()
		check(t, closed.Close())
		for want, wrong := range map[string]*database{
			"password is wrong": &wrongPassword, "database does not exist": &wrongDatabase, "no server answers at that host": wrongHost,
		} {
			err := openError(t, openURL(t, wrong.url()))
			if expectError(t, err, want); strings.Contains(fmt.Sprint(err), wrong.password) {
				t.Errorf("%v shows the password", err)
			}
		}
	})
}

func TestSpringURLWorks(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		url := fmt.Sprintf(pick(d,
			"jdbc:postgresql://%s/%s?user=%s&password=%s&currentSchema=public&ApplicationName=shop&reWriteBatchedInserts=true&ssl=false",
			"jdbc:mysql://%s/%s?user=%s&password=%s&serverTimezone=Asia/Shanghai&useUnicode=true&characterEncoding=utf8&connectTimeout=60000"),
			d.addr, d.name, d.user, d.password)
		open(t, openURL(t, url)).win("job")
	})
}

func TestQueryTimeoutEndsASilentCall(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		silent, proxy := d.with("query-timeout", "50ms").proxied()
		proxy.Hold(faultproxy.Both)
		ctx := limited(t)
		_, err := openURL(t, silent.url()).Holders(ctx, backend.HoldersRequest{Names: []string{"job"}})
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			t.Errorf("got %v, want the query's own timeout", err)
		}
	})
}

// roundTrips is the least of a few counts. A connection's first use costs more, and so
// does an acquire on MySQL that must read the marker first.
func roundTrips(proxy *faultproxy.Proxy, n node, call func()) int {
	least := math.MaxInt
	for range 6 {
		n.keepAlive()
		before := proxy.Stats().RoundTrips
		call()
		least = min(least, proxy.Stats().RoundTrips-before)
	}
	return least
}

func TestRoundTripsDoNotGrowWithTheBatch(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		counted, proxy := d.proxied()
		n := open(t, counted.store())
		for size, want := range map[int]int{1: 2, 500: map[*product]int{postgreSQL: 2, mariaDB: 2, mySQL: 3}[d.product]} {
			names := numbered(fmt.Sprint("cycle-", size, "-"), size)
			if got := roundTrips(proxy, n, func() { n.cycle(names...) }); got != want {
				t.Errorf("acquiring and releasing %d names takes %d round trips, want %d", size, got, want)
			}
		}
		got := roundTrips(proxy, n, func() { n.cycle(fmt.Sprint("new-", serial.Add(1))) })
		if want := map[*product]int{postgreSQL: 2, mariaDB: 2, mySQL: 4}[d.product]; got != want {
			t.Errorf("acquiring and releasing a new name takes %d round trips, want %d", got, want)
		}
		for _, size := range []int{1, 10000} {
			n.ask(numbered("held-", size)...)
			got := roundTrips(proxy, n, func() {
				if listed := len(n.keepAlive().Leases); listed != size {
					t.Fatalf("the keep-alive lists %d leases of %d", listed, size)
				}
			})
			if got != 2 {
				t.Errorf("a keep-alive of %d leases takes %d round trips, want 2", size, got)
			}
		}
	})
}

func TestBlockedCallsLeaveAConnectionForKeepAlives(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		db := d.connect()
		db.SetMaxOpenConns(2)
		n := open(t, d.storeOn(db))
		blocker := d.begin("INSERT INTO simba_lease VALUES ('a', '', 1), ('b', '', 1)")
		a, b := n.askLater("a"), n.askLater("b")
		eventually(t, "a call is under way", func() bool { return db.Stats().InUse > 0 })
		for range 20 {
			n.keepAlive()
		}
		check(t, blocker.Rollback())
		await(t, "a", a)
		await(t, "b", b)
	})
}

func TestAutocommitIsLeftAsItWas(t *testing.T) {
	t.Parallel()
	for _, p := range []*product{mySQL, mariaDB} {
		d := p.newDatabase(t)
		db := d.connect()
		db.SetMaxOpenConns(1)
		n := open(t, d.storeOn(db))
		must(db.Exec("SET autocommit = 0"))(t)
		eventually(t, "the grant", func() bool { return n.ask("job")[0].Outcome == backend.Granted })
		var on bool
		check(t, db.QueryRow("SELECT @@autocommit").Scan(&on))
		if committed := d.number("SELECT count(*) FROM simba_lease WHERE " + usersRows); on || committed != 1 {
			t.Errorf("%s: autocommit is %v, and %d grants are committed", p.name, on, committed)
		}
	}
}

func TestListenerReconnectsAndTakesNothingFromThePool(t *testing.T) {
	t.Parallel()
	d := postgreSQL.newDatabase(t)
	db := d.connect()
	db.SetMaxOpenConns(1)
	for name, store := range map[string]backend.Backend{"sql": postgres.New(db), "pgx": postgres.NewPool(pgxPool(t, d.url()+"&pool_max_conns=1"))} {
		hints := make(chan backend.Hint, 100)
		expect := func(kinds ...backend.HintKind) {
			t.Helper()
			for _, kind := range kinds {
				if got := await(t, "a hint", hints); got.Kind != kind {
					t.Fatalf("%s: got %+v, want kind %d", name, got, kind)
				}
			}
		}
		req := backend.OpenRequest{LeaseDuration: 3 * time.Hour, Notify: func(h backend.Hint) { hints <- h }}
		waiter, holder := must(store.OpenSession(t.Context(), req))(t).Session, open(t, store)
		waiter.(backend.Watcher).Watch(backend.WatchRequest{Names: []string{name}})
		expect(backend.HintsOn, backend.HintLease)
		const listeners = " FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%'"
		d.exec("SELECT pg_terminate_backend(pid)" + listeners)
		expect(backend.HintsOff, backend.HintsOn, backend.HintLease)
		holder.cycle(name)
		expect(backend.HintLease)
		check(t, waiter.Close(t.Context()))
		eventually(t, "the listener is gone", func() bool { return d.number("SELECT count(*)"+listeners) == 0 })
	}
}

func TestURLWithSeveralHostsFindsTheOneThatWrites(t *testing.T) {
	t.Parallel()
	d := postgreSQL.newDatabase(t)
	replica := testserver.StartForTest(t, testserver.Postgres(testserver.Volatile, "default_transaction_read_only=on"))
	down, refusing := d.proxied()
	refusing.Refuse()
	old, oldProxy := d.proxied()
	// The read-only server has only this database, so a schema keeps the test apart.
	all := *d.with("search_path", d.name)
	all.name = "postgres"
	must(all.connect().Exec("CREATE SCHEMA " + d.name))(t)
	all.addr = strings.Join([]string{down.addr, replica.Addr(), old.addr, d.addr}, ",")
	n := open(t, openURL(t, all.url()))
	n.win("job")
	if oldProxy.Stats().Connections == 0 {
		t.Error("the first server that writes was passed over")
	}
	oldProxy.Refuse()
	oldProxy.Reset()
	eventually(t, "a keep-alive reaches the last host", func() bool {
		res, err := n.KeepAlive(limited(t), backend.KeepAliveRequest{})
		return err == nil && len(res.Leases) == 1
	})
}

func TestUsersConnectionKeepsItsSettings(t *testing.T) {
	t.Parallel()
	d := postgreSQL.newDatabase(t)
	db := d.connect()
	db.SetMaxOpenConns(1)
	open(t, postgres.New(db)).cycle("job")
	var changed sql.NullString
	check(t, db.QueryRow("SELECT string_agg(name, ', ') FROM pg_settings WHERE source = 'session' AND setting <> reset_val").Scan(&changed))
	if changed.Valid {
		t.Errorf("these have changed: %s", changed.String)
	}
}
