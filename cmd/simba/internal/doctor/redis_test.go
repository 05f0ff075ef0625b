package doctor

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/layout"
	"github.com/simba-go/simba/internal/testing/faultproxy"
	"github.com/simba-go/simba/internal/testing/testserver"
)

const redisChecks = "reach round-trip privileges pubsub clock eviction persistence replicas recovery stamps records"

func startRedis(t *testing.T, settings ...string) (*testserver.Server, string) {
	server := testserver.StartForTest(t, testserver.DurableRedis(settings...))
	return server, testserver.RedisURL(server)
}

func tell(t *testing.T, server *testserver.Server, command ...any) any {
	t.Helper()
	answer, err := testserver.RedisDo(t.Context(), server, command...)
	check(t, err)
	return answer
}

func TestRedisSettings(t *testing.T) {
	t.Parallel()
	server, url := startRedis(t)
	examine(t, url).isHealthy(redisChecks)
	if left := tell(t, server, "KEYS", "*"); !slices.Equal(left.([]any), []any{layout.RedisMarker}) {
		t.Errorf("the trial left %q", left)
	}
	tell(t, server, "CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "no-appendfsync-on-rewrite", "yes")
	examine(t, url).has("eviction", Warn, "as soon as").has("persistence", Warn, "on-rewrite")
	tell(t, server, "CONFIG", "SET", "maxmemory", "1gb", "appendfsync", "everysec")
	examine(t, url).has("eviction", Fail, "drop leases").has("persistence", Warn, "everysec")
	examine(t, url+"?allow-eviction=true").has("eviction", Warn, "drop leases").has("privileges", OK, "")
	tell(t, server, "CONFIG", "SET", "maxmemory-policy", "volatile-ttl", "appendonly", "no")
	examine(t, url).has("eviction", Fail, "drop sessions").has("persistence", Warn, "appendonly is off")
}

func TestRedisRecordsAreCounted(t *testing.T) {
	t.Parallel()
	server, url := startRedis(t)
	tell(t, server, "HSET", layout.RedisLeaseKey("report"), "token", 7)
	examine(t, url).has("records", OK, ": 1")
}

func TestValkey(t *testing.T) {
	t.Parallel()
	examine(t, testserver.RedisURL(testserver.StartForTest(t, testserver.Valkey("appendonly yes", "appendfsync always")))).isHealthy(redisChecks)
}

func TestRedisAccounts(t *testing.T) {
	t.Parallel()
	server, _ := startRedis(t, "user blind on >pw ~* &* +@all -info", "user modest on >pw ~* &* +@all -config",
		"user reader on >pw ~* &* +@all -@write", "user stranger on >pw ~other:* +@all", "user deaf on >pw ~* resetchannels +@all")
	as := func(user string) string { return "redis://" + user + ":pw@" + server.Addr() }
	examine(t, as("blind")).has("eviction", Unknown, "NOPERM").has("persistence", Unknown, "NOPERM").has("replicas", Unknown, "NOPERM")
	examine(t, as("modest")).has("eviction", OK, "").has("persistence", Unknown, "appendfsync")
	examine(t, as("reader")).has("privileges", Fail, "open a session")
	examine(t, as("stranger")).has("reach", OK, "").has("privileges", Fail, "NOPERM")
	examine(t, as("deaf")).has("pubsub", Warn, "poll").has("privileges", OK, "")
	examine(t, as("nobody")).has("reach", Fail, "WRONGPASS")
}

func TestTheWaitOfANewRedisIsReportedAndDoesNotHoldUpTheTrial(t *testing.T) {
	t.Parallel()
	url := testserver.RedisURL(testserver.StartForTest(t, testserver.Redis())) + "?recovery-wait=1h"
	_, err := open(t, url).Backend.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: longLease})
	check(t, err)
	examine(t, url).has("recovery", Warn, "recovery-wait").has("privileges", OK, "").has("stamps", OK, "")
}

func TestRedisReplicas(t *testing.T) {
	t.Parallel()
	primary, url := startRedis(t)
	examine(t, url+"?wait-replicas=1&wait-timeout=10ms").has("replicas", Fail, "nobody can lead")
	_, replica := startRedis(t, "replicaof "+strings.Replace(primary.Addr(), ":", " ", 1))
	await(t, url, "replicas", Warn, "online: 1; wait-replicas is 0")
	examine(t, url+"?wait-replicas=1&wait-timeout=30s").isHealthy(redisChecks)
	examine(t, replica).has("replicas", Fail, "is a replica")
}

func TestPrimaryBehindSentinelIsChecked(t *testing.T) {
	t.Parallel()
	fleet, err := testserver.StartRedisSentinel(t.Context(), testserver.RedisSentinelConfig{Steady: true, Settings: []string{"maxmemory-policy allkeys-lfu", "maxmemory 1gb"}})
	testserver.Check(t, err)
	defer fleet.Close()
	examine(t, fleet.URL()).has("eviction", Fail, "allkeys-lfu").has("replicas", Warn, "wait-replicas is 0")
}

func TestEveryPrimaryOfAClusterIsChecked(t *testing.T) {
	t.Parallel()
	cluster, err := testserver.StartRedisCluster(t.Context(), testserver.RedisClusterConfig{Settings: []string{"appendonly yes", "appendfsync always", "maxmemory 1gb"}})
	testserver.Check(t, err)
	defer cluster.Close()
	examine(t, cluster.URL()).isHealthy(redisChecks)
	for _, primary := range slices.Backward(cluster.Primaries) {
		tell(t, primary, "CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
		examine(t, cluster.URL()).has("eviction", Fail, primary.Addr())
		tell(t, primary, "CONFIG", "SET", "maxmemory-policy", "noeviction")
	}
}

func TestSlowAndUnreachableStores(t *testing.T) {
	t.Parallel()
	server, _ := startRedis(t)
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
