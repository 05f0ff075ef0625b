package migrate_test

import (
	"context"
	"flag"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/simba-go/simba/backend"
	_ "github.com/simba-go/simba/backend/mysql"
	_ "github.com/simba-go/simba/backend/postgres"
	_ "github.com/simba-go/simba/backend/redis/goredis"
	_ "github.com/simba-go/simba/backend/sqlite"
	_ "github.com/simba-go/simba/backend/zookeeper"
	"github.com/simba-go/simba/cmd/simba/internal/migrate"
	"github.com/simba-go/simba/cmd/simba/internal/migrate/simba4"
	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
	"github.com/simba-go/simba/internal/testing/testserver"
)

const (
	high = simba4.High
	// noWait spares a test the wait of a Redis that has just started or been flushed.
	noWait = "?recovery-wait=0"
)

var (
	mySQL     = testserver.Shared{Spec: testserver.MySQL(testserver.Volatile)}
	mariaDB   = testserver.Shared{Spec: testserver.MariaDB(testserver.Volatile)}
	redis     = testserver.Shared{Spec: testserver.Redis("databases 256")}
	zooKeeper = testserver.Shared{Spec: testserver.ZooKeeper(testserver.ZooKeeperOptions{})}

	cluster struct {
		// turn is held by the test that uses it, since a Cluster has one database.
		turn  sync.Mutex
		fleet *testserver.RedisCluster
	}
	places atomic.Int64
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // Most of the time goes on waiting for servers to start.
	m.Run()
	var closing sync.WaitGroup
	for _, server := range []*testserver.Shared{&mySQL, &mariaDB, &redis, &zooKeeper} {
		closing.Go(func() { _ = server.Close() })
	}
	if cluster.fleet != nil {
		_ = cluster.fleet.Close()
	}
	closing.Wait()
}

// site is an empty part of a store that 4.x uses.
type site struct {
	simba4.Store
	t   *testing.T
	url string
}

func newPlace() string { return strconv.FormatInt(places.Add(1), 10) }

func mySQLSite(t *testing.T, server *testserver.Shared) (site, *simba4.MySQL) {
	old := simba4.NewMySQL(t, server.Get(t).Addr(), "old"+newPlace())
	return site{old, t, old.URL}, old
}

func redisSite(t *testing.T) (site, *simba4.Redis) {
	url := testserver.RedisURL(redis.Get(t)) + "/" + strconv.FormatInt(places.Add(1)%256, 10)
	old := simba4.NewRedis(t, url)
	old.Do("FLUSHDB")
	return site{old, t, url + noWait}, old
}

func zooKeeperSite(t *testing.T) (site, *simba4.ZooKeeper) {
	old := simba4.NewZooKeeper(t, zooKeeper.Get(t).Addr(), "old"+newPlace())
	return site{old, t, old.URL}, old
}

func clusterSite(t *testing.T) site {
	cluster.turn.Lock()
	t.Cleanup(cluster.turn.Unlock)
	var err error
	if cluster.fleet == nil {
		cluster.fleet, err = testserver.StartRedisCluster(context.Background(), testserver.RedisClusterConfig{})
		testserver.Check(t, err)
	}
	for _, primary := range cluster.fleet.Primaries {
		_, err = testserver.RedisDo(t.Context(), primary, "FLUSHALL")
		check(t, err)
	}
	return site{simba4.NewRedis(t, cluster.fleet.URL()), t, cluster.fleet.URL() + noWait}
}

// onCounters runs a test on the stores that keep the last token of each name.
func onCounters(t *testing.T, test func(*testing.T, site)) {
	t.Parallel()
	for name, server := range map[string]*testserver.Shared{"MySQL": &mySQL, "MariaDB": &mariaDB} {
		t.Run(name, func(t *testing.T) { t.Parallel(); s, _ := mySQLSite(t, server); test(t, s) })
	}
	t.Run("Redis", func(t *testing.T) { t.Parallel(); s, _ := redisSite(t); test(t, s) })
	t.Run("Cluster", func(t *testing.T) { t.Parallel(); test(t, clusterSite(t)) })
}

func onAll(t *testing.T, test func(*testing.T, site)) {
	onCounters(t, test)
	t.Run("ZooKeeper", func(t *testing.T) { t.Parallel(); s, _ := zooKeeperSite(t); test(t, s) })
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want[T any](t testing.TB, what string, got, wanted T) {
	t.Helper()
	if diff := cmp.Diff(wanted, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

func open(t testing.TB, url string) *storeconn.Store {
	store, err := storeconn.Open(url)
	check(t, err)
	t.Cleanup(store.Close)
	return store
}

type command func(*migrate.Migration, context.Context) (migrate.Summary, error)

var (
	checkStep command = (*migrate.Migration).Check
	apply     command = (*migrate.Migration).Apply
	cleanup   command = (*migrate.Migration).Cleanup
)

// outcome is a run's summary, and what it listed by name.
type outcome struct {
	migrate.Summary
	t      *testing.T
	listed map[string]migrate.Record
}

func (s site) run(step command, opts migrate.Options) outcome { return s.runInto(s.url, step, opts) }

func (s site) runInto(url string, step command, opts migrate.Options) outcome {
	s.t.Helper()
	from := open(s.t, s.url)
	to := from
	if url != s.url {
		to = open(s.t, url)
	}
	o := outcome{t: s.t, listed: map[string]migrate.Record{}}
	opts.StepTimeout = time.Minute
	opts.List = func(records []*migrate.Record) error {
		for _, r := range records {
			if _, twice := o.listed[r.Name]; twice {
				s.t.Errorf("%q was listed twice", r.Name)
			}
			o.listed[r.Name] = *r
		}
		return nil
	}
	m, err := migrate.New(from, to, opts)
	check(s.t, err)
	o.Summary, err = step(m, s.t.Context())
	check(s.t, err)
	return o
}

func (o outcome) succeeds() outcome {
	o.t.Helper()
	if !o.OK {
		o.t.Fatalf("the run is not OK: %+v", o.Summary)
	}
	return o
}

func (o outcome) stops(advice string) outcome {
	o.t.Helper()
	if o.OK || !strings.Contains(strings.Join(o.Next, " "), advice) {
		o.t.Fatalf("the run should stop and advise %q: %+v", advice, o.Summary)
	}
	return o
}

// unchanged checks that runs write nothing.
func (s site) unchanged(runs func()) {
	s.t.Helper()
	before := s.Dump()
	runs()
	want(s.t, "the store", s.Dump(), before)
}

func (s site) has(text string) bool {
	return slices.ContainsFunc(s.Dump(), func(line string) bool { return strings.Contains(line, text) })
}

// node is a 5.x session.
type node struct {
	backend.Session
	t *testing.T
}

func newNode(t *testing.T, url string, lease time.Duration) node {
	res, err := open(t, url).Backend.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: lease})
	check(t, err)
	t.Cleanup(func() { _ = res.Session.Close(context.Background()) })
	return node{res.Session, t}
}

// take returns the tokens that the names get.
func (n node) take(names ...string) map[string]int64 {
	n.t.Helper()
	res, err := n.Acquire(n.t.Context(), backend.AcquireRequest{Names: names})
	check(n.t, err)
	tokens := map[string]int64{}
	for i, answer := range res.Answers {
		tokens[names[i]] = answer.Token
	}
	return tokens
}

func (n node) holds() []backend.Lease {
	n.t.Helper()
	res, err := n.KeepAlive(n.t.Context(), backend.KeepAliveRequest{})
	check(n.t, err)
	return res.Leases
}
