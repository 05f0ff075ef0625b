package main

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine/assign"
)

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// measureLeases holds t.Count locks on one session, for t.Duration.
func measureLeases(ctx context.Context, t trial) (figures, error) {
	const workers = 500
	var watch sessionWatch
	client, err := t.client(ctx)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	terms := make([]*simba.LockTerm, t.Count)
	forAll := func(do func(i int) error) (float64, error) {
		began := time.Now()
		err := together(workers, func(worker int) (err error) {
			for i := worker; i < len(terms) && err == nil; i += workers {
				err = do(i)
			}
			return err
		})
		return millis(time.Since(began)), err
	}
	heap := liveHeap()
	acquiring, err := forAll(func(i int) (err error) {
		terms[i], err = client.Lock(t.name(i, 0)).Acquire(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	stop := client.Subscribe(watch.hear)
	time.Sleep(t.Duration)
	stop()
	heap = liveHeap() - heap
	releasing, err := forAll(func(i int) error { return terms[i].Release(ctx) })
	return watch.addTo(figures{"acquire all, ms": acquiring, "release all, ms": releasing, "heap, MiB": heap / (1 << 20)}), err
}

// fleet runs one group on clients of this process, and knows who works on what.
type fleet struct {
	trial
	mu     sync.Mutex
	owners []*simba.Client
	// work, if set, runs under each term.
	work func(context.Context, *simba.Client, *simba.Term)
}

func (f *fleet) join(ctx context.Context, client *simba.Client) {
	go client.Group(f.Prefix, f.Count).Run(ctx, func(ctx context.Context, term *simba.Term, partition int) error { //nolint:errcheck // settle would time out
		f.mu.Lock()
		f.owners[partition] = client
		f.mu.Unlock()
		if f.work != nil {
			f.work(ctx, client, term)
		}
		return nil
	})
}

// assigned is who should own each partition. It follows from the members' session
// ids, so it changes if a busy host makes one of them lose its session.
func (f *fleet) assigned(members []*simba.Client) []*simba.Client {
	byID := map[string]*simba.Client{}
	for _, member := range members {
		byID[member.Snapshot().Session.ID] = member
	}
	ids := slices.Sorted(maps.Keys(byID))
	want := make([]*simba.Client, f.Count)
	for partition, owner := range assign.Plain(f.Count, ids) {
		want[partition] = byID[ids[owner]]
	}
	return want
}

func (f *fleet) settle(ctx context.Context, began time.Time, members []*simba.Client) (float64, error) {
	var want []*simba.Client
	var computed time.Time
	err := retry(ctx, func() (bool, error) {
		if time.Since(computed) > f.Lease { // on every look, it would slow what is timed
			want, computed = f.assigned(members), time.Now()
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		return slices.Equal(f.owners, want), nil
	})
	return millis(time.Since(began)), err
}

func measurePartitions(ctx context.Context, t trial) (figures, error) {
	f := &fleet{trial: t, owners: make([]*simba.Client, t.Count)}
	var members []*simba.Client
	for range t.Workers - 1 {
		client, err := t.client(ctx)
		if err != nil {
			return nil, err
		}
		f.join(ctx, client)
		members = append(members, client)
	}
	if _, err := f.settle(ctx, time.Now(), members); err != nil {
		return nil, err
	}

	last, kill, err := mortalClient(ctx, t)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	f.join(ctx, last)
	joining, joinErr := f.settle(ctx, began, append(members, last))
	kill()
	dying, killErr := f.settle(ctx, time.Now(), members)
	return figures{"settle after a join, ms": joining, "settle after a kill, ms": dying}, errors.Join(joinErr, killErr)
}

// mortalClient can be cut off for good, which to the store is a kill.
func mortalClient(ctx context.Context, t trial) (client *simba.Client, kill func(), err error) {
	if t.Store != "sqlite" {
		t, proxy, err := t.behindProxy()
		if err != nil {
			return nil, nil, err
		}
		client, err = t.client(ctx)
		return client, func() { _ = proxy.Close() }, err
	}
	store, err := backend.Open(storeURL(t.Store, t.Addr))
	if err == nil {
		client, err = simba.New(store, t.options()...)
	}
	if err != nil {
		return nil, nil, err
	}
	return client, func() { _ = store.Close() }, client.Ready(ctx)
}

// measureElection has each leader of t.Workers candidates stop in turn.
func measureElection(ctx context.Context, t trial) (figures, error) {
	elected := make(chan *simba.Election, t.Workers)
	for range t.Workers {
		client, err := t.client(ctx)
		if err != nil {
			return nil, err
		}
		election := client.Election(t.Prefix)
		if err := election.Start(simba.Callbacks{OnElected: func(*simba.Term) { elected <- election }}); err != nil {
			return nil, err
		}
	}
	var handovers []float64
	for leader := <-elected; len(handovers) < min(t.Workers-1, 9); {
		time.Sleep(t.Hold)
		began := time.Now()
		if err := leader.Stop(ctx); err != nil {
			return nil, err
		}
		select {
		case leader = <-elected:
			handovers = append(handovers, millis(time.Since(began)))
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return figures{"handover, ms": median(handovers)}, nil
}
