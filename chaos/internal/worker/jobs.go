package worker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/chaos/internal/history"
	"github.com/simba-go/simba/cron"
)

// The names that every worker contends for.
const (
	Group   = "shard"
	CronJob = "cron"
	// Catalog is a read-write lock, and Partner a semaphore that is sometimes locked whole.
	Catalog = "catalog"
	Partner = "partner"
)

var (
	elections  = numbered("election-", 3)
	partitions = numbered(Group+".", 10)

	// Led are the names that should have an owner at work at all times.
	Led = slices.Concat(elections, partitions)
	// BusyLocks nearly always have waiters.
	BusyLocks = numbered("lock-", 2)
	// SharedLocks have shared and exclusive terms.
	SharedLocks = []string{Catalog, Partner}
	// RareLocks are seldom asked for twice, so nothing covers up an orphan among them.
	RareLocks = numbered("invoice-", 200)
)

func numbered(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return names
}

type job func(context.Context) error

func (w *worker) jobs() []job {
	jobs := append(w.lockJobs(), w.ownPartitions, w.runCron, w.resize, w.operate)
	for _, name := range elections {
		jobs = append(jobs, w.stand(w.client.Election(name)))
	}
	return jobs
}

// stand steps down now and then, so that handovers meet faults too.
func (w *worker) stand(election *simba.Election) job {
	return func(ctx context.Context) error {
		return election.Run(ctx, func(ctx context.Context, t *simba.Term) error {
			defer time.AfterFunc(rand.N(10*w.Lease), func() { election.StepDown(rand.N(w.Lease / 10)) }).Stop()
			w.begin(t).work(ctx)
			return nil
		})
	}
}

func (w *worker) ownPartitions(ctx context.Context) error {
	return w.client.Group(Group, len(partitions)).Run(ctx, func(ctx context.Context, t *simba.Term, _ int) error {
		w.begin(t).work(ctx)
		return nil
	})
}

// runCron fails some runs, so that ticks have several attempts.
func (w *worker) runCron(ctx context.Context) error {
	schedule, err := cron.Parse("*/2 * * * * *")
	if err != nil {
		return err
	}
	var current *tenure
	return w.client.Election(CronJob).Schedule(ctx, schedule.WithAttempts(3), func(ctx context.Context, t *simba.Term) error {
		if current == nil || current.term != t {
			current = w.begin(t)
		}
		tick, _ := simba.TickFrom(ctx)
		current.report(history.Event{Kind: history.Ran, Tick: tick.Time, Attempt: tick.Attempt})
		running, cancel := context.WithTimeout(ctx, rand.N(time.Second))
		defer cancel()
		current.work(running)
		if rand.N(4) == 0 {
			return errors.New("this run fails on purpose")
		}
		return nil
	})
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
