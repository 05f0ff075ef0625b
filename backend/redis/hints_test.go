package redis_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/internal/testing/faultproxy"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func TestEachReleaseIsOneHintAndCountsTheOtherWaiters(t *testing.T) {
	eachDriver(t, func(t *testing.T, connect connector) {
		addr := single.Get(t).Addr()
		store, raw, names := connect(t, addr), plainClient(t, addr), newNames(2)
		holder, waiter := open(t, store), open(t, store)
		for _, s := range []testSession{holder, waiter} {
			s.watch(names[0])
			s.expect(backend.HintsOn, "")
			s.expect(backend.HintLease, names[0])
			s.watch(names...)
			s.expect(backend.HintLease, names[1])
		}
		for _, name := range []string{names[0], names[0], names[1]} {
			leases := holder.take(name)
			same(t, "waiters", holder.release(leases...).Waiters, map[string]int{name: 1})
			holder.release(leases...)
			waiter.expect(backend.HintLease, name)
		}

		waiter.opened.Abilities.Watcher.Unwatch(backend.WatchRequest{Names: names})
		check(t, holder.Close(t.Context()))
		await(t, "the subscriptions to end", func() bool {
			return raw.PubSubNumSub(t.Context(), leaseKey(names[0])).Val()[leaseKey(names[0])] == 0
		})
	})
}

func TestHintsResumeAfterTheConnectionFails(t *testing.T) {
	t.Parallel()
	server := testserver.StartForTest(t, testserver.Redis())
	eachDriver(t, func(t *testing.T, connect connector) {
		proxy, name := startProxy(t, server), newName()
		waiter := openWith(t, connect(t, proxy.Addr()), backend.OpenRequest{LeaseDuration: time.Second})
		waiter.watch(name)
		for _, fault := range []func(){proxy.Reset, func() { proxy.Drop(faultproxy.ToClient) }} {
			waiter.expect(backend.HintsOn, "")
			waiter.expect(backend.HintLease, name)
			fault()
			waiter.expect(backend.HintsOff, "")
			proxy.Heal()
		}
		waiter.expect(backend.HintsOn, "")
		waiter.expect(backend.HintLease, name)
		holder := open(t, onGoRedis(t, server.Addr()))
		holder.release(holder.take(name)...)
		waiter.expect(backend.HintLease, name)
		proxy.Reset()
	})
}

// subscribeLikeTheJVM listens to every lease's channel, and waits for none.
func subscribeLikeTheJVM(t testing.TB, addr string) {
	sub := plainClient(t, addr).PSubscribe(t.Context(), "simba:lease:*")
	t.Cleanup(func() { sub.Close() })
	_, err := sub.Receive(t.Context())
	check(t, err)
}

func TestOnlyThoseWhoSubscribeByNameCountAsWaiters(t *testing.T) {
	t.Parallel()
	users := []string{"user simba on >secret " + documentedRules(t), "user older on >secret " + documentedRules(t) + " -pubsub"}
	lone, cluster := testserver.StartForTest(t, testserver.Redis(users...)), ownCluster(t, testserver.RedisClusterConfig{Settings: users})
	servers := append([]*testserver.Server{lone}, cluster.Primaries...)
	for _, server := range servers {
		subscribeLikeTheJVM(t, server.Addr())
	}
	stores := map[string]backend.Backend{"rueidis": onRueidis(t, lone.Addr()), "rueidis cluster": onRueidis(t, cluster.Primaries[0].Addr())}
	for _, url := range []string{testserver.RedisURL(lone), cluster.URL()} {
		for _, user := range []string{"simba", "older"} {
			url := strings.Replace(url, "//", "//"+user+":secret@", 1)
			stores[url] = onURL(t, url)
		}
	}
	for kind, store := range stores {
		holder, name := open(t, store), newName()
		same(t, kind+": waiters beside an idle node", holder.release(holder.take(name)...).Waiters, nil)
		for _, s := range []testSession{holder, open(t, store), open(t, store)} {
			s.watch(name)
			s.expect(backend.HintsOn, "")
		}
		same(t, kind+": waiters", holder.release(holder.take(name)...).Waiters, map[string]int{name: 2})
	}
	for _, server := range servers {
		for _, refusal := range plainClient(t, server.Addr()).ACLLog(t.Context(), 10).Val() {
			if refusal.Context == "lua" {
				t.Errorf("a script was refused %s", refusal.Object)
			}
		}
	}
}

func TestAReleaseThatNobodyHearsCountsNothing(t *testing.T) {
	t.Parallel()
	addr := testserver.StartForTest(t, testserver.Redis()).Addr()
	s := open(t, onGoRedis(t, addr))
	s.release(s.take("job")...)
	stats := plainClient(t, addr).Info(t.Context(), "commandstats").Val()
	if !strings.Contains(stats, "cmdstat_publish:calls=1,") || strings.Contains(stats, "cmdstat_pubsub") {
		t.Error(stats)
	}
}

// BenchmarkLockBesideAnIdleJVMNode has two goroutines take turns at a lock. It reports their
// speed beside a pattern subscriber, as a share of that without one.
func BenchmarkLockBesideAnIdleJVMNode(b *testing.B) {
	const cycles = 200
	var locks [2]*simba.Lock
	for i := range locks {
		addr := testserver.StartForTest(b, testserver.Redis()).Addr()
		if i == 1 {
			subscribeLikeTheJVM(b, addr)
		}
		locks[i] = newClient(b, onGoRedis(b, addr, redis.WithRecoveryWait(0))).Lock("job")
	}
	var took [2]time.Duration
	for b.Loop() {
		for i, lock := range locks {
			began := time.Now()
			var contenders sync.WaitGroup
			for range 2 {
				contenders.Go(func() {
					for range cycles / 2 {
						if err := lock.Do(b.Context(), func(context.Context, *simba.Term) error { return nil }); err != nil {
							b.Error(err)
						}
					}
				})
			}
			contenders.Wait()
			took[i] += time.Since(began)
		}
	}
	b.ReportMetric(took[0].Seconds()/took[1].Seconds(), "beside/alone")
}
