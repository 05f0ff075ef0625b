package redis_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	plain "github.com/redis/go-redis/v9"
	rueidisdriver "github.com/redis/rueidis"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/backend/redis/goredis"
	"github.com/simba-go/simba/backend/redis/rueidis"
	"github.com/simba-go/simba/internal/store/redisnodes"
	"github.com/simba-go/simba/internal/testing/faultproxy"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// leader is a client that holds a lock, and counts its keep-alives.
type leader struct {
	*simba.Client
	t        *testing.T
	term     *simba.LockTerm
	renewals *atomic.Int32
}

// lead has a lease that no slow machine outlasts. So a fault that would cost the term
// shows as keep-alives that never succeed.
func lead(t *testing.T, store backend.Backend) leader {
	t.Helper()
	l := leader{t: t, renewals: new(atomic.Int32)}
	l.Client = newClient(t, store, simba.WithLeaseDuration(30*time.Second), simba.WithRenewInterval(50*time.Millisecond), simba.WithListener(func(event simba.Event) {
		if event.Type == simba.EventSessionRenewed {
			l.renewals.Add(1)
		}
	}))
	l.term = l.lock(newName())
	t.Cleanup(func() { l.term.Close() })
	return l
}

func (l leader) lock(name string) *simba.LockTerm {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(l.t.Context(), patience)
	defer cancel()
	term, err := l.Lock(name).Acquire(ctx)
	check(l.t, err)
	return term
}

// expectAtWork fails unless the term is renewed, and other locks are taken and freed.
func (l leader) expectAtWork() {
	l.t.Helper()
	before := l.renewals.Load()
	await(l.t, "three keep-alives", func() bool { return l.renewals.Load() > before+3 })
	for _, name := range newNames(6) {
		check(l.t, l.lock(name).Close())
	}
	check(l.t, l.term.EnsureValid(0))
}

// queues has a key on each primary of a test's Cluster.
var queues = []string{redisnodes.KeyIn(1), redisnodes.KeyIn(8000), redisnodes.KeyIn(16000)}

// block makes each of the pops on each server, and returns once they all wait there. They are
// repeated until the test ends, since Simba may be using the connection that one needs.
func block(t *testing.T, servers []*testserver.Server, pops ...func(queue string)) {
	for i, server := range servers {
		raw := plainClient(t, server.Addr())
		t.Cleanup(func() { disconnect(raw, "flags=b") })
		for n, pop := range pops {
			go func() {
				for t.Context().Err() == nil {
					pop(queues[i])
				}
			}()
			await(t, "the application's call", func() bool { return strings.Count(raw.ClientList(t.Context()).Val(), "flags=b") == n+1 })
		}
	}
}

// exhaust takes the only connection of the main pool, and that of the pool for pipelines.
func exhaust(t *testing.T, client plain.UniversalClient, servers ...*testserver.Server) {
	block(t, servers, func(queue string) { client.BLPop(t.Context(), 0, queue) }, func(queue string) {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond) // which limits only the wait for a connection
		defer cancel()
		_, _ = client.Pipelined(ctx, func(pipe plain.Pipeliner) error { return pipe.BLPop(ctx, 0, queue).Err() })
	})
}

func closing[Client plain.UniversalClient](t *testing.T, client Client) Client {
	t.Cleanup(func() { client.Close() })
	return client
}

func TestAnApplicationThatExhaustsItsGoRedisClientStarvesNobody(t *testing.T) {
	t.Parallel()
	noWait := redis.WithRecoveryWait(0)
	lone := func(t *testing.T, opts plain.Options) (plain.UniversalClient, []*testserver.Server) {
		server := testserver.StartForTest(t, testserver.Redis("user simba on >secret "+documentedRules(t)+" +blpop"))
		opts.Addr, opts.Username, opts.Password, opts.PipelinePoolSize, opts.ReadTimeout = server.Addr(), "simba", "secret", 1, -1
		return plain.NewClient(&opts), []*testserver.Server{server}
	}
	for name, start := range map[string]func(t *testing.T) (plain.UniversalClient, []*testserver.Server){
		"one server": func(t *testing.T) (plain.UniversalClient, []*testserver.Server) {
			return lone(t, plain.Options{PoolSize: 1})
		},
		"a limit on connections": func(t *testing.T) (plain.UniversalClient, []*testserver.Server) {
			return lone(t, plain.Options{MaxActiveConns: 1, MaxRetries: -1})
		},
		"failover": func(t *testing.T) (plain.UniversalClient, []*testserver.Server) {
			fleet := startSentinel(t, testserver.RedisSentinelConfig{})
			return plain.NewFailoverClient(&plain.FailoverOptions{
				MasterName: testserver.RedisMaster, SentinelAddrs: []string{fleet.Sentinels[0].Addr()}, PoolSize: 1, PipelinePoolSize: 1, ReadTimeout: -1,
			}), fleet.Servers[:1]
		},
		"cluster": func(t *testing.T) (plain.UniversalClient, []*testserver.Server) {
			servers := ownCluster(t, testserver.RedisClusterConfig{}).Primaries
			return plain.NewClusterClient(&plain.ClusterOptions{Addrs: []string{servers[0].Addr()}, PoolSize: 1, PipelinePoolSize: 1, ReadTimeout: -1}), servers
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client, servers := start(t)
			closing(t, client)
			early := lead(t, goredis.New(client, noWait))
			exhaust(t, client, servers...)
			early.expectAtWork()

			store := goredis.New(client, noWait)
			lead(t, store).expectAtWork()
			listed, err := store.(backend.Lister).List(t.Context(), backend.ListRequest{})
			check(t, err)
			same(t, "holders", len(listed.Holders), 2)
		})
	}
}

func TestPlainOverloadStarvesNobody(t *testing.T) {
	t.Parallel()
	proxy := startProxy(t, single.Get(t))
	proxy.Delay(faultproxy.ToClient, 20*time.Millisecond)
	client := closing(t, plain.NewClient(&plain.Options{Addr: proxy.Addr(), PoolSize: 1, PipelinePoolSize: -1, PoolTimeout: time.Hour}))
	l := lead(t, goredis.New(client, redis.WithRecoveryWait(0)))

	// A call that joins this queue would wait for longer than the lease.
	ctx, cancel := context.WithCancel(t.Context())
	var handlers sync.WaitGroup
	defer handlers.Wait()
	defer cancel()
	for range 4000 {
		handlers.Go(func() {
			for ctx.Err() == nil {
				client.Ping(ctx)
			}
		})
	}
	l.expectAtWork()
}

func TestSpareConnectionsPassTheClientsHooksAndAreClosedAgain(t *testing.T) {
	t.Parallel()
	server := testserver.StartForTest(t, testserver.Redis())
	client := closing(t, plain.NewClient(&plain.Options{Addr: server.Addr(), DB: 3, ClientName: "app", PoolSize: 1, PipelinePoolSize: 1, ReadTimeout: -1}))
	client.AddHook(renaming{from: "{job}", to: "{tenant.job}"})
	exhaust(t, client, server)
	s := open(t, goredis.New(client))
	s.take("job")

	raw := closing(t, plain.NewClient(&plain.Options{Addr: server.Addr(), DB: 3}))
	same(t, "records", raw.Keys(t.Context(), "simba:lease:*").Val(), []string{leaseKey("tenant.job")})
	await(t, "only the application's connections to be left", func() bool { return strings.Count(raw.ClientList(t.Context()).Val(), "name=app") == 2 })
}

// renaming is a hook that rewrites keys.
type renaming struct {
	around
	from, to string
}

func (r renaming) ProcessPipelineHook(next plain.ProcessPipelineHook) plain.ProcessPipelineHook {
	return next
}

func (r renaming) ProcessHook(next plain.ProcessHook) plain.ProcessHook {
	return func(ctx context.Context, cmd plain.Cmder) error {
		for i, arg := range cmd.Args() {
			if text, isText := arg.(string); isText {
				cmd.Args()[i] = strings.Replace(text, r.from, r.to, 1)
			}
		}
		return next(ctx, cmd)
	}
}

func TestAnApplicationThatExhaustsItsRueidisClientStarvesNobody(t *testing.T) {
	t.Parallel()
	fleet, cluster := startSentinel(t, testserver.RedisSentinelConfig{}), ownCluster(t, testserver.RedisClusterConfig{})
	primary := fleet.Servers[:1]
	replicated := []redis.Option{redis.WithWaitReplicas(2), redis.WithWaitTimeout(patience)}
	for name, c := range map[string]struct {
		servers []*testserver.Server
		opt     rueidisdriver.ClientOption
		opts    []redis.Option
	}{
		"one server":                 {servers: primary},
		"without pipelining":         {servers: primary, opt: rueidisdriver.ClientOption{DisableAutoPipelining: true}},
		"with replicas":              {servers: primary, opts: replicated},
		"sentinel with replicas":     {servers: primary, opt: rueidisdriver.ClientOption{Sentinel: rueidisdriver.SentinelOption{MasterSet: testserver.RedisMaster}}, opts: replicated},
		"cluster without pipelining": {servers: cluster.Primaries, opt: rueidisdriver.ClientOption{DisableAutoPipelining: true}},
	} {
		t.Run(name, func(t *testing.T) {
			c.opt.InitAddress, c.opt.BlockingPoolSize = []string{c.servers[0].Addr()}, 1
			if c.opt.Sentinel.MasterSet != "" {
				c.opt.InitAddress = []string{fleet.Sentinels[0].Addr()}
			}
			client := rueidisClient(t, c.opt)
			store := rueidis.New(client, append(c.opts, redis.WithRecoveryWait(0))...)
			block(t, c.servers, func(queue string) {
				client.Do(t.Context(), client.B().Blpop().Key(queue).Timeout(0).Build())
			})
			l, waiter := lead(t, store), lead(t, store)
			l.expectAtWork()

			// A waiter may have no connection to subscribe on.
			held := l.lock(newName())
			terms := stand(t, waiter.Client, held.Name())
			waiter.expectAtWork()
			check(t, held.Close())
			wantRise(t, held.Token(), next(t, "the waiter's term", terms).Token())
		})
	}
}
