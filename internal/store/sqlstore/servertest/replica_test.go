package servertest

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// replicated is two servers that one test has to itself.
type replicated struct {
	testserver.Pair
	primary, replica *testserver.Server
}

func (p *product) startReplicated(t *testing.T) replicated {
	if p == postgreSQL {
		primary := testserver.StartForTest(t, p.spec)
		standby := testserver.StartForTest(t, testserver.PostgresStandby(primary, testserver.Durable))
		return replicated{testserver.PostgresPair{Primary: primary, Standby: standby}, primary, standby}
	}
	spec := testserver.MariaDB
	if p == mySQL {
		spec = testserver.MySQL
	}
	primary := testserver.StartForTest(t, spec(testserver.Volatile, testserver.MySQLPrimaryFlag))
	replica := testserver.StartForTest(t, spec(testserver.Volatile, testserver.MySQLReplicaFlag))
	return replicated{must(testserver.PairMySQL(limited(t), primary, replica))(t), primary, replica}
}

// Servers are slow to start, so one pair goes through all that can happen to it.
func TestReplicaIsReadPastPromotedAndRestarted(t *testing.T) {
	t.Parallel()
	for _, p := range products {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			servers := p.startReplicated(t)
			readsReachThePrimary(t, p.newDatabaseAt(t, servers.primary.Addr()), servers)
			if p == postgreSQL {
				localCommitWaitsForTheStandby(t, p.newDatabaseAt(t, servers.primary.Addr()), servers)
			}
			promotionStopsGrants(t, p, servers)
			onlyAVolatileRestartWaits(t, p.newDatabaseAt(t, servers.replica.Addr()), servers.replica)
		})
	}
}

func readsReachThePrimary(t *testing.T, d *database, servers replicated) {
	check(t, applySchema(t, d.store()))
	check(t, servers.Lag(limited(t)))
	db, _ := d.routed(servers.replica.Addr())
	store := d.storeOn(db)
	n := open(t, store)
	held, states := n.win("job"), n.Session.(backend.StateStore)
	stamp := backend.Stamp{Token: held.Token, Seq: 1}
	check(t, states.WriteState(limited(t), backend.WriteStateRequest{Name: "job", Slot: "x", State: backend.State{Stamp: stamp}}))
	check(t, n.Join(limited(t), backend.MembershipRequest{Groups: []string{"g"}}))

	var stale int
	if check(t, db.QueryRow("SELECT count(*) FROM simba_lease").Scan(&stale)); stale != 0 {
		t.Fatal("the router did not send a plain SELECT to the lagging replica")
	}
	if got := must(states.ReadState(limited(t), backend.ReadStateRequest{Name: "job", Slot: "x"}))(t); got.State.Stamp != stamp {
		t.Errorf("the state is %+v", got)
	}
	if got := n.keepAlive(); len(got.Leases) != 1 || len(got.Groups) != 1 || got.Recovery.Cause != "" {
		t.Errorf("the keep-alive gave %+v", got)
	}
	open(t, store).expect("job", backend.Held, 0)
	holders := must(store.Holders(limited(t), backend.HoldersRequest{Names: []string{"job"}}))(t)
	members := must(store.Members(limited(t), backend.MembersRequest{Groups: []string{"g"}}))(t)
	listed := must(store.(backend.Lister).List(limited(t), backend.ListRequest{Slot: "x"}))(t)
	if holders.Holders["job"].Token != held.Token || len(members.Members) != 1 || len(listed.Holders) != 1 || len(listed.States) != 1 {
		t.Errorf("the readers got %+v, %+v and %+v", holders, members, listed)
	}
}

func localCommitWaitsForTheStandby(t *testing.T, d *database, servers replicated) {
	n := open(t, openURL(t, d.with("synchronous_commit", "local").url()))
	lax := open(t, openURL(t, d.with("synchronous_commit", "off").url()))
	strict := open(t, openURL(t, d.with("synchronous_commit", "remote_apply").url()))
	held := n.win("held")
	check(t, servers.CatchUp(limited(t)))
	check(t, servers.Pair.(testserver.PostgresPair).MakeSynchronous(limited(t)))
	awaitStalled := func(calls int) {
		eventually(t, "the calls wait for the standby", func() bool {
			return d.number("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'") == int64(calls)
		})
	}

	standby := d.at(servers.replica.Addr()).connect()
	must(standby.Exec("SELECT pg_wal_replay_pause()"))(t)
	applied := strict.askLater("applied")
	awaitStalled(1)
	must(standby.Exec("SELECT pg_wal_replay_resume()"))(t)
	await(t, "the grant under remote_apply", applied)

	check(t, servers.Lag(limited(t)))
	calls := []func(context.Context) error{
		func(ctx context.Context) error {
			return errorOf(n.Acquire(ctx, backend.AcquireRequest{Names: []string{"a"}}))
		},
		func(ctx context.Context) error {
			return errorOf(lax.Acquire(ctx, backend.AcquireRequest{Names: []string{"b", "c"}}))
		},
		func(ctx context.Context) error { return errorOf(n.KeepAlive(ctx, backend.KeepAliveRequest{})) },
		func(ctx context.Context) error {
			return n.Session.(backend.StateStore).WriteState(ctx, backend.WriteStateRequest{Name: "held", Slot: "x", State: backend.State{Stamp: backend.Stamp{Token: held.Token}}})
		},
	}
	var results []<-chan error
	for _, call := range calls {
		results = append(results, inBackground(func() error { return call(t.Context()) }))
	}
	awaitStalled(len(calls))
	d.exec("ALTER SYSTEM RESET synchronous_standby_names", "SELECT pg_reload_conf()")
	for _, result := range results {
		check(t, await(t, "a call that waited", result))
	}
}

func errorOf[T any](_ T, err error) error { return err }

// The survivors' sessions are on the replica too, and they acquire before any keep-alive.
func promotionStopsGrants(t *testing.T, p *product, servers replicated) {
	d, idle := p.newDatabaseAt(t, servers.primary.Addr()), p.newDatabaseAt(t, servers.primary.Addr())
	open(t, idle.store())
	check(t, servers.CatchUp(limited(t)))
	db, route := d.routed(servers.replica.Addr())
	survivor := open(t, d.storeOn(db))
	kept := survivor.win("kept")
	survivor.cycle("job")
	var (
		pooled node
		pooler *testserver.Server
	)
	if p == postgreSQL {
		pooler = testserver.StartForTest(t, testserver.PgBouncer(servers.primary, 2))
		pooled = open(t, p.newDatabaseAt(t, servers.primary.Addr()).at(pooler.Addr()).store())
		pooled.cycle("job")
	}
	check(t, servers.Lag(limited(t)))
	forgotten := open(t, d.store()).win("job")
	check(t, servers.primary.Kill())
	check(t, servers.Promote(limited(t)))

	route.failOver()
	survivor.expectWait(backend.CauseServerChanged, "job")
	if held := survivor.keepAlive().Leases; len(held) != 1 || held[0] != kept {
		t.Errorf("the survivor holds %v, want %v", held, kept)
	}
	promoted := d.at(servers.replica.Addr())
	open(t, promoted.store()).expectWait(backend.CauseServerChanged, "job")
	open(t, openURL(t, promoted.with("recovery-wait", "0").url())).winAfter(forgotten)
	if p != postgreSQL {
		return
	}
	redirectPgBouncer(t, pooler, servers)
	pooled.expectWait(backend.CauseServerChanged, "job")

	// A checkpoint on the new timeline dates the promotion for a store that nobody was using.
	idle = idle.at(servers.replica.Addr())
	idle.administratorsDB = idle.connect()
	idle.exec("CHECKPOINT", "UPDATE simba_lease SET token = 1 WHERE name = '@lease'")
	checkpointed := time.Now()
	eventually(t, "the bound has passed", func() bool { return time.Since(checkpointed) > 1200*time.Millisecond })
	if got := recoveryOf(t, idle.store()); got.Cause != backend.CauseServerChanged || got.At.Sub(checkpointed) > 1100*time.Millisecond {
		t.Errorf("the recovery is %+v, want one that is dated by the checkpoint at %v", got, checkpointed)
	}
}

func redirectPgBouncer(t *testing.T, pooler *testserver.Server, servers replicated) {
	_, from, _ := strings.Cut(servers.primary.Addr(), ":")
	_, to, _ := strings.Cut(servers.replica.Addr(), ":")
	check(t, pooler.WriteFile("pgbouncer.ini", strings.Replace(string(must(os.ReadFile(pooler.Path("pgbouncer.ini")))(t)), "port="+from, "port="+to, 1)))
	check(t, pooler.Restart(limited(t)))
}

func onlyAVolatileRestartWaits(t *testing.T, d *database, server *testserver.Server) {
	if d.product != postgreSQL {
		d.exec("SET GLOBAL innodb_flush_log_at_trx_commit = 1, GLOBAL sync_binlog = 1") // until the restart
	}
	restart := func() {
		if d.product == postgreSQL {
			check(t, server.Kill())
		} else {
			began := time.Now().Unix()
			eventually(t, "the next boot has another second", func() bool { return time.Now().Unix() > began })
		}
		check(t, server.Restart(limited(t)))
	}
	n := open(t, openURL(t, d.url()))
	before := n.cycle("job")[0]
	if d.product == postgreSQL {
		d.exec("ALTER SYSTEM SET fsync = off") // from the restart on
	}
	restart()
	eventually(t, "the server is back", func() bool { return errorOf(n.KeepAlive(limited(t), backend.KeepAliveRequest{})) == nil })
	n.release(before) // PostgreSQL need not flush a release.
	n.release(n.winAfter(before))
	if got := open(t, d.store()).keepAlive().Recovery; got.Cause != "" {
		t.Errorf("a durable restart began %+v", got)
	}
	restart()
	n.expectWait(backend.CauseServerChanged, "job")
}
