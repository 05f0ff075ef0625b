package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/simba-go/simba/chaos/internal/history"
)

func (r *run) faults() ([]fault, error) {
	faults := slices.Concat(processFaults, r.servers.faults)
	if len(r.servers.addrs) > 0 {
		faults = append(faults, linkFaults(r.lease)...)
	}
	if r.rollFrom != "" {
		faults = slices.DeleteFunc(faults, func(f fault) bool { return f.lossy }) // The first release is not safe under those.
	}
	if r.only == "" {
		return faults, nil
	}
	var names []string
	for _, f := range faults {
		if f.name == r.only {
			return []fault{f}, nil
		}
		names = append(names, f.name)
	}
	return nil, fmt.Errorf("%s has no fault %q: it has %s", r.store, r.only, strings.Join(slices.Compact(names), ", "))
}

// injectFaults goes on for the duration and until the store has had each of its
// faults, but for no more than one storm.
func (r *run) injectFaults(ctx context.Context, plan *planner, duration time.Duration) error {
	for began := time.Now(); ; {
		round, quiet := plan.next()
		err := r.playRound(ctx, round)
		next := time.Since(began) + quiet
		if over := next > longestStorm || next > duration && !plan.owesStoreFault(); err != nil || over || !sleep(ctx, quiet) {
			return errors.Join(err, ctx.Err())
		}
	}
}

func (r *run) playRound(ctx context.Context, round []blow) error {
	for _, b := range round {
		if b.prepare != nil {
			if err := b.prepare(ctx, r.sceneOf(ctx, b)); err != nil {
				return fmt.Errorf("before %s: %w", b.name, err)
			}
		}
	}
	errs := make([]error, len(round))
	var all sync.WaitGroup
	for i, b := range round {
		all.Go(func() {
			if err := r.strike(ctx, b); err != nil {
				errs[i] = fmt.Errorf("%s: %w", b.name, err)
			}
		})
	}
	all.Wait()
	return errors.Join(errs...)
}

func (r *run) strike(ctx context.Context, b blow) (err error) {
	sleep(ctx, b.after)
	e := history.Event{Kind: history.Fault, Text: b.name, Since: history.Now()}
	if !b.ofStore() {
		e.Worker = r.setup.Workers[b.victim]
	}
	if err := b.inject(ctx, r.sceneOf(ctx, b)); err != nil {
		return err
	}
	e.At = history.Now()
	if b.lossy {
		r.record(history.Event{Kind: history.Forgetful, Since: e.Since, At: e.At})
		e.Value, err = r.countLostCheckpoints(ctx, e.At)
	}
	r.record(e)
	return err
}
