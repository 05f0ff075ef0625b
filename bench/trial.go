package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/pprof"
	"slices"
	"sync"
	"time"
)

// trial is one measurement, made in a process of its own.
type trial struct {
	Kind                 string
	Store, Addr, Library string
	// Prefix keeps the trial's names apart from those of the others.
	Prefix  string
	Names   string // "own" for one to each worker, "fresh" or "rows"
	Workers int
	Count   int
	// Limit makes each lock a semaphore with that many places.
	Limit int

	Duration, Hold, Lease, KeepNames time.Duration
	// Distance is what one client's round trip takes beyond that of the others.
	Distance time.Duration

	// program runs the trial, if that is not this one.
	program string
}

// figures are a trial's results, by column heading.
type figures map[string]float64

func kindOf(t trial) func(context.Context, trial) (figures, error) {
	return map[string]func(context.Context, trial) (figures, error){
		"cycles": measureCycles, "contention": measureContention, "fill": fillTables,
		"requests": measureRequests, "distance": measureDistance,
		"holding": measureHolding, "waiting": measureWaiting, "keep-alives": measureKeepAlives,
		"failover": measureFailover, "victim": playVictim,
		"leases": measureLeases, "partitions": measurePartitions, "election": measureElection,
		"ticks": measureTicks, "checkpoints": measureCheckpoints, "set": measureSet, "names": measureNames,
	}[t.Kind]
}

func (t trial) command(ctx context.Context) (*exec.Cmd, error) {
	self, err := os.Executable()
	spec, specErr := json.Marshal(t)
	cmd := exec.CommandContext(ctx, cmp.Or(t.program, self), "-trial", string(spec))
	cmd.Stderr = os.Stderr
	return cmd, errors.Join(err, specErr)
}

func (t trial) inFreshProcess(ctx context.Context) (result figures, err error) {
	cmd, err := t.command(ctx)
	if err != nil {
		return nil, err
	}
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s of %s: %w", t.Kind, t.Library, err)
	}
	return result, json.Unmarshal(out, &result)
}

// serveTrial is the fresh process. BENCH_PROFILE names a file for its CPU profile.
func serveTrial(ctx context.Context, spec string) error {
	var t trial
	if err := json.Unmarshal([]byte(spec), &t); err != nil {
		return err
	}
	measure := kindOf(t)
	if measure == nil {
		return fmt.Errorf("there is no trial %q", t.Kind)
	}
	if path := os.Getenv("BENCH_PROFILE"); path != "" {
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	// Every library gets a context with a deadline, as in a real service.
	ctx, cancel := context.WithTimeout(ctx, 2*t.Duration+5*time.Minute)
	defer cancel()
	result, err := measure(ctx, t)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}

func (t trial) open(ctx context.Context) (locker, error) {
	all := slices.Concat(librariesOf(t.Store), semaphoresOf(t.Store))
	i := slices.IndexFunc(all, func(l library) bool { return l.name == t.Library })
	if i < 0 {
		return locker{}, fmt.Errorf("there is no library %q on %s", t.Library, t.Store)
	}
	return all[i].open(ctx, t)
}

// together runs count workers, and waits for them.
func together(count int, work func(worker int) error) error {
	errs := make([]error, count)
	var all sync.WaitGroup
	for worker := range count {
		all.Go(func() { errs[worker] = work(worker) })
	}
	all.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return errs[i]
	}
	return nil
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }
