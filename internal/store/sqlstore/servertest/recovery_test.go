package servertest

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/backendtest"
	"github.com/simba-go/simba/internal/testing/testserver"
)

var coreTables = []string{"simba_session", "simba_lease", "simba_member"}

func (d *database) forgetful() backendtest.Forgetful {
	return backendtest.Forgetful{
		Connect: d.store,
		Forget: func() {
			for _, table := range coreTables {
				d.exec("DELETE FROM " + table)
			}
		},
	}
}

// The accounts have exactly the grants of the manual.
func TestRecoveryConformance(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		backendtest.RunRecovery(t, func(t *testing.T) backendtest.Forgetful {
			d, tables := d.product.newDatabase(t), coreTables
			check(t, applySchema(t, d.store()))
			if strings.Contains(t.Name(), "Loss") {
				d.exec("DROP TABLE simba_state")
			} else {
				tables = append(tables, "simba_state", "simba_ticket")
			}
			return d.unprivileged(tables...).forgetful()
		}, backendtest.WithClockTokens())
	})
}

func TestRecoveryConformanceThroughPgBouncer(t *testing.T) {
	t.Parallel()
	pooler := throughPgBouncer(t).addr
	backendtest.RunRecovery(t, func(t *testing.T) backendtest.Forgetful {
		return postgreSQL.newDatabase(t).at(pooler).forgetful()
	}, backendtest.WithClockTokens())
}

// The conformance suite skips its checks of what a store does not offer.
func TestStoresOfferAllOfTheContract(t *testing.T) {
	onEachPool(t, func(t *testing.T, _ *database, store backend.Backend) {
		res := must(store.OpenSession(limited(t), backend.OpenRequest{LeaseDuration: longLease}))(t)
		_, breaks := store.(backend.Breaker)
		_, lists := store.(backend.Lister)
		if _, keepsState := res.Session.(backend.StateStore); !res.Recovers || !breaks || !lists || !keepsState {
			t.Errorf("Recovers is %v, Breaker %v, Lister %v and StateStore %v", res.Recovers, breaks, lists, keepsState)
		}
		if res.Recovery != (backend.Recovery{}) {
			t.Errorf("the first use began %+v", res.Recovery)
		}
	})
}

func recoveryOf(t *testing.T, store backend.Backend) backend.Recovery {
	t.Helper()
	return must(store.(backend.Lister).List(limited(t), backend.ListRequest{}))(t).Recovery
}

// expectWait asks until the store answers, since a connection may have broken meanwhile.
func (n node) expectWait(cause backend.RecoveryCause, names ...string) backend.Recovery {
	n.t.Helper()
	var refusal *backend.RecoveringError
	eventually(n.t, "the store answers", func() bool {
		res, err := n.Acquire(limited(n.t), backend.AcquireRequest{Names: names})
		if err == nil || errors.Is(err, backend.ErrSessionExpired) {
			n.t.Fatalf("acquiring %v gave %+v and %v, want a wait", names, res, err)
		}
		return errors.As(err, &refusal)
	})
	if got := refusal.Recovery; got.Cause != cause || got.Remaining < longLease-patience {
		n.t.Errorf("the recovery is %+v, want a lease's wait for %s", got, cause)
	}
	return refusal.Recovery
}

// The wait begins while the statement that would grant is on its way.
func TestEveryWayToAGrantTestsTheMarker(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		take := pick(d, "rtrim", "(name, session_id, token) IN")
		type way struct {
			text  string
			names []string
		}
		ways := []way{{"fresh", []string{"fresh"}}, {"released", []string{"released"}}, {"fresh", []string{"fresh", "released"}}, {take, []string{"orphan"}}}
		if d.product == mySQL {
			ways = append(ways, way{"INSERT IGNORE", []string{"fresh"}})
		}
		check(t, applySchema(t, d.store()))
		d.exec("INSERT INTO simba_lease VALUES ('released', '', 1), ('orphan', 'gone', 1)")
		for _, way := range ways {
			d.exec("DELETE FROM simba_lease WHERE NOT " + usersRows)
			slow, proxy := d.proxied()
			n, reporter := open(t, openURL(t, slow.url())), open(t, d.store())
			step := proxy.HoldNextRequest(way.text)
			refusal := inBackground(func() error {
				_, err := n.Acquire(t.Context(), backend.AcquireRequest{Names: way.names})
				return err
			})
			await(t, "the statement", step.Caught())
			must(reporter.KeepAlive(limited(t), backend.KeepAliveRequest{Loss: &backend.Loss{}}))(t)
			step.Deliver()
			if err := await(t, "the answer", refusal); !errors.As(err, new(*backend.RecoveringError)) {
				t.Errorf("%v gave %v, want a wait", way, err)
			}
			if granted := d.number("SELECT count(*) FROM simba_lease WHERE token <> 1 AND " + usersRows); granted != 0 {
				t.Fatalf("%v granted %d names", way, granted)
			}
		}
	})
}

// save dumps the store. MySQL comes without a tool for that, so there it copies simba_lease.
func (d *database) save() (restore func()) {
	if d.product == postgreSQL {
		server := d.product.shared.Get(d.t)
		check(d.t, testserver.DumpPostgres(limited(d.t), server, d.name))
		return func() { check(d.t, testserver.RestorePostgres(limited(d.t), server, d.name)) }
	}
	d.exec("CREATE TABLE saved AS SELECT * FROM simba_lease")
	savedAt := d.number("SELECT UNIX_TIMESTAMP()")
	return func() {
		eventually(d.t, "create_time can differ", func() bool { return d.number("SELECT UNIX_TIMESTAMP()") > savedAt+1 })
		d.exec("CREATE TABLE restored LIKE simba_lease", "INSERT INTO restored SELECT * FROM saved", "DROP TABLE simba_lease", "RENAME TABLE restored TO simba_lease")
	}
}

func TestRestoredDumpStopsGrants(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		survivor := open(t, openURL(t, d.url()))
		kept := survivor.win("kept")
		survivor.cycle("job")
		restore := d.save()
		forgotten := open(t, d.store()).win("job")
		restore()
		if got := recoveryOf(t, d.store()); got.Cause != backend.CauseServerChanged || got.Remaining <= 0 {
			t.Errorf("before any session has looked, List gives %+v", got)
		}
		survivor.expectWait(backend.CauseServerChanged, "job")
		open(t, d.store()).expectWait(backend.CauseServerChanged, "job")
		if held := survivor.keepAlive().Leases; len(held) != 1 || held[0] != kept {
			t.Errorf("the survivor holds %v, want %v", held, kept)
		}
		open(t, openURL(t, d.with("recovery-wait", "0").url())).winAfter(forgotten)
	})
}

func TestClientsThatSeeTheServerDifferentlyAgree(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		check(t, applySchema(t, d.store()))
		account := d.unprivileged(coreTables...)
		ways := []*database{account, d.zoned(-11), d.zoned(9), account.zoned(3)}
		if d.product == postgreSQL {
			d.exec("REVOKE EXECUTE ON FUNCTION pg_control_system, pg_current_wal_lsn FROM PUBLIC")
			ways = append(ways, d.at(testserver.StartForTest(t, testserver.PgBouncer(postgreSQL.shared.Get(t), 2)).Addr()))
		}
		var nodes []node
		for _, way := range ways {
			nodes = append(nodes, open(t, way.store()))
		}
		const written = "SELECT token FROM simba_lease WHERE name = '@written'"
		settled := d.number(written)
		for i, n := range nodes {
			n.cycle("job")
			if got, newcomer := n.keepAlive().Recovery, open(t, ways[i].store()).keepAlive().Recovery; got.Cause != "" || newcomer.Cause != "" {
				t.Errorf("client %d found %+v and %+v", i, got, newcomer)
			}
		}
		if d.number(written) != settled {
			t.Error("the marker keeps being rewritten")
		}
		if parts := d.number("SELECT count(*) FROM simba_lease WHERE name IN ('@host', '@table', '@boot') AND token > 0"); parts != 3 {
			t.Errorf("the marker has %d of the three parts of a volatile server's identity", parts)
		}
	})
}

func TestLockedMarkerHoldsUpNoKeepAlive(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		n := open(t, d.store())
		for _, row := range []string{"@written", "@lease-until"} {
			d.exec("UPDATE simba_lease SET token = 1 WHERE name = '@lease-until'")
			tx := d.begin("SELECT 1 FROM simba_lease WHERE name = '" + row + "' FOR UPDATE")
			began := time.Now()
			if n.keepAlive(); time.Since(began) > patience/2 {
				t.Errorf("with %s locked, a keep-alive took %v", row, time.Since(began))
			}
			check(t, tx.Rollback())
			eventually(t, "the marker is renewed", func() bool {
				n.keepAlive()
				return d.number("SELECT token FROM simba_lease WHERE name = '@lease-until'") > 1
			})
		}
	})
}

func TestReaderNeedsOnlySelectAndSeesNoOwnRecord(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		n := open(t, d.store())
		n.win("job")
		if _, err := n.Acquire(limited(t), backend.AcquireRequest{Names: []string{"@written"}}); err == nil {
			t.Error("a row of the marker was granted")
		}
		reader := d.unprivileged()
		for _, table := range append(coreTables, "simba_state") {
			d.exec("GRANT SELECT ON " + table + " TO " + reader.user)
		}
		d.exec("UPDATE simba_lease SET session_id = '" + n.ID() + "'")
		store := pick(d, reader.with("options", "-cdefault_transaction_read_only=on"), reader).store()
		if listed := must(store.(backend.Lister).List(limited(t), backend.ListRequest{Slot: "x"}))(t); len(listed.Holders) != 1 || len(listed.Damaged) != 0 {
			t.Errorf("the listing is %+v", listed)
		}
	})
}

func TestEmptyUnloggedTableMayHaveBeenLost(t *testing.T) {
	t.Parallel()
	d := postgreSQL.newDatabase(t)
	check(t, applySchema(t, d.store()))
	d.exec("ALTER TABLE simba_lease SET UNLOGGED")
	res := must(d.store().OpenSession(limited(t), backend.OpenRequest{LeaseDuration: time.Hour}))(t)
	if got := res.Recovery; got.Cause != backend.CauseEmptyStart || got.Remaining <= 0 || got.Remaining >= time.Hour {
		t.Errorf("the recovery is %+v, want what is left of a lease since the server started", got)
	}
}
