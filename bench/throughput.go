package main

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"
)

const perSecond = "per second"

func (t trial) name(worker, cycle int) string {
	switch t.Names {
	case "fresh":
		return t.Prefix + strconv.Itoa(worker) + "-" + strconv.Itoa(cycle)
	case "rows":
		// Each worker has rows of its own, all over the table.
		return "row-" + strconv.Itoa(rand.IntN(t.Count/t.Workers)*t.Workers+worker)
	}
	return t.Prefix + strconv.Itoa(worker)
}

func (t trial) warmUp() time.Duration { return min(t.Duration/2, time.Second) }

// timeLoops repeats a step on each worker, and gives each one's rate after a warm-up.
func timeLoops(t trial, step func(worker, cycle int) error) (rates []float64, err error) {
	counts := make([]atomic.Int64, t.Workers)
	var stop atomic.Bool
	done := make(chan error, 1)
	go func() {
		done <- together(t.Workers, func(worker int) (err error) {
			for cycle := 0; err == nil && !stop.Load(); cycle++ {
				err = step(worker, cycle)
				counts[worker].Add(1)
			}
			return err
		})
	}()
	time.Sleep(t.warmUp())
	for i := range counts {
		counts[i].Store(0)
	}
	began := time.Now()
	time.Sleep(t.Duration)
	for i := range counts {
		rates = append(rates, float64(counts[i].Load())/time.Since(began).Seconds())
	}
	stop.Store(true)
	return rates, <-done
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

func cycleOn(ctx context.Context, t trial, l locker) (figures, error) {
	var cycles atomic.Int64
	before := readCPUTimes()
	rates, err := timeLoops(t, func(worker, cycle int) error {
		cycles.Add(1)
		lock, err := l.lock(ctx, t.name(worker, cycle))
		if err != nil {
			return err
		}
		return lock.release(ctx)
	})
	after := readCPUTimes()
	each := func(used time.Duration) float64 { return 1000 * millis(used) / float64(max(cycles.Load(), 1)) }
	return figures{perSecond: sum(rates), "client's CPU, µs": each(after.own - before.own), "server's CPU, µs": each(after.others - before.others)}, err
}

func measureCycles(ctx context.Context, t trial) (figures, error) {
	l, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	defer l.close()
	return cycleOn(ctx, t, l)
}
