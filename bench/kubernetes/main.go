// Command kubernetes measures Simba's elections beside client-go's, on an API server that it starts.
// docs/kubernetes.md has the figures.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/simba-go/simba/internal/clock"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// settle lets the requests of the start pass before any are counted.
const settle = 10 * time.Second

type options struct {
	elections, nodes, handovers int
	duration                    time.Duration
	only                        string
}

func main() {
	log.SetFlags(0)
	slog.SetLogLoggerLevel(slog.LevelWarn)
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	var o options
	flag.IntVar(&o.elections, "elections", 100, "elections that every node stands in")
	flag.IntVar(&o.nodes, "nodes", 3, "nodes, each with a client of its own")
	flag.IntVar(&o.handovers, "handovers", 30, "leaders to stop, one after another")
	flag.DurationVar(&o.duration, "duration", time.Minute, "how long to count requests")
	flag.StringVar(&o.only, "library", "", "measure only Simba, or only client-go")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o)
	if stop(); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(ctx context.Context, o options) (err error) {
	if o.nodes < 2 || o.handovers < 1 || o.handovers > o.elections || o.duration <= 0 {
		return errors.New("it takes two nodes or more, a positive duration, and from one handover to one for each election")
	}
	cluster, err := testserver.StartKubernetes(ctx, 1, "--unsafe-no-fsync=false")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	fmt.Println("| Library | Requests a second | Writes among them | Clean handover, median | Longest |\n|---|--:|--:|--:|--:|")
	for _, lib := range libraries {
		if o.only != "" && o.only != lib.name {
			continue
		}
		if err := measure(ctx, o, cluster, lib); err != nil {
			return fmt.Errorf("%s: %w", lib.name, err)
		}
	}
	return nil
}

func measure(ctx context.Context, o options, cluster *testserver.Kubernetes, lib library) (err error) {
	f, err := startFleet(ctx, o, cluster, lib)
	defer func() { err = errors.Join(err, f.close()) }()
	if err != nil {
		return err
	}
	leaders := make([]term, o.elections)
	for i := range leaders {
		if leaders[i], err = f.nextTerm(ctx, i); err != nil {
			return err
		}
	}
	if err := clock.Pause(ctx, settle); err != nil {
		return err
	}
	requests, writes := f.requests.Load(), f.writes.Load()
	if err := clock.Pause(ctx, o.duration); err != nil {
		return err
	}
	requests, writes = f.requests.Load()-requests, f.writes.Load()-writes
	if slices.ContainsFunc(f.terms, func(terms chan term) bool { return len(terms) > 0 }) {
		return errors.New("a leader changed by itself, so the machine is too busy")
	}

	took := make([]time.Duration, o.handovers)
	for i := range took {
		stopped := time.Now()
		leaders[i].stop()
		next, err := f.nextTerm(ctx, i)
		if err != nil {
			return err
		}
		took[i] = next.began.Sub(stopped).Round(time.Millisecond)
		if err := clock.Pause(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
	slices.Sort(took)
	seconds := o.duration.Seconds()
	fmt.Printf("| %s | %.1f | %.1f | %v | %v |\n", lib.name, float64(requests)/seconds, float64(writes)/seconds, took[len(took)/2], took[len(took)-1])
	return nil
}
