package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/simba-go/simba/internal/testing/faultproxy"
)

const (
	defaultLease = 15 * time.Second
	shortLease   = 3 * time.Second
)

var goroutineCounts = []int{1, 64}

// lease shortens what is measured in leases, for a quick run. Not much further: a
// trial fails if it loses a lock, and CI's host is busy.
func (r *run) lease(full time.Duration) time.Duration {
	if r.quick {
		return 2 * time.Second
	}
	return full
}

func (r *run) cyclesOf(ctx context.Context, title string, t trial, trials int, libraries []library) (rows []chartRow, err error) {
	t.Kind = "cycles"
	for _, t.Workers = range goroutineCounts {
		label := fmt.Sprintf("goroutines: %d", t.Workers)
		ratios, err := r.compare(ctx, title+", "+label, t, trials, libraries)
		if err != nil {
			return nil, err
		}
		for _, each := range ratios {
			if each.peer != bare {
				rows = append(rows, chartRow{r.store.name + ", " + label, each})
			}
		}
	}
	return rows, nil
}

func (r *run) libraries() []library { return librariesOf(r.store.name) }

// leased leaves out the locks that need a connection each, and never expire.
func (r *run) leased() []library {
	return slices.DeleteFunc(r.libraries(), func(l library) bool { return !l.leased })
}

// rivals is Simba, and the peer that it is compared with if the store has one.
func (r *run) rivals() []library {
	leased := r.leased()
	return leased[:min(len(leased), 2)]
}

func (r *run) cycles(ctx context.Context) error {
	if r.store.name == "zookeeper" && !r.quick {
		// The server's compiler must have warmed up to both libraries.
		if _, err := r.collect(ctx, trial{Kind: "cycles", Workers: 16, Duration: 4 * time.Second}, 1, r.rivals()); err != nil {
			return err
		}
	}
	libraries := r.libraries()
	if r.earlier != "" {
		libraries = []library{{name: ours}, {name: earlier}}
	}
	rows, err := r.cyclesOf(ctx, "Lock and release", trial{Duration: r.duration}, r.trials, libraries)
	r.chart = append(r.chart, rows...)
	return err
}

func (r *run) freshNames(ctx context.Context) error {
	_, err := r.cyclesOf(ctx, "Names never seen before", trial{Names: "fresh", Duration: r.duration}, r.trials, r.leased())
	return err
}

func (r *run) delayed(ctx context.Context) error {
	if r.store.name == "sqlite" {
		return nil
	}
	proxy, err := faultproxy.Start(r.store.addr)
	if err != nil {
		return err
	}
	defer proxy.Close()
	proxy.Delay(faultproxy.Both, time.Millisecond)
	_, err = r.cyclesOf(ctx, "1 ms of delay each way", trial{Addr: proxy.Addr(), Duration: r.duration}, r.trials, r.leased())
	return err
}

func (r *run) millionRows(ctx context.Context) error {
	if !slices.Contains([]string{"postgres", "mariadb", "mysql"}, r.store.name) {
		return nil
	}
	rows := r.size(1_000_000)
	if _, err := r.collect(ctx, trial{Kind: "fill", Count: rows}, 1, r.libraries()[:1]); err != nil {
		return err
	}
	_, err := r.cyclesOf(ctx, fmt.Sprintf("Random names among %d rows", rows), trial{Names: "rows", Count: rows, Duration: r.long}, 1, r.rivals())
	return err
}

func (r *run) idle(ctx context.Context) error {
	lease, libraries := r.lease(shortLease), r.leased()
	window := lease
	if r.quick {
		window = lease / 3
	}
	title := fmt.Sprint("Keep-alives beside 64 goroutines, at a lease of ", lease)
	if _, err := r.compare(ctx, title, trial{Kind: "keep-alives", Workers: 64, Lease: lease, Duration: window}, 1, libraries[:1]); err != nil || r.store.name == "sqlite" {
		return err
	}
	holding := trial{Kind: "holding", Count: r.size(1000), Lease: lease, Duration: window}
	if _, err := r.compare(ctx, fmt.Sprintf("Holding %d locks, at a lease of %v", holding.Count, lease), holding, 1, libraries[:2]); err != nil {
		return err
	}
	waiting := trial{Kind: "waiting", Count: r.size(100), Lease: lease, Duration: window}
	_, err := r.compare(ctx, fmt.Sprintf("Waiting for %d locks, at a lease of %v", waiting.Count, lease), waiting, 1, libraries[:2])
	return err
}

func (r *run) failover(ctx context.Context) error {
	lease := r.lease(shortLease)
	t := trial{Kind: "failover", Lease: lease, Hold: lease / 4}
	_, err := r.compare(ctx, fmt.Sprint("Failover at a lease of ", lease), t, min(r.trials, 3), r.rivals())
	return err
}

func (r *run) scale(ctx context.Context) error {
	var trials []trial
	for _, count := range []int{1000, 10_000, 100_000} {
		// Long enough for one keep-alive with all of them.
		trials = append(trials, trial{Kind: "leases", Count: r.size(count), Duration: r.lease(defaultLease / 2)})
	}
	for _, count := range []int{256, 4096} {
		trials = append(trials, trial{Kind: "partitions", Count: r.size(count), Workers: 10, Lease: r.lease(shortLease)})
	}
	trials = append(trials, trial{Kind: "election", Count: r.size(100), Workers: r.size(100), Lease: r.lease(shortLease), Hold: r.duration / 5})
	if r.quick {
		trials = []trial{trials[0], trials[4], trials[5]}
	}
	for _, t := range trials {
		if _, err := r.compare(ctx, fmt.Sprintf("Scale, %s: %d", t.Kind, t.Count), t, 1, r.libraries()[:1]); err != nil {
			return err
		}
	}
	return nil
}

// command times `simba lock NAME -- true`, built as a release is, beside flock(1).
func (r *run) command(ctx context.Context) error {
	if r.store.name != "redis" {
		return nil
	}
	dir, err := os.MkdirTemp("", "simba-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "simba")
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", binary, "./cmd/simba")
	build.Dir, build.Env, build.Stderr = "..", append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err := build.Run(); err != nil {
		return err
	}
	commands := [][]string{
		{binary, "lock", "job", "--store", storeURL(r.store.name, r.store.addr), "--", "true"},
		{"flock", filepath.Join(dir, "lock"), "true"},
	}
	times := make([][]float64, len(commands))
	for range 10 * r.trials {
		for i, command := range commands {
			began := time.Now()
			if err := exec.CommandContext(ctx, command[0], command[1:]...).Run(); err != nil {
				return fmt.Errorf("%s: %w", filepath.Base(command[0]), err)
			}
			times[i] = append(times[i], millis(time.Since(began)))
		}
	}
	built, err := os.Stat(binary)
	if err != nil {
		return err
	}
	fmt.Printf("\n### The command\n\n`simba lock job -- true`: %s ms; flock: %s ms; the binary has %.1f MiB.\n",
		summary(times[0]), summary(times[1]), float64(built.Size())/(1<<20))
	return nil
}
