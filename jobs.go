package simba

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/simba-go/simba/internal/engine"
)

// Jobs is a set of jobs that is spread over the clients that run it under one name, and that may change
// while it runs. Each job is an election of its own name, with that name's records and controls.
// Each client declares its own, and a job that only one declares still runs.
//
// Any client takes a job that has lost its leader. One that then leads more than its share
// hands idle jobs over. It is safe for concurrent use.
type Jobs struct {
	client   *Client
	name     string
	settings roleSettings

	mu       sync.Mutex
	declared map[string]*declaredJob
	// values is the context of Run, and nil outside of it.
	values context.Context

	// unfinished has the roles that Run must wait for. The client's lock guards it.
	unfinished map[*role]struct{}
}

type declaredJob struct {
	schedule *Schedule // nil for a daemon
	settings roleSettings
	work     atomic.Pointer[Work]
	role     *role // nil unless the set runs
}

// Jobs returns an empty set, which does not contend yet. Unlike other handles it keeps
// its jobs, so each call gives another. A bad name is reported by [Jobs.Run].
func (c *Client) Jobs(name string, opts ...JobsOption) *Jobs {
	return &Jobs{
		client: c, name: name, settings: applyOptions(c.roleSettings(), opts),
		declared: map[string]*declaredJob{}, unfinished: map[*role]struct{}{},
	}
}

// Put adds a job that runs as under [Election.Schedule], or replaces the one of that name.
// If only the work differs, the job keeps its term, and its next run is the new work.
// Otherwise the new one begins once a run in progress has ended. Put never blocks.
func (j *Jobs) Put(name string, schedule Schedule, work Work, opts ...RunOption) error {
	if err := schedule.check(name, work != nil); err != nil {
		return err
	}
	return j.put(name, &schedule, work, opts)
}

// PutDaemon is [Jobs.Put] for work that is kept running, as under [Election.Run]. It never moves for
// balance. A daemon that is replaced is drained.
func (j *Jobs) PutDaemon(name string, work Work, opts ...RunOption) error {
	if work == nil {
		return named(name, errNilWork)
	}
	return j.put(name, nil, work, opts)
}

func (j *Jobs) put(name string, schedule *Schedule, work Work, opts []RunOption) error {
	job := &declaredJob{schedule: schedule, settings: applyOptions(j.settings, opts)}
	if err := errors.Join(ValidateName(name), named(name, job.settings.validate())); err != nil {
		return err
	}
	job.work.Store(&work)
	j.mu.Lock()
	defer j.mu.Unlock()
	old := j.declared[name]
	if old != nil && schedule != nil && old.schedule != nil && schedule.isSameAs(*old.schedule) && job.settings == old.settings {
		old.work.Store(&work)
		return nil
	}
	var err error
	if j.values != nil {
		j.client.step(func() {
			if old != nil {
				j.client.engine.Retire(&old.role.Role)
			}
			err = j.start(name, job)
		})
	}
	if j.declared[name] = job; err != nil {
		delete(j.declared, name)
	}
	return err
}

// start needs the set's lock and the client's.
func (j *Jobs) start(name string, job *declaredJob) error {
	r := j.client.newRole(j.values, engine.Role{Kind: engine.Election, Name: name, DrainTimeout: job.settings.drain})
	r.giveDuty(job.settings, job.schedule)
	r.duty.Set, r.duty.onFinished = j.name, func() { delete(j.unfinished, r) }
	r.setWork(r.lead(func(ctx context.Context, t *Term) error { return (*job.work.Load())(ctx, t) }))
	if err := r.startLocked(); err != nil {
		return err
	}
	job.role, j.unfinished[r] = r, struct{}{}
	return nil
}

// Remove ends this client's part in a job, as a stop does: a run in progress may finish. It never
// blocks, and does nothing for a name that is not in the set. The job's records stay: see [Job.Forget].
func (j *Jobs) Remove(name string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if job := j.declared[name]; job != nil && job.role != nil {
		job.role.stop()
	}
	delete(j.declared, name)
}

// Names lists the jobs of the set, sorted.
func (j *Jobs) Names() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Sorted(maps.Keys(j.declared))
}

// Run stands for the set's jobs until ctx ends, and returns as [Election.Run] does. A job that
// cannot keep its record is reported and tried again, while the others go on.
func (j *Jobs) Run(ctx context.Context) error {
	c := j.client
	if err := errors.Join(ValidateName(j.name), named(j.name, j.settings.validate())); err != nil || ctx.Err() != nil {
		return err
	}
	j.mu.Lock()
	if j.values != nil {
		j.mu.Unlock()
		return named(j.name, ErrAlreadyStarted)
	}
	j.values = ctx
	var err error
	c.step(func() {
		for _, name := range slices.Sorted(maps.Keys(j.declared)) {
			if err = j.start(name, j.declared[name]); err != nil {
				return
			}
		}
	})
	j.mu.Unlock()
	if err == nil {
		select {
		case <-ctx.Done():
		case <-c.await(&c.end.drained):
			if ctx.Err() == nil {
				err = named(j.name, ErrClosed)
			}
		}
	}
	if stopErr := j.stop(); stopErr != nil {
		return named(j.name, stopErr)
	}
	return err
}

func (j *Jobs) stop() (err error) {
	c := j.client
	var roles []*role
	j.mu.Lock()
	c.step(func() {
		roles = slices.Collect(maps.Keys(j.unfinished))
		for _, r := range roles {
			c.engine.Stop(&r.Role)
		}
	})
	j.values = nil
	for _, job := range j.declared {
		job.role = nil
	}
	j.mu.Unlock()
	for _, r := range roles {
		<-c.await(&r.end.drained)
	}
	grace, cancel := context.WithTimeout(context.Background(), storeGrace)
	defer cancel()
	for _, r := range roles {
		if late := c.awaitEnding(grace, &r.end); late != nil {
			err = late
		}
	}
	return err
}
