package redis_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	plain "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/backendtest"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/internal/testing/testserver"
)

const shortLease = 600 * time.Millisecond

var suiteOptions = []backendtest.Option{backendtest.WithLeaseDuration(shortLease), backendtest.WithClockTokens()}

func TestConformance(t *testing.T) {
	t.Parallel()
	for name, connect := range map[string]func(t *testing.T) backend.Backend{
		"goredis":         func(t *testing.T) backend.Backend { return onGoRedis(t, single.Get(t).Addr()) },
		"rueidis":         func(t *testing.T) backend.Backend { return onRueidis(t, single.Get(t).Addr()) },
		"goredis cluster": func(t *testing.T) backend.Backend { return onURL(t, sharedCluster(t).URL()) },
		"rueidis cluster": func(t *testing.T) backend.Backend { return onRueidis(t, sharedCluster(t).Primaries[0].Addr()) },
		"goredis cluster with replicas": func(t *testing.T) backend.Backend {
			return onURL(t, sharedCluster(t).URL()+"?wait-replicas=1&wait-timeout=20s")
		},
		"goredis by slot": func(t *testing.T) backend.Backend {
			return onGoRedis(t, single.Get(t).Addr(), redis.WithRouteBySlot(true))
		},
		"goredis sentinel": func(t *testing.T) backend.Backend {
			return onURL(t, startSentinel(t, testserver.RedisSentinelConfig{Sentinels: 3}).URL())
		},
		"goredis valkey": func(t *testing.T) backend.Backend {
			return onURL(t, testserver.RedisURL(testserver.StartForTest(t, testserver.Valkey())))
		},
		"goredis valkey cluster": func(t *testing.T) backend.Backend {
			return onURL(t, ownCluster(t, testserver.RedisClusterConfig{Valkey: true}).URL())
		},
		"rueidis sentinel with replicas": func(t *testing.T) backend.Backend {
			return onRueidisSentinel(t, startSentinel(t, testserver.RedisSentinelConfig{}), redis.WithWaitReplicas(2), redis.WithWaitTimeout(20*time.Second))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := connect(t)
			backendtest.Run(t, func(t *testing.T) backend.Backend {
				t.Cleanup(func() {
					if t.Skipped() {
						t.Error("the backend offers all that the suite checks")
					}
				})
				return store
			}, suiteOptions...)
		})
	}
}

// forgetful deletes Simba's keys one by one, which leaves the servers no trace of it.
func forgetful(t *testing.T, url string, db int, primaries ...*testserver.Server) backendtest.Forgetful {
	return backendtest.Forgetful{
		Connect: func() backend.Backend { return onURL(t, url) },
		Forget: func() {
			for _, primary := range primaries {
				raw := plain.NewClient(&plain.Options{Addr: primary.Addr(), DB: db})
				defer raw.Close()
				for _, key := range raw.Keys(t.Context(), "simba:*").Val() {
					check(t, raw.Del(t.Context(), key).Err())
				}
			}
		},
	}
}

func TestRecoveryConformance(t *testing.T) {
	t.Parallel()
	rules := documentedRules(t)
	server := testserver.StartForTest(t, testserver.Redis("databases 32", "user simba on >secret "+rules, "user blind on >secret "+rules+" -info"))
	sentinel := startSentinel(t, testserver.RedisSentinelConfig{Sentinels: 3})
	var databases atomic.Int32
	inOwnDatabase := func(server *testserver.Server, url, query string) func(t *testing.T) backendtest.Forgetful {
		return func(t *testing.T) backendtest.Forgetful {
			db := int(databases.Add(1))
			return forgetful(t, fmt.Sprint(url, "/", db, query), db, server)
		}
	}
	// The Sentinels' servers have 16 databases, so they come first.
	t.Run("sentinel", func(t *testing.T) {
		backendtest.RunRecovery(t, inOwnDatabase(sentinel.Servers[0], sentinel.URL(), ""), suiteOptions...)
	})
	for name, newStore := range map[string]func(t *testing.T) backendtest.Forgetful{
		"the manual's ACL":          inOwnDatabase(server, "redis://simba:secret@"+server.Addr(), ""),
		"the manual's ACL, by slot": inOwnDatabase(server, "redis://simba:secret@"+server.Addr(), "?route-by-slot=true"),
		"without INFO":              inOwnDatabase(server, "redis://blind:secret@"+server.Addr(), ""),
		"without INFO, by slot":     inOwnDatabase(server, "redis://blind:secret@"+server.Addr(), "?route-by-slot=true"),
		"cluster": func(t *testing.T) backendtest.Forgetful {
			cluster := ownCluster(t, testserver.RedisClusterConfig{})
			return forgetful(t, cluster.URL(), 0, cluster.Primaries...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			backendtest.RunRecovery(t, newStore, suiteOptions...)
		})
	}
}
