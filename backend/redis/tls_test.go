package redis_test

import (
	"crypto/tls"
	"strings"
	"testing"

	plain "github.com/redis/go-redis/v9"
	rueidisdriver "github.com/redis/rueidis"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/backend/redis/goredis"
	"github.com/simba-go/simba/backend/redis/rueidis"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// The servers name one another by their ports for TLS. So a connection that a client
// makes without it, or without its certificate, fails.
func TestEveryConnectionUsesTLS(t *testing.T) {
	t.Parallel()
	authority := testserver.NewAuthority(t)
	config := func() *tls.Config { return authority.ClientConfig(t) }
	byURL := func(url string) backend.Backend {
		return onURL(t, strings.Replace(url, "redis", "rediss", 1)+
			"?tls-ca-file="+authority.CAFile+"&tls-cert-file="+authority.CertFile+"&tls-key-file="+authority.KeyFile)
	}
	byRueidis := func(server *testserver.Server) backend.Backend {
		return rueidis.New(rueidisClient(t, rueidisdriver.ClientOption{InitAddress: []string{testserver.RedisAddr(server)}, TLSConfig: config()}))
	}
	cluster := ownCluster(t, testserver.RedisClusterConfig{TLS: &authority})
	fleet := startSentinel(t, testserver.RedisSentinelConfig{Sentinels: 3, TLS: &authority})

	// Only one Sentinel is listed, so a majority takes a connection to one that it tells of.
	first := []string{testserver.RedisAddr(fleet.Sentinels[0])}
	failover := &plain.FailoverOptions{MasterName: testserver.RedisMaster, SentinelAddrs: first, TLSConfig: config()}
	sentinels, failoverClient := goredis.NewSentinels(failover), plain.NewFailoverClient(failover)
	t.Cleanup(func() { sentinels.Close(); failoverClient.Close() })
	rueidisFailover := rueidisClient(t, rueidisdriver.ClientOption{
		InitAddress: first, TLSConfig: config(), Sentinel: rueidisdriver.SentinelOption{MasterSet: testserver.RedisMaster, TLSConfig: config()},
	})

	for name, store := range map[string]backend.Backend{
		"a Cluster by URL":      byURL(cluster.URL()),
		"a Cluster by rueidis":  byRueidis(cluster.Primaries[0]),
		"Sentinel by URL":       byURL(fleet.URL()),
		"Sentinel by go-redis":  goredis.New(failoverClient, redis.WithSentinels(sentinels)),
		"Sentinel by rueidis":   rueidis.New(rueidisFailover, redis.WithSentinels(sentinels)),
		"one server by URL":     byURL("redis://" + testserver.RedisAddr(fleet.Servers[0])),
		"one server by rueidis": byRueidis(fleet.Servers[0]),
	} {
		t.Run(name, func(t *testing.T) { useEverything(t, store) })
	}
}
