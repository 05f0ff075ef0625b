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
	// began is when the workers were started, which all printed times count from.
	began time.Duration
}

func (r *run) execute(ctx context.Context) (err error) {
	if r.servers, err = stores[r.store](ctx, r.record); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.servers.close()) }()
	counters, err := counter.Serve(r.record)
	if err != nil {
		return err
	}
	defer counters.Close()
	defer r.onEveryNode((*node).close)

	r.began = history.Now()
	if err := r.startWorkers(ctx, counters.Addr().String()); err != nil {
		return err
	}
	plan := newPlanner(r.options, r.faults())
	for left := r.duration; r.awaitHealth(ctx) && left > 0; left -= longestStorm {
		if err := r.injectFaults(ctx, plan, min(left, longestStorm)); err != nil {
			return err
		}
	}
	r.onEveryNode(func(n *node) { n.rest(ctx) })
	if err := r.takeCensus(ctx); err != nil {
		return err
	}
	r.onEveryNode(func(n *node) { n.terminate(ctx) })
	return ctx.Err()
}

func (r *run) startWorkers(ctx context.Context, counters string) error {
	r.setup = check.Setup{
		Lease: r.lease, Patience: r.patience, Jobs: []string{worker.CronJob}, Locks: worker.BusyLocks,
		Names: slices.Concat(worker.Led, []string{worker.CronJob}, worker.BusyLocks),
	}
	for i := range r.workers {
		n := &node{run: r, config: worker.Config{Name: fmt.Sprint("w", i+1), Lease: r.lease, Counter: counters, Rogue: r.rogue && i == 0}}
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

func (r *run) faults() []fault {
	faults := slices.Concat(processFaults, r.servers.faults)
	if len(r.servers.addrs) > 0 {
		faults = append(faults, linkFaults(r.lease)...)
	}
	return faults
}

func (r *run) injectFaults(ctx context.Context, plan *planner, duration time.Duration) error {
	for end := time.Now().Add(duration); ; {
		round, quiet := plan.next()
		errs := make([]error, len(round))
		var all sync.WaitGroup
		for i, b := range round {
			all.Go(func() { errs[i] = r.strike(ctx, b) })
		}
		all.Wait()
		if err := errors.Join(errs...); err != nil || time.Until(end) < quiet || !sleep(ctx, quiet) {
			return errors.Join(err, ctx.Err())
		}
	}
}

func (r *run) strike(ctx context.Context, b blow) error {
	sleep(ctx, b.after)
	victim := r.nodes[b.victim]
	e := history.Event{Kind: history.Fault, Text: b.name}
	if b.target != onStore {
		e.Worker = r.setup.Workers[b.victim]
	}
	e.Since = history.Now()
	if err := b.inject(ctx, victim, func() { sleep(ctx, b.hold) }); err != nil {
		return fmt.Errorf("%s: %w", b.name, err)
	}
	r.record(e)
	return nil
}

// takeCensus reads the store directly. The workers' sessions are still alive, so
// their end cannot sweep an orphan away.
func (r *run) takeCensus(ctx context.Context) error {
	redislogging.Disable()
	direct, err := backend.Open(r.servers.url(r.servers.addrs))
	if err != nil {
		return err
	}
	defer direct.Close()
	census := history.Event{Kind: history.Census, Since: history.Now()}
	await(ctx, r.patience, func() bool {
		census.Left, err = leftovers(ctx, direct, slices.Concat(r.setup.Names, worker.RareLocks))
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
	held, err := store.Holders(ctx, backend.HoldersRequest{Names: names})
	if err != nil {
		return nil, err
	}
	left := slices.AppendSeq(slices.Collect(maps.Keys(held.Holders)), maps.Keys(held.Damaged))
	groups, err := store.Members(ctx, backend.MembersRequest{Groups: []string{worker.Group}})
	for _, member := range groups.Members[worker.Group] {
		left = append(left, worker.Group+" member "+member.Session)
	}
	return left, err
}
