package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	redislogging "github.com/redis/go-redis/v9/logging"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/chaos/internal/check"
	"github.com/simba-go/simba/chaos/internal/counter"
	"github.com/simba-go/simba/chaos/internal/history"
	"github.com/simba-go/simba/chaos/internal/worker"
)

// longestStorm is the time between two demands for recovery. Without them, a later
// SIGKILL would hide a worker that an earlier fault had left stuck.
const longestStorm = time.Minute

// run is one fault run, from the start of the servers to their end.
type run struct {
	options
	recorder
	dir string

	setup   check.Setup
	servers *store
	nodes   []*node
	// newcomers is read-locked for each worker from its start to its first session, and
	// locked by a fault that [scene.amongSurvivors] must keep such workers out of.
	newcomers sync.RWMutex
	// lastLoss is the end of the latest lossy fault.
	lastLoss time.Duration
	// began is when the workers were started, which all printed times count from.
	began time.Duration
}

func (r *run) execute(ctx context.Context) (err error) {
	if r.servers, err = stores[r.store](ctx, r.record); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.servers.close()) }()
	faults, err := r.faults()
	if err != nil {
		return err
	}
	redislogging.Disable()
	counters, err := counter.Serve(r.record, r.eraOf)
	if err != nil {
		return err
	}
	defer counters.Close()
	defer r.onEveryNode((*node).close)

	r.began = history.Now()
	if err := r.startWorkers(ctx, counters.Addr().String(), faults); err != nil {
		return err
	}
	plan := newPlanner(r.options, faults)
	if r.rollFrom != "" {
		err = r.roll(ctx, plan)
	} else {
		_, err = r.storms(ctx, plan, r.duration)
	}
	if err != nil {
		return err
	}
	await(ctx, r.patience, func() bool { return len(check.Unmade(r.setup, r.snapshot())) == 0 })
	r.onEveryNode(func(n *node) { n.rest(ctx) })
	if err := r.takeCensus(ctx); err != nil {
		return err
	}
	r.onEveryNode(func(n *node) { n.terminate(ctx) })
	return ctx.Err()
}

// storms injects faults for a duration, and ends early if the workers do not recover.
func (r *run) storms(ctx context.Context, plan *planner, duration time.Duration) (recovered bool, _ error) {
	for left := duration; r.awaitHealth(ctx); left -= longestStorm {
		if left <= 0 && !plan.owesStoreFault() {
			return true, nil
		}
		if err := r.injectFaults(ctx, plan, left); err != nil {
			return false, err
		}
	}
	return false, nil
}

func (r *run) startWorkers(ctx context.Context, counters string, faults []fault) error {
	r.setup = check.Setup{
		Lease: r.lease, Patience: r.patience, Jobs: []string{worker.CronJob}, Locks: worker.BusyLocks,
		Names:  slices.Concat(worker.Led, []string{worker.CronJob}, worker.BusyLocks),
		Shared: worker.SharedLocks, Ordered: []string{worker.Catalog},
		Moves: []string{history.Handover, history.Drain, history.Resize},
	}
	if r.rollFrom != "" {
		// The first release has no queues and obeys no controls.
		r.setup.Shared, r.setup.Ordered, r.setup.Moves, r.setup.Faults = nil, nil, nil, []string{upgrade, rollback}
	}
	for _, f := range faults {
		if f.ofStore() {
			r.setup.Faults = append(r.setup.Faults, f.name)
		}
		if f.lossy {
			r.setup.Lossy = append(r.setup.Lossy, f.name)
		}
	}
	for i := range r.workers {
		n := &node{run: r, isOlder: r.rollFrom != "", config: worker.Config{Name: fmt.Sprint("w", i+1), Lease: r.lease, Workers: r.workers, Counter: counters, Rogue: r.rogue && i == 0}}
		r.nodes, r.setup.Workers = append(r.nodes, n), append(r.setup.Workers, n.config.Name)
		if err := n.connect(r.servers); err != nil {
			return err
		}
		if err := n.start(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) onEveryNode(do func(*node)) {
	var all sync.WaitGroup
	for _, n := range r.nodes {
		all.Go(func() { do(n) })
	}
	all.Wait()
}

// awaitHealth declares calm, and waits until everything is seen at work.
func (r *run) awaitHealth(ctx context.Context) bool {
	known := len(r.snapshot())
	calm := history.Event{Kind: history.Calm, At: history.Now()}
	r.record(calm)
	return await(ctx, r.lease+r.patience, func() bool { return len(check.Awaited(r.setup, calm, r.snapshot()[known:])) == 0 })
}

// takeCensus reads the store directly. The workers' sessions are still alive, so
// their end cannot sweep an orphan away.
func (r *run) takeCensus(ctx context.Context) error {
	direct, err := r.servers.open()
	if err != nil {
		return err
	}
	defer direct.Close()
	census := history.Event{Kind: history.Census, Since: history.Now()}
	await(ctx, r.patience, func() bool {
		census.Left, err = leftovers(ctx, direct, slices.Concat(r.setup.Names, worker.SharedLocks, worker.RareLocks, worker.ResizedNames))
		return err == nil && len(census.Left) == 0
	})
	if err == nil {
		r.record(census)
	}
	return err
}

func leftovers(ctx context.Context, store backend.Backend, names []string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	held, err := store.Holders(ctx, backend.HoldersRequest{Names: names, Queues: true})
	if err != nil {
		return nil, err
	}
	left := slices.AppendSeq(slices.Collect(maps.Keys(held.Holders)), maps.Keys(held.Damaged))
	for name, queue := range held.Queues {
		for _, entry := range queue {
			left = append(left, name+" ticket of "+entry.Session)
		}
	}
	groups, err := store.Members(ctx, backend.MembersRequest{Groups: []string{worker.Group, worker.Resized}})
	for group, members := range groups.Members {
		for _, member := range members {
			left = append(left, group+" member "+member.Session)
		}
	}
	return left, err
}
