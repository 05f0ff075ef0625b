package jobs

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/simba-go/simba"
)

// Runner runs many jobs, which may change meanwhile. Those on one leader are spread over the nodes as a set.
type Runner struct {
	client *simba.Client
	log    *slog.Logger
	set    *simba.Jobs

	mu sync.Mutex
	// groups keeps one that was removed, since its successor must wait for it.
	groups map[string]*group
	// ctx is that of Run, and fail ends it. Both are nil before.
	ctx     context.Context
	fail    func(error)
	running sync.WaitGroup
}

type group struct {
	Job
	work simba.PartitionWork // nil once it is removed
	stop context.CancelFunc
	done chan struct{}
}

// NewRunner names the set that its jobs are spread in.
func NewRunner(client *simba.Client, set string, log *slog.Logger) *Runner {
	return &Runner{client: client, log: log, set: client.Jobs(set), groups: map[string]*group{}}
}

// Put adds a valid job, or replaces the one of its name.
func (r *Runner) Put(j Job, work simba.PartitionWork) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.removeGroup(j.Name)
	switch {
	case j.Partitions == 0 && j.Schedule != nil:
		return r.set.Put(j.Name, *j.Schedule, onLeader(work), j.Options...)
	case j.Partitions == 0:
		return r.set.PutDaemon(j.Name, onLeader(work), j.Options...)
	}
	r.set.Remove(j.Name)
	before, g := r.groups[j.Name], &group{Job: j, work: work}
	if r.groups[j.Name] = g; r.ctx != nil && r.ctx.Err() == nil {
		r.start(g, before)
	}
	return nil
}

// Remove stops a job, and does not wait for it.
func (r *Runner) Remove(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.removeGroup(name)
	r.set.Remove(name)
}

func (r *Runner) removeGroup(name string) {
	if g := r.groups[name]; g != nil {
		if g.work = nil; g.stop != nil {
			g.stop()
		}
	}
}

func (r *Runner) start(g, before *group) {
	ctx, stop := context.WithCancel(r.ctx)
	work := g.work
	g.stop, g.done = stop, make(chan struct{})
	r.running.Go(func() {
		defer close(g.done)
		if before != nil && before.done != nil {
			<-before.done
		}
		// One that was removed may have outlasted its drain, which is no reason to stop the others.
		if err := g.Run(ctx, r.client, r.log, work); err != nil && (ctx.Err() == nil || r.ctx.Err() != nil) {
			r.fail(err)
		}
	})
}

// Run stands for the jobs until ctx ends, or one cannot go on. It may be called once.
func (r *Runner) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		failing  sync.Mutex
		failures []error
	)
	r.mu.Lock()
	r.ctx, r.fail = ctx, func(err error) {
		failing.Lock()
		defer failing.Unlock()
		failures = append(failures, err)
		cancel()
	}
	for _, g := range r.groups {
		if g.work != nil {
			r.start(g, nil)
		}
	}
	r.mu.Unlock()
	r.fail(r.set.Run(ctx))
	r.mu.Lock() // No Put starts another now.
	defer r.mu.Unlock()
	r.running.Wait()
	return errors.Join(failures...)
}
