package migrate_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/cmd/simba/internal/migrate"
	"github.com/simba-go/simba/cmd/simba/internal/migrate/simba4"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func onMySQL(t *testing.T, test func(*testing.T, site, *simba4.MySQL)) {
	t.Parallel()
	for name, server := range map[string]*testserver.Shared{"MySQL": &mySQL, "MariaDB": &mariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, db := mySQLSite(t, server)
			test(t, s, db)
		})
	}
}

func TestMemberTableIsRenamedAndRollsBack(t *testing.T) {
	onMySQL(t, func(t *testing.T, s site, db *simba4.MySQL) {
		s.Join("billing", "a")()
		before := s.Dump()
		want(t, "the collision", s.run(checkStep, plain).stops("migrate apply").Collisions[0].Place, "simba_member")
		for range 2 {
			rollback := s.run(apply, plain).succeeds().Rollback
			want(t, "groups", s.run(checkStep, plain).succeeds().Counts.Groups, 1)
			newNode(t, s.url, time.Minute)
			_, script, _ := strings.Cut(rollback[1], ": ")
			statements := strings.Split(strings.TrimSuffix(script, ";"), ";")
			for _, statement := range statements {
				db.Exec(statement)
			}
			for _, statement := range statements {
				if _, err := open(t, s.url).SQL.DB().Exec(t.Context(), statement); err == nil {
					t.Errorf("%q worked a second time", statement)
				}
			}
			isNew := func(line string) bool { return !strings.HasPrefix(line, "simba_m") }
			want(t, "4.x's tables after the rollback", slices.DeleteFunc(s.Dump(), isNew), before)
		}
	})
}

func TestMemberTableThatCannotBeRenamed(t *testing.T) {
	onMySQL(t, func(t *testing.T, s site, db *simba4.MySQL) {
		stop := s.Join("another-service", "a")
		s.unchanged(func() { s.run(apply, migrate.Options{Pattern: "mine"}).stops("every group in simba_member") })
		stop()
		db.Exec(`CREATE TABLE simba_member_4x (notes text)`)
		s.unchanged(func() { s.run(apply, plain).stops("Rename or drop simba_member_4x") })
		s.run(cleanup, plain).succeeds()
		want(t, "tables", s.Dump(), []string{"simba_member_4x"})
	})
}

func TestMutexTableWithoutTokensOrWithOddOnes(t *testing.T) {
	onMySQL(t, func(t *testing.T, s site, db *simba4.MySQL) {
		db.Exec(`ALTER TABLE simba_mutex CONVERT TO CHARACTER SET latin1`)
		db.Exec(`INSERT INTO simba_mutex (mutex, fencing_token) VALUES ('spent', 18446744073709551615), ('unused', 0), ('é', 0)`)
		done := s.run(apply, plain).stops("cannot be carried (1)")
		want(t, "carries", []migrate.Carry{done.listed["spent"].Carry, done.listed["unused"].Carry}, []migrate.Carry{migrate.Impossible, migrate.NoToken})
		db.Exec(`ALTER TABLE simba_mutex DROP COLUMN fencing_token`)
		s.run(apply, plain).succeeds()
		want(t, "deleted", s.run(cleanup, plain).succeeds().Counts.Deleted, 3)
	})
}

func TestRedisKeysThatAreNot4xsAreLeft(t *testing.T) {
	t.Parallel()
	s, db := redisSite(t)
	db.Do("HSET", "simba:{x}", "a", "b")
	db.Do("SADD", "simba:{x}:members", "a")
	db.Do("SET", "simba:{x}:cache", "a")
	db.Do("SET", "simba:x", "a")
	db.Do("SET", "other:{x}:fence", "1")
	others := s.Dump()
	s.Leave(map[string]int64{"x": 0})
	db.Do("SET", "simba:{stray}:token", "3")
	done := s.run(cleanup, plain).succeeds()
	want(t, "listed", slices.Sorted(maps.Keys(done.listed)), []string{"simba:{x}", "simba:{x}:cache", "simba:{x}:members", "stray", "x"})
	want(t, "left", s.Dump(), others)
}

func TestRedisRecordsThatAreDamagedOrUnfenced(t *testing.T) {
	t.Parallel()
	s, db := redisSite(t)
	stop := s.Hold("unfenced", "a")
	s.run(checkStep, plain).stops("active names: 1")
	stop()
	db.Do("SET", "simba:{old}:fence", "12abc")
	s.Leave(map[string]int64{"new": 5})
	db.Do("SET", "simba:lease:{new}", "text")
	s.unchanged(func() { s.run(apply, plain).stops("cannot be carried (2)") })
}

func TestOneServerOfAClusterIsRefused(t *testing.T) {
	t.Parallel()
	clusterSite(t)
	store := open(t, testserver.RedisURL(cluster.fleet.Primaries[0]))
	m, err := migrate.New(store, store, migrate.Options{StepTimeout: time.Minute})
	check(t, err)
	if _, err := m.Check(t.Context()); !errors.As(err, new(*migrate.StoreError)) || !strings.Contains(err.Error(), "redis+cluster://") {
		t.Errorf("the error is %v", err)
	}
}

func TestZooKeeperSubtreesCollide(t *testing.T) {
	t.Parallel()
	s, _ := zooKeeperSite(t)
	for _, name := range []string{"leases", "groups", "sessions", "guards", "state"} {
		stop := s.Hold(name, "a")
		found := s.run(checkStep, migrate.Options{Pattern: "other"}).stops("another root")
		want(t, "collisions", len(found.Collisions), 1)
		found = s.runInto(s.url+"5", checkStep, plain).stops("active names: 1")
		want(t, "collisions under another root", len(found.Collisions), 0)
		stop()
	}
	s.run(checkStep, plain).succeeds()
}

func TestZooKeeperNodesThatAreNot4xsAreLeft(t *testing.T) {
	t.Parallel()
	s, tree := zooKeeperSite(t)
	tree.Create("/simba/config", "a=b", zk.FlagPersistent)
	tree.Create("/simba/app/child", "", zk.FlagPersistent)
	tree.Create("/simba/presence", "", zk.FlagEphemeral)
	tree.Create("/simba/next", "", zk.FlagPersistent)
	newNode(t, s.url+"/v5", time.Minute).take("latch-0000000001")
	s.unchanged(func() { want(t, "listed", len(s.runInto(s.url+"/next", cleanup, plain).succeeds().listed), 3) })

	s.Hold("eu/report", "a")
	want(t, "a name with a slash", s.run(checkStep, plain).stops("active names: 1").listed["eu/report"].InvalidName, true)
}

func TestZooKeeperRootOfAnotherNameLooksBesideIt(t *testing.T) {
	t.Parallel()
	s, _ := zooKeeperSite(t)
	s.Hold("report", "a")
	s.url = "zookeeper://?root=/v5&connect-string=" + strings.TrimSuffix(strings.TrimPrefix(s.url, "zookeeper://"), "/simba")
	s.run(checkStep, plain).stops("active names: 1")
}

func TestTokensMoveToAnotherStore(t *testing.T) {
	t.Parallel()
	// ZooKeeper's tokens are its transaction ids, and this epoch puts them above the clock.
	ensemble, err := testserver.StartZooKeeperEnsemble(t.Context(), testserver.ZooKeeperOptions{Epoch: int(high >> 32)})
	testserver.Check(t, err)
	t.Cleanup(func() { _ = ensemble.Close() })
	targets := map[string]func(*testing.T) string{
		"SQLite": func(t *testing.T) string { return "sqlite:" + filepath.Join(t.TempDir(), "simba.db") },
		"Redis":  func(t *testing.T) string { s, _ := redisSite(t); return s.url },
		"MySQL":  func(t *testing.T) string { s, _ := mySQLSite(t, &mySQL); return s.url },
		"PostgreSQL": func(t *testing.T) string {
			return testserver.PostgresURL(testserver.StartForTest(t, testserver.Postgres(testserver.Volatile)).Addr(), "postgres")
		},
	}
	for name, newTarget := range targets {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := newTarget(t)
			fromSQL, _ := mySQLSite(t, &mariaDB)
			fromRedis, _ := redisSite(t)
			tree := simba4.NewZooKeeper(t, ensemble.Servers[0].Addr(), "old"+newPlace())
			fromZooKeeper := site{tree, t, tree.URL}
			for name, s := range map[string]site{"sql": fromSQL, "redis": fromRedis, "zookeeper": fromZooKeeper} {
				s.Leave(map[string]int64{name: high, name + "-orphan": high, name + "-held": high})
				s.runInto(target, cleanup, plain).stops("have not been carried")
				s.runInto(target, apply, migrate.Options{Pattern: name}).succeeds()
				n := newNode(t, target, time.Minute)
				heldWith := n.take(name + "-held")[name+"-held"]
				takeAndDie(t, target, name+"-orphan")
				var done outcome
				s.unchanged(func() { done = s.runInto(target, apply, plain).stops("Stop the 5.x nodes") })
				want(t, "tokens from "+name, n.take(name, name+"-orphan", name+"-held"),
					map[string]int64{name: done.listed[name].Token + 1, name + "-orphan": done.listed[name+"-orphan"].Token + 1, name + "-held": heldWith})
				want(t, "deleted", s.runInto(target, cleanup, migrate.Options{Pattern: name}).succeeds().Counts.Deleted, 1)
			}
		})
	}
}

func TestTokensIntoZooKeeper(t *testing.T) {
	t.Parallel()
	target, _ := zooKeeperSite(t)
	sameEnsemble, _ := zooKeeperSite(t)
	sameEnsemble.Leave(map[string]int64{"report": 1})
	want(t, "on the same ensemble", sameEnsemble.runInto(target.url, apply, plain).succeeds().listed["report"].Carry, migrate.Carried)

	fromRedis, _ := redisSite(t)
	other := simba4.NewZooKeeper(t, testserver.StartForTest(t, zooKeeper.Spec).Addr(), strings.Split(target.url, "/")[3])
	for _, s := range []site{fromRedis, {other, t, other.URL}} {
		s.Leave(map[string]int64{"report": 1})
		want(t, "why", s.runInto(target.url, apply, plain).stops("cannot be carried").listed["report"].Note,
			"tokens cannot be carried into ZooKeeper from elsewhere")
		s.runInto(target.url, cleanup, plain).stops("--abandon-tokens")
		want(t, "deleted", s.runInto(target.url, cleanup, abandon).succeeds().Counts.Deleted, 1)
	}
}

func TestZooKeeperMutexesThatLeaveNoTrace(t *testing.T) {
	t.Parallel()
	s, tree := zooKeeperSite(t)
	target := "sqlite:" + filepath.Join(t.TempDir(), "simba.db")
	remove := tree.Create("/simba/report", "", zk.FlagPersistent)
	s.Hold("report", "a")()
	last := s.run(checkStep, plain).listed["report"].Token
	remove()
	tree.Create("/simba/leases", "", zk.FlagPersistent)

	done := s.runInto(target, apply, plain).succeeds()
	want(t, "the advice", strings.Contains(done.Next[0], "No 4.x data was found"), true)
	subtree := done.listed["/"+strings.SplitN(s.url, "/", 4)[3]+"/leases"]
	want(t, "the warning of a mutex named like a subtree", strings.Contains(subtree.Note, "are not carried"), true)

	tree.Create("/simba/report", "", zk.FlagPersistent) // as the note advises
	s.runInto(target, apply, plain).succeeds()
	if next := newNode(t, target, time.Minute).take("report")["report"]; last == 0 || next <= last {
		t.Errorf("token %d came after %d", next, last)
	}
}

func TestRedisAccountThatTheManualGives(t *testing.T) {
	t.Parallel()
	s, db := redisSite(t)
	s.Leave(map[string]int64{"report": 7})
	s.Join("billing", "a")()
	manual, err := os.ReadFile("../../../../docs/redis.md")
	check(t, err)
	_, rules, _ := strings.Cut(string(manual), ">PASSWORD")
	rules, _, _ = strings.Cut(rules, "```")
	command := []any{"ACL", "SETUSER", "mover", "on", ">pw", "+get", "+type", "+zcount"}
	for rule := range strings.FieldsSeq(rules) {
		command = append(command, rule)
	}
	db.Do(command...)
	s.url = strings.Replace(s.url, "//", "//mover:pw@", 1)
	s.run(apply, plain).succeeds()
	want(t, "deleted", s.run(cleanup, plain).succeeds().Counts.Deleted, 2)
}
