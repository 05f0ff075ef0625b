package worker

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/chaos/internal/history"
)

const (
	partnerLimit = 3
	// A waiter looks for itself in the queue soon after it has asked, and then now and again.
	firstQueueLook, queueLookEvery = 30 * time.Millisecond, 200 * time.Millisecond
)

// habit is how one goroutine uses locks. It draws each time from zero up to the one given.
type habit struct {
	names             []string
	pause, wait, hold time.Duration
	// sharedPart of its requests are shared, under limit if that is set.
	sharedPart float64
	limit      int
	// watchesQueue needs the goroutine to be the only one of its worker that asks for its one name.
	watchesQueue bool
}

func (w *worker) lockJobs() (jobs []job) {
	const ms = time.Millisecond
	partner := habit{names: []string{Partner}, pause: 1000 * ms, wait: 2000 * ms, hold: 700 * ms, sharedPart: 0.92, limit: partnerLimit}
	for _, h := range []habit{
		{names: BusyLocks, pause: 1500 * ms, wait: 2000 * ms, hold: 500 * ms},
		{names: RareLocks, pause: 1500 * ms, wait: 20 * ms, hold: 500 * ms},
		{names: []string{Catalog}, pause: 400 * ms, wait: 4000 * ms, hold: 400 * ms, sharedPart: 0.5, watchesQueue: true},
		partner, partner,
	} {
		jobs = append(jobs, w.takeLocks(h))
	}
	return jobs
}

// takeLocks gives up on some waits, which leaves requests in flight that nobody wants.
func (w *worker) takeLocks(h habit) job {
	return func(ctx context.Context) error {
		// The request of a wait that was given up may win the next one's term.
		var asked time.Duration
		// On a busy host no short wait would ever succeed, so each failure doubles the next.
		wait := h.wait
		for sleep(ctx, rand.N(h.pause)) {
			if asked == 0 {
				asked = history.Now()
			}
			t := w.expect(h.names[rand.N(len(h.names))])
			if t.asked = asked; rand.Float64() < h.sharedPart {
				t.shared, t.limit = true, h.limit
			}
			held, err := t.acquire(ctx, h, wait)
			if tolerate(err); err != nil {
				wait = max(h.wait, min(2*wait, w.Lease))
				continue
			}
			asked, wait = 0, h.wait
			holding, cancel := context.WithTimeout(ctx, rand.N(h.hold))
			t.granted(held.Term).work(holding)
			cancel()
			tolerate(held.Close())
		}
		return nil
	}
}

func (t *tenure) acquire(ctx context.Context, h habit, longestWait time.Duration) (*simba.LockTerm, error) {
	lock := t.client.Lock(t.name)
	if t.limit > 0 {
		lock = t.client.Semaphore(t.name, t.limit)
	} else if t.shared {
		lock = lock.Shared()
	}
	if h.watchesQueue {
		waiting, stop := context.WithCancel(ctx)
		var watcher sync.WaitGroup
		watcher.Go(func() { t.watchQueue(waiting, lock) })
		defer watcher.Wait()
		defer stop()
	}
	return lock.Acquire(ctx, simba.MaxWait(1+rand.N(longestWait)))
}

// watchQueue reports the worker's last ticket, since one that it gave up may not have left yet.
func (t *tenure) watchQueue(waiting context.Context, lock *simba.Lock) {
	for pause := firstQueueLook; sleep(waiting, pause); pause = queueLookEvery {
		before := history.Now()
		_, waiters, err := lock.Holders(waiting)
		after := history.Now()
		tolerate(err)
		for _, waiter := range slices.Backward(waiters) {
			if waiter.Self && waiting.Err() == nil {
				t.report(history.Event{Kind: history.Queued, Since: before, At: after, Waited: waiter.Waited})
				break
			}
		}
	}
}
