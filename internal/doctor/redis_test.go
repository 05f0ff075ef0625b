package doctor

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/internal/faultproxy"
	"github.com/simba-go/simba/internal/migrate/simba4"
	"github.com/simba-go/simba/internal/testserver"
)

const redisChecks = "reach round-trip privileges pubsub clock eviction persistence replicas 4.x records"

func startRedis(t *testing.T, settings ...string) (*testserver.Server, string, *simba4.Redis) {
	server := testserver.StartForTest(t, testserver.DurableRedis(settings...))
	url := testserver.RedisURL(server)
	return server, url, simba4.NewRedis(t, url)
}

func TestRedisSettings(t *testing.T) {
	t.Parallel()
	_, url, db := startRedis(t)
	examine(t, url).isHealthy(redisChecks)
	if left := db.Dump(); len(left) > 0 {
		t.Errorf("the trial left %q", left)
	}
	db.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "appendfsync", "everysec")
	examine(t, url).has("eviction", Fail, "drop leases").has("persistence", Warn, "everysec")
	db.Do("CONFIG", "SET", "maxmemory-policy", "volatile-ttl", "appendonly", "no")
	examine(t, url).has("eviction", Fail, "drop sessions").has("persistence", Warn, "appendonly is off")
}

func TestValkey(t *testing.T) {
	t.Parallel()
	examine(t, testserver.RedisURL(testserver.StartForTest(t, testserver.Valkey("appendonly yes", "appendfsync always")))).isHealthy(redisChecks)
}

func TestRedisAccounts(t *testing.T) {
	t.Parallel()
	server, _, _ := startRedis(t, "user blind on >pw ~* &* +@all -info", "user modest on >pw ~* &* +@all -config",
		"user reader on >pw ~* &* +@all -@write", "user stranger on >pw ~other:* +@all", "user deaf on >pw ~* resetchannels +@all")
	as := func(user string) string { return "redis://" + user + ":pw@" + server.Addr() }
	examine(t, as("blind")).has("eviction", Unknown, "NOPERM").has("persistence", Unknown, "NOPERM").has("replicas", Unknown, "NOPERM")
	examine(t, as("modest")).has("eviction", OK, "").has("persistence", Unknown, "appendfsync")
	examine(t, as("reader")).has("privileges", Fail, "open a session")
	examine(t, as("stranger")).has("reach", OK, "").has("privileges", Fail, "NOPERM")
	examine(t, as("deaf")).has("pubsub", Warn, "poll").has("privileges", OK, "")
	examine(t, as("nobody")).has("reach", Fail, "WRONGPASS")
}

func TestRedisReplicas(t *testing.T) {
	t.Parallel()
	primary, url, _ := startRedis(t)
	examine(t, url+"?wait-replicas=1&wait-timeout=10ms").has("replicas", Fail, "nobody can lead")
	_, replica, _ := startRedis(t, "replicaof "+strings.Replace(primary.Addr(), ":", " ", 1))
	await(t, url, "replicas", Warn, "online: 1; wait-replicas is 0")
	examine(t, url+"?wait-replicas=1&wait-timeout=30s").isHealthy(redisChecks)
	examine(t, replica).has("replicas", Fail, "is a replica")
}

func TestPrimaryBehindSentinelIsChecked(t *testing.T) {
	t.Parallel()
	fleet, err := testserver.StartRedisSentinel(t.Context(), testserver.RedisSentinelConfig{Settings: []string{"maxmemory-policy allkeys-lfu"}})
	testserver.Check(t, err)
	defer fleet.Close()
	examine(t, fleet.URL()).has("eviction", Fail, "allkeys-lfu").has("replicas", Warn, "wait-replicas is 0")
}

func TestEveryPrimaryOfAClusterIsChecked(t *testing.T) {
	t.Parallel()
	cluster, err := testserver.StartRedisCluster(t.Context(), testserver.RedisClusterConfig{Settings: []string{"appendonly yes", "appendfsync always"}})
	testserver.Check(t, err)
	defer cluster.Close()
	examine(t, cluster.URL()).isHealthy(redisChecks)
	for _, primary := range slices.Backward(cluster.Primaries) {
		db := simba4.NewRedis(t, testserver.RedisURL(primary))
		db.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
		examine(t, cluster.URL()).has("eviction", Fail, primary.Addr())
		db.Do("CONFIG", "SET", "maxmemory-policy", "noeviction")
	}
}

func TestLeftovers(t *testing.T) {
	t.Parallel()
	_, url, old := startRedis(t)
	old.Leave(map[string]int64{"report": 7})
	stop := old.Hold("report", "a")
	examine(t, url).has("4.x", Fail, "active")
	stop()
	examine(t, url).has("4.x", Warn, "not been carried")
	old.Do("HSET", "simba:lease:{report}", "token", 7)
	examine(t, url).has("4.x", Warn, "idle 4.x data").has("records", OK, ": 1;")
}

func TestSlowAndUnreachableStores(t *testing.T) {
	t.Parallel()
	server, _, _ := startRedis(t)
	proxy, err := faultproxy.Start(server.Addr())
	check(t, err)
	defer proxy.Close()
	url := "redis://" + proxy.Addr()
	proxy.Delay(faultproxy.Both, 15*time.Millisecond)
	examineFor(t, url, 60*time.Millisecond).has("round-trip", Fail, "").has("privileges", OK, "")
	awaitFor(t, url, 870*time.Millisecond, "round-trip", Warn, "renewed every 290ms")
	proxy.Refuse()
	if found := examine(t, url).has("reach", Fail, ""); len(found.Checks) > 1 {
		t.Errorf("checks were made without a store:\n%s", found)
	}
}

func TestRoundTripGoesByTheMedian(t *testing.T) {
	e := examination{Options: Options{Lease: 15 * time.Second, RenewInterval: 5 * time.Second}}
	for median, wanted := range map[time.Duration]Status{500 * time.Millisecond: OK, 501 * time.Millisecond: Warn, 5 * time.Second: Fail} {
		if found := e.judgeRoundTrips([]time.Duration{time.Hour, 0, median}); found.Status != wanted {
			t.Errorf("a median of %v gives %+v", median, found)
		}
	}
}
