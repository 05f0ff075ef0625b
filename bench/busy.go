package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/cron"
	"github.com/simba-go/simba/internal/testing/faultproxy"
)

const distantRoundTrip = 50 * time.Millisecond

// busy measures a client whose state calls could crowd out its acquires.
func (r *run) busy(ctx context.Context) error {
	measure := func(title string, t trial) error {
		_, err := r.compare(ctx, fmt.Sprintf(title, t.Count), t, min(r.trials, 3), r.libraries()[:1])
		return err
	}
	if r.quick && r.store.name != "redis" {
		return nil // Each trial takes seconds, whatever its size.
	}
	if err := measure("%d jobs due at once", trial{Kind: "ticks", Count: r.size(3000)}); err != nil || r.store.name == "sqlite" {
		return err
	}
	proxy, err := faultproxy.Start(r.store.addr)
	if err != nil {
		return err
	}
	defer proxy.Close()
	proxy.Delay(faultproxy.Both, distantRoundTrip/2)
	return errors.Join(
		measure("%d jobs due at once, 50 ms away", trial{Kind: "ticks", Count: r.size(1000), Addr: proxy.Addr()}),
		measure("%d partitions that checkpoint every second, 50 ms away", trial{Kind: "checkpoints", Count: r.size(1024), Addr: proxy.Addr(), Lease: r.lease(shortLease)}))
}

// measureTicks times the first tick that finds all of t.Count jobs waiting, and a free lock beside it.
func measureTicks(ctx context.Context, t trial) (figures, error) {
	client, err := t.client(ctx)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	period := time.Duration(1+min(t.Count/250, 4)) * time.Second
	schedule, err := cron.Parse(fmt.Sprintf("*/%d * * * * *", period/time.Second))
	if err != nil {
		return nil, err
	}
	var (
		mu   sync.Mutex
		late = map[time.Time][]float64{}
		full = make(chan time.Time, 100)
	)
	for i := range t.Count {
		go client.Election(t.name(i, 0)).Schedule(ctx, schedule, func(ctx context.Context, _ *simba.Term) error { //nolint:errcheck // the trial would time out
			tick, _ := simba.TickFrom(ctx)
			mu.Lock()
			defer mu.Unlock()
			if late[tick.Time] = append(late[tick.Time], millis(time.Since(tick.Time))); len(late[tick.Time]) == t.Count {
				full <- tick.Time
			}
			return nil
		})
	}
	next := func() (time.Time, error) {
		select {
		case tick := <-full:
			return tick, nil
		case <-ctx.Done():
			return time.Time{}, ctx.Err()
		}
	}
	// The first may have come while jobs were still being taken up.
	tick, err := next()
	if err != nil {
		return nil, err
	}
	time.Sleep(time.Until(tick.Add(period + distantRoundTrip)))
	began := time.Now()
	held, err := client.Lock(t.Prefix + "free").Acquire(ctx)
	locking := millis(time.Since(began))
	if err = errors.Join(err, held.Close()); err == nil {
		tick, err = next()
	}
	if err != nil {
		return nil, err
	}
	mu.Lock()
	defer mu.Unlock()
	return figures{"the last start, ms": slices.Max(late[tick]), "a free lock meanwhile, ms": locking}, nil
}

// measureCheckpoints kills one of two members, and times until the other owns every partition.
func measureCheckpoints(ctx context.Context, t trial) (figures, error) {
	survivor, err := t.client(ctx)
	if err != nil {
		return nil, err
	}
	victim, kill, err := mortalClient(ctx, t)
	if err != nil {
		return nil, err
	}
	var failed atomic.Int64
	f := &fleet{trial: t, owners: make([]*simba.Client, t.Count)}
	f.work = func(ctx context.Context, client *simba.Client, term *simba.Term) {
		for ticks := time.Tick(time.Second); ctx.Err() == nil; {
			if term.Checkpoint(ctx, []byte("offset")) != nil && ctx.Err() == nil && client == survivor {
				failed.Add(1)
			}
			select {
			case <-ticks:
			case <-ctx.Done():
			}
		}
	}
	f.join(ctx, survivor)
	f.join(ctx, victim)
	if _, err := f.settle(ctx, time.Now(), []*simba.Client{survivor, victim}); err != nil {
		return nil, err
	}
	time.Sleep(t.Lease / 2)
	kill()
	settling, err := f.settle(ctx, time.Now(), []*simba.Client{survivor})
	return figures{"all owned after a kill, ms": settling, "checkpoints that failed": float64(failed.Load())}, err
}
