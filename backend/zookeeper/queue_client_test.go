package zookeeper_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func TestWaitersKeepTheirOrderOverARestart(t *testing.T) {
	t.Parallel()
	const lease = time.Minute // It outlasts a slow restart.
	server := testserver.StartForTest(t, testserver.ZooKeeper(testserver.ZooKeeperOptions{MinSession: lease, MaxSession: lease}))
	site := siteOn(t, server.Addr())
	share, err := site.node(lease).Lock("job").Shared().Acquire(within(t))
	check(t, err)
	served := make(chan int, 4)
	var waiting sync.WaitGroup
	for i := range cap(served) {
		lock := site.node(lease).Lock("job")
		waiting.Go(func() {
			if err := lock.Do(within(t), func(context.Context, *simba.Term) error { served <- i; return nil }); err != nil {
				t.Error(err)
			}
		})
		eventually(t, "the waiter has its ticket", func() bool { return len(site.listed().Queues["job"]) == i+2 })
	}
	check(t, errors.Join(server.Kill(), server.Restart(within(t))))
	equal(t, "waiters served beside the share", len(served), 0)
	share.Close()
	waiting.Wait()
	close(served)
	var order []int
	for i := range served {
		order = append(order, i)
	}
	equal(t, "order", order, []int{0, 1, 2, 3})
}

func TestSemaphoreOfManyClientsKeepsItsLimit(t *testing.T) {
	const limit, clients, goroutines, rounds = 3, 4, 4, 8
	site := newSite(t)
	var inside, turns atomic.Int64
	work := func(context.Context, *simba.Term) error {
		defer inside.Add(-1)
		if holders := inside.Add(1); holders > limit {
			t.Errorf("%d hold a semaphore of %d", holders, limit)
		}
		turns.Add(1)
		time.Sleep(time.Millisecond)
		return nil
	}
	var working sync.WaitGroup
	for range clients {
		semaphore := site.node(longLease).Semaphore("api", limit)
		for range goroutines {
			working.Go(func() {
				for range rounds {
					if err := semaphore.Do(within(t), work); err != nil {
						t.Error(err)
					}
				}
			})
		}
	}
	working.Wait()
	equal(t, "turns", turns.Load(), clients*goroutines*rounds)
	equal(t, "leases left", len(site.children(site.plain(), "/leases")), 0)
}
