package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/simba-go/simba"
)

const setNodes = 3

// jobs measures a large set of jobs at rest, and a handover within it.
func (r *run) jobs(ctx context.Context) error {
	if r.store.name == "sqlite" || r.quick && r.store.name != "redis" {
		return nil // SQLite has no socket at which to count, and a trial takes seconds.
	}
	t := trial{Kind: "set", Count: r.size(3000), Duration: 15 * r.duration, Lease: r.lease(defaultLease)}
	_, err := r.compare(ctx, fmt.Sprintf("%d jobs on %d nodes", t.Count, setNodes), t, 1, r.libraries()[:1])
	return err
}

// measureSet lets the first node take every job before the others start.
func measureSet(ctx context.Context, t trial) (figures, error) {
	t, proxy, err := t.behindProxy()
	if err != nil {
		return nil, err
	}
	var (
		nodes []*simba.Client
		began time.Time
	)
	for i := range setNodes {
		client, err := t.client(ctx, simba.WithMetadata(map[string]string{"host": fmt.Sprint("host-", i)}))
		if err != nil {
			return nil, err
		}
		defer client.Close()
		set := client.Jobs(t.Prefix)
		for job := range t.Count {
			err = errors.Join(err, set.Put(t.name(job, 0), simba.Every(365*24*time.Hour), func(context.Context, *simba.Term) error { return nil }))
		}
		go set.Run(ctx) //nolint:errcheck // the trial would time out
		if nodes = append(nodes, client); err == nil && i == 0 {
			err = awaitSpread(ctx, nodes, t.Count)
			began = time.Now()
		}
		if err != nil {
			return nil, err
		}
	}
	if err := awaitSpread(ctx, nodes, t.Count); err != nil {
		return nil, err
	}
	result := figures{"within a tenth of even after, ms": millis(time.Since(began))}
	result["idle requests "+perSecond] = requestRate(t, proxy)
	result["the most on one node"] = float64(slices.Max(ledBy(nodes)))
	times, err := timeHandovers(ctx, nodes[0].Election(t.name(0, 0)))
	if err != nil {
		return nil, err
	}
	result["a handover, ms"], result["the longest, ms"] = times[len(times)/2], slices.Max(times)
	return result, nil
}

func ledBy(nodes []*simba.Client) []int {
	counts := make([]int, len(nodes))
	for i, node := range nodes {
		counts[i] = len(slices.DeleteFunc(node.Snapshot().Elections, func(e simba.ElectionSnapshot) bool { return e.Status != simba.StatusLeader }))
	}
	return counts
}

func awaitSpread(ctx context.Context, nodes []*simba.Client, jobs int) (err error) {
	for ; err == nil; err = pause(ctx, 100*time.Millisecond) {
		counts, led := ledBy(nodes), 0
		for _, count := range counts {
			led += count
		}
		if led == jobs && 10*(slices.Max(counts)-1)*len(nodes) <= 11*jobs {
			break
		}
	}
	return err
}

// timeHandovers passes a job from each host to the next, and gives the times in order.
func timeHandovers(ctx context.Context, job *simba.Election) (times []float64, _ error) {
	for i := range 2 * setNodes {
		host, began := fmt.Sprint("host-", i%setNodes), time.Now()
		switch holder, err := job.Handover(ctx, simba.ToHost(host)); {
		case i == 0 && errors.Is(err, simba.ErrNoStandby): // It is led there already.
		case err != nil:
			return nil, err
		case holder.Metadata["host"] != host:
			return nil, fmt.Errorf("%s took over in place of %s", holder.Metadata["host"], host)
		default:
			times = append(times, millis(time.Since(began)))
		}
	}
	slices.Sort(times)
	return times, nil
}
