package redis_test

import (
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/backendtest"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/internal/testserver"
)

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
		"goredis valkey": func(t *testing.T) backend.Backend {
			return onURL(t, testserver.RedisURL(testserver.StartForTest(t, testserver.Valkey())))
		},
		"rueidis sentinel with replicas": func(t *testing.T) backend.Backend {
			return onRueidisSentinel(t, startSentinel(t, testserver.RedisSentinelConfig{}), redis.WithWaitReplicas(2), redis.WithWaitTimeout(20*time.Second))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := connect(t)
			backendtest.Run(t, func(*testing.T) backend.Backend { return store }, backendtest.WithLeaseDuration(600*time.Millisecond))
		})
	}
}
