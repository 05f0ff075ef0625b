package redis_test

import (
	"context"
	"hash/fnv"
	"slices"
	"strings"
	"testing"
	"time"

	plain "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// shards is a store on several servers.
type shards struct {
	t       *testing.T
	servers []*testserver.Server
	connect func() backend.Backend
	raw     func(key string) plain.UniversalClient
	shardOf func(key string) int
}

func clusterShards(t *testing.T, cluster *testserver.RedisCluster) shards {
	raw := plain.NewClusterClient(&plain.ClusterOptions{Addrs: []string{cluster.Primaries[0].Addr()}})
	t.Cleanup(func() { raw.Close() })
	return shards{
		t: t, servers: cluster.Primaries,
		connect: func() backend.Backend { return onURL(t, cluster.URL()) },
		raw:     func(string) plain.UniversalClient { return raw },
		shardOf: func(key string) int {
			node, err := raw.MasterForKey(t.Context(), key)
			check(t, err)
			return slices.IndexFunc(cluster.Primaries, func(s *testserver.Server) bool { return s.Addr() == node.Options().Addr })
		},
	}
}

// shardingProxy spreads script calls over plain servers by their hash tags, and has no other commands.
type shardingProxy struct {
	redis.Scripting
	servers []*plain.Client
}

func (p shardingProxy) shardOf(key string) int {
	_, tag, _ := strings.Cut(key, "{")
	tag, _, _ = strings.Cut(tag, "}")
	hash := fnv.New32a()
	hash.Write([]byte(tag))
	return int(hash.Sum32()>>8) % len(p.servers)
}

func (shardingProxy) Describe() redis.Description { return redis.Description{} }

func (shardingProxy) Primaries(context.Context) ([]redis.Scripting, error) { return nil, nil }

func (p shardingProxy) Run(ctx context.Context, batch redis.Batch) (replies []redis.Reply) {
	for _, call := range batch.Calls {
		args := []any{call.Command, call.Script, 1, call.Keys[0]}
		for _, arg := range call.Args {
			args = append(args, arg)
		}
		cmd := p.servers[p.shardOf(call.Keys[0])].Do(ctx, args...)
		values, err := cmd.StringSlice()
		if lone, isLone := cmd.Val().(string); isLone {
			values, err = []string{lone}, nil
		}
		replies = append(replies, redis.Reply{Values: values, Err: err})
	}
	return replies
}

func proxiedShards(t *testing.T) shards {
	var proxy shardingProxy
	var servers []*testserver.Server
	for range 3 {
		server := testserver.StartForTest(t, testserver.Redis())
		servers, proxy.servers = append(servers, server), append(proxy.servers, plainClient(t, server.Addr()))
	}
	return shards{
		t: t, servers: servers, shardOf: proxy.shardOf,
		connect: func() backend.Backend { return redis.New(proxy, redis.WithRouteBySlot(true)) },
		raw:     func(key string) plain.UniversalClient { return proxy.servers[proxy.shardOf(key)] },
	}
}

func (s shards) nameOn(shard int) string {
	for {
		if name := newName(); s.shardOf(leaseKey(name)) == shard {
			return name
		}
	}
}

// survivor ends any wait, and returns a session that has used every shard and whose key is not on one of them.
func (s shards) survivor(notOn int) testSession {
	s.t.Helper()
	inUse(s.t, s.connect(), s.raw(markerKey))
	store := s.connect()
	for {
		session := openLasting(s.t, store)
		if s.shardOf("{"+session.ID()+"}") != notOn {
			for shard := range s.servers {
				session.take(s.nameOn(shard))
			}
			return session
		}
	}
}

// expectWholeWait begins with the shard that changed, where nothing but the grant's own test can stop the survivor.
func (s shards) expectWholeWait(survivor testSession, changed int, cause backend.RecoveryCause) {
	s.t.Helper()
	name := s.nameOn(changed)
	await(s.t, "the shard to answer", func() bool {
		err := survivor.tryAcquire(name)
		if err == nil {
			s.t.Fatal("the shard granted a name")
		}
		return strings.Contains(err.Error(), "may have lost writes")
	})
	for shard := range s.servers {
		survivor.expectWait(cause, s.nameOn(shard))
	}
}

func TestTheLossOfOneShardMakesTheWholeStoreWait(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(t *testing.T) shards{
		"cluster": func(t *testing.T) shards { return clusterShards(t, ownCluster(t, testserver.RedisClusterConfig{})) },
		"proxy":   proxiedShards,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t)
			home := s.shardOf(markerKey)
			away := (home + 1) % 3
			flush := func(shard int) { check(t, plainClient(t, s.servers[shard].Addr()).FlushAll(t.Context()).Err()) }

			survivor := s.survivor(away)
			flush(away)
			s.expectWholeWait(survivor, away, backend.CauseKeysDropped)

			s.survivor(away)
			flush(away)
			openLasting(t, s.connect()).expectWait(backend.CauseKeysDropped, s.nameOn(home))

			survivor = s.survivor(home)
			flush(home)
			s.expectWholeWait(survivor, away, backend.CauseWritesLost)

			survivor = s.survivor(away)
			crash(t, s.servers[away])
			s.expectWholeWait(survivor, away, backend.CauseServerChanged)
		})
	}
}

func TestAShardThatIsDownEndsNoTermElsewhere(t *testing.T) {
	t.Parallel()
	s := proxiedShards(t)
	home := s.shardOf(markerKey)
	survivor := s.survivor(home)
	survivor.release(survivor.keepAlive().Leases...)
	leases := survivor.take(s.nameOn((home + 1) % 3))
	check(t, s.servers[home].Kill())
	same(t, "leases", survivor.keepAlive(leases[0].Name).Leases, leases)
	_, err := survivor.KeepAlive(t.Context(), backend.KeepAliveRequest{Loss: &backend.Loss{}})
	wantError(t, err, "refused")
}

func TestEvictionOnOneShardMakesTheWholeStoreWait(t *testing.T) {
	t.Parallel()
	s := clusterShards(t, ownCluster(t, testserver.RedisClusterConfig{Settings: []string{"maxmemory-policy allkeys-lru"}}))
	ctx, home := t.Context(), s.shardOf(markerKey)
	away := (home + 1) % 3
	survivor, raw := s.survivor(away), plainClient(t, s.servers[away].Addr())
	check(t, raw.ConfigSet(ctx, "maxmemory", "1gb").Err())
	_, err := s.connect().OpenSession(ctx, backend.OpenRequest{LeaseDuration: time.Minute})
	wantError(t, err, "allow-eviction")

	check(t, raw.ConfigSet(ctx, "maxmemory", "1").Err())
	await(t, "every key to be evicted", func() bool { return raw.DBSize(ctx).Val() == 0 })
	check(t, raw.ConfigSet(ctx, "maxmemory", "0").Err())
	same(t, "the cause", survivor.keepAlive().Recovery.Cause, backend.CauseKeysDropped)
	survivor.expectWait(backend.CauseKeysDropped, s.nameOn(home))
}

func TestAClusterWaitsAfterAFailoverButNotAfterSlotsMove(t *testing.T) {
	t.Parallel()
	cluster := ownCluster(t, testserver.RedisClusterConfig{Replicated: true})
	s := clusterShards(t, cluster)
	var primaries []*plain.Client
	for _, server := range cluster.Primaries {
		primaries = append(primaries, plainClient(t, server.Addr()))
	}
	away := (s.shardOf(markerKey) + 2) % 3
	survivor, name := s.survivor(away), s.nameOn(away)
	moveSlot(t, primaries, markerKey, func() {
		survivor.release(survivor.take(name)...)
		same(t, "the recovery", survivor.keepAlive().Recovery, backend.Recovery{})
	})

	check(t, cluster.Primaries[away].Kill())
	check(t, plainClient(t, cluster.Replicas[away].Addr()).Do(t.Context(), "CLUSTER", "FAILOVER", "TAKEOVER").Err())
	await(t, "a keep-alive to find the new primary", func() bool {
		kept, _ := survivor.KeepAlive(t.Context(), backend.KeepAliveRequest{})
		return kept.Recovery.Cause == backend.CauseServerChanged
	})
	s.expectWholeWait(survivor, away, backend.CauseServerChanged)
}

func TestADurableRestartOfOneShardCostsNoWait(t *testing.T) {
	t.Parallel()
	s := clusterShards(t, ownCluster(t, testserver.RedisClusterConfig{Settings: durable}))
	away := (s.shardOf(markerKey) + 1) % 3
	survivor, name := s.survivor(away), s.nameOn(away)
	crash(t, s.servers[away])
	await(t, "a grant", func() bool { return survivor.tryAcquire(name) == nil })
	same(t, "the recovery", survivor.keepAlive().Recovery, backend.Recovery{})
}
