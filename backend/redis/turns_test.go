package redis_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// eachSetUp gives a test a store for each way to reach one, under the first release's ACL where it can.
func eachSetUp(t *testing.T, test func(t *testing.T, store backend.Backend)) {
	t.Parallel()
	rules := documentedRules(t) + " -pubsub"
	addr := testserver.StartForTest(t, testserver.Redis("user simba on >secret "+rules, "user deaf on >secret "+rules+" resetchannels")).Addr()
	const noWait = "?recovery-wait=0"
	for name, connect := range map[string]func(t *testing.T) backend.Backend{
		"goredis":          func(t *testing.T) backend.Backend { return onURL(t, "redis://simba:secret@"+addr+noWait) },
		"without channels": func(t *testing.T) backend.Backend { return onURL(t, "redis://deaf:secret@"+addr+noWait) },
		"rueidis":          func(t *testing.T) backend.Backend { return onRueidis(t, addr, redis.WithRecoveryWait(0)) },
		"cluster": func(t *testing.T) backend.Backend {
			return onURL(t, ownCluster(t, testserver.RedisClusterConfig{}).URL()+noWait)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, connect(t))
		})
	}
}

func awaitWaiters(t *testing.T, lock *simba.Lock, n int) {
	t.Helper()
	await(t, fmt.Sprint(n, " waiters"), func() bool {
		_, waiters, err := lock.Holders(t.Context())
		return err == nil && len(waiters) == n
	})
}

func TestClientsTakeTurns(t *testing.T) {
	eachSetUp(t, func(t *testing.T, store backend.Backend) {
		clients := make([]*simba.Client, 4)
		for i := range clients {
			clients[i] = newClient(t, store, simba.WithLeaseDuration(time.Minute))
		}
		checkOrder(t, clients)
		checkLimit(t, clients)
	})
}

func checkOrder(t *testing.T, clients []*simba.Client) {
	name, served := newName(), make(chan string, 8)
	held, err := clients[0].Lock(name).Acquire(t.Context())
	check(t, err)
	var waiters sync.WaitGroup
	for i := range cap(served) {
		lock := clients[(i+1)%len(clients)].Lock(name)
		if i%3 == 1 {
			lock = lock.Shared()
		}
		waiters.Go(func() {
			if err := lock.Do(t.Context(), func(context.Context, *simba.Term) error { served <- fmt.Sprint(i); return nil }); err != nil {
				t.Error(err)
			}
		})
		awaitWaiters(t, lock, i+1)
	}
	check(t, held.Release(t.Context()))
	var order []string
	for range cap(served) {
		order = append(order, next(t, "a turn", served))
	}
	waiters.Wait()
	same(t, "the order", strings.Join(order, ""), "01234567")
}

func checkLimit(t *testing.T, clients []*simba.Client) {
	const limit = 3
	name, full := newName(), make(chan struct{})
	filled := sync.OnceFunc(func() { close(full) })
	var atWork atomic.Int32
	work := func(ctx context.Context, _ *simba.Term) error {
		defer atWork.Add(-1)
		if n := atWork.Add(1); n > limit {
			return fmt.Errorf("%d are at work", n)
		} else if n == limit {
			filled()
		}
		select {
		case <-full:
		case <-ctx.Done():
		}
		time.Sleep(time.Millisecond)
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var workers sync.WaitGroup
	for i := range 60 {
		workers.Go(func() {
			if err := clients[i%len(clients)].Semaphore(name, limit).Do(ctx, work); err != nil {
				t.Error(err)
			}
		})
	}
	workers.Wait()
}

func TestAWriterOutlastsADeadShareAndDeadWaiters(t *testing.T) {
	t.Parallel()
	addr := testserver.StartForTest(t, testserver.Redis()).Addr()
	store, name := onGoRedis(t, addr, redis.WithRecoveryWait(0)), newName()
	var share backend.Ticket
	await(t, "tickets that last until they are all there", func() bool {
		dead := openWith(t, store, backend.OpenRequest{LeaseDuration: time.Second})
		tickets := append(manyShared(name, 1, 50), exclusive(name))
		answers, err := dead.tryQueue(true, true, tickets[:50]...)
		if err == nil {
			share.Token = answers[0].Token
			_, err = dead.tryQueue(true, false, tickets[50])
		}
		return err == nil
	})
	// This client's own polls are too rare to find that they have run out.
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	term, err := newClient(t, store, simba.WithLeaseDuration(time.Hour)).Lock(name).Acquire(ctx)
	check(t, err)
	wantRise(t, share.Token, term.Token())
	same(t, "tickets left", entries(t, store, name), nil)
	check(t, term.Release(ctx))
}

func TestAWaiterQueuesAgainAfterTheServerLostEverything(t *testing.T) {
	t.Parallel()
	server := testserver.StartForTest(t, testserver.Redis())
	connect := func() *simba.Lock {
		return newClient(t, onGoRedis(t, server.Addr()), simba.WithLeaseDuration(time.Second)).Semaphore("job", 1)
	}
	held, err := connect().Acquire(t.Context())
	check(t, err)
	waiter, terms := connect(), make(chan *simba.LockTerm, 1)
	go func() {
		term, _ := waiter.Acquire(t.Context())
		terms <- term
	}()
	await(t, "a waiter", func() bool {
		_, waiters, _ := waiter.Holders(t.Context())
		return len(waiters) == 1 || !held.Valid()
	})
	crash(t, server)
	term := next(t, "the waiter's term", terms)
	same(t, "whether the first term is valid", held.Valid(), false)
	wantRise(t, held.Token(), term.Token())
}

// BenchmarkHandoff has clients take turns at one lock.
func BenchmarkHandoff(b *testing.B) {
	for _, n := range []int{8, 100} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			addr := testserver.StartForTest(b, testserver.Redis()).Addr()
			raw, store := plainClient(b, addr), onGoRedis(b, addr, redis.WithRecoveryWait(0))
			var turns atomic.Int64
			var clients sync.WaitGroup
			for range n {
				lock := newClient(b, store).Lock("job")
				clients.Go(func() {
					for turns.Add(1) <= int64(b.N) {
						if err := lock.Do(b.Context(), func(context.Context, *simba.Term) error { return nil }); err != nil {
							b.Error(err)
						}
					}
				})
			}
			clients.Wait()
			var calls, micros float64
			_, err := fmt.Sscanf(raw.InfoMap(b.Context(), "commandstats").Item("Commandstats", "cmdstat_evalsha"), "calls=%f,usec=%f", &calls, &micros)
			check(b, err)
			b.ReportMetric(calls/float64(b.N), "scripts/op")
			b.ReportMetric(micros/float64(b.N), "server-µs/op")
		})
	}
}
