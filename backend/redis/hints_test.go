package redis_test

import (
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/faultproxy"
	"github.com/simba-go/simba/internal/testserver"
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

		waiter.Session.(backend.Watcher).Unwatch(backend.WatchRequest{Names: names})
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
