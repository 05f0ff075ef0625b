package starter

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/config"
	"github.com/simba-go/simba/internal/jobs"
	"github.com/simba-go/simba/internal/names"
)

// JobOption configures a declared job. A nil option is ignored.
type JobOption func(*job)

// WithEvenSpread is [simba.WithEvenSpread] for a partitioned job.
func WithEvenSpread() JobOption { return func(j *job) { j.Even = true } }

type job struct {
	jobs.Job
	partitioned bool
	work        simba.PartitionWork
}

func onLeader(work simba.Work) simba.PartitionWork {
	if work == nil {
		return nil
	}
	return func(ctx context.Context, t *simba.Term, _ int) error { return work(ctx, t) }
}

// Schedule declares a job that the leader runs by a schedule, as
// [simba.Election.Schedule] does. A schedule under simba.jobs.NAME replaces this
// one whole, its timeout and attempts included. With the zero Schedule the
// configuration must give one.
//
// Declare every job before [Service.Run], which reports what is wrong with them.
func (s *Service) Schedule(name string, schedule simba.Schedule, work simba.Work, opts ...JobOption) {
	s.declare(job{jobs.Job{Name: name, Schedule: &schedule}, false, onLeader(work)}, opts)
}

// SchedulePartitions is [Service.Schedule] for [simba.Group.Schedule]. The
// configuration may also change the number of partitions.
func (s *Service) SchedulePartitions(name string, partitions int, schedule simba.Schedule, work simba.PartitionWork, opts ...JobOption) {
	s.declare(job{jobs.Job{Name: name, Schedule: &schedule, Partitions: partitions}, true, work}, opts)
}

// Lead declares a long-running job, which is called once for each term as by
// [simba.Election.Run]. The configuration cannot give it a schedule.
func (s *Service) Lead(name string, work simba.Work, opts ...JobOption) {
	s.declare(job{jobs.Job{Name: name}, false, onLeader(work)}, opts)
}

// LeadPartitions is [Service.Lead] for [simba.Group.Run].
func (s *Service) LeadPartitions(name string, partitions int, work simba.PartitionWork, opts ...JobOption) {
	s.declare(job{jobs.Job{Name: name, Partitions: partitions}, true, work}, opts)
}

func (s *Service) declare(j job, opts []JobOption) {
	for _, opt := range opts {
		if opt != nil {
			opt(&j)
		}
	}
	s.mu.Lock()
	late := s.started
	s.jobs = append(s.jobs, j)
	s.mu.Unlock()
	if late {
		s.logger.Error("simba: a job was declared after Run, and will not run", "name", j.Name)
	}
}

// Run runs the declared jobs until ctx ends, drains them, and returns nil. They are
// spread over the replicas, as by [simba.Jobs]. If a
// job is declared wrongly it starts none, even when jobs are switched off. If one
// cannot go on, as after [Service.Close], it drains the others and returns why.
// Work that fails is only reported, and is no such case. Nor is a store that has no
// place for run records, which is tried again.
//
// Run may be called once. The client stays open after it.
func (s *Service) Run(ctx context.Context) error {
	s.mu.Lock()
	declared, again := slices.Clone(s.jobs), s.started
	s.started = true
	s.mu.Unlock()
	if again {
		return fmt.Errorf("simba: the service's jobs: %w", simba.ErrAlreadyStarted)
	}
	planned, err := s.plan(declared)
	if err != nil {
		return fmt.Errorf("simba: %w", err)
	}
	if !s.config.Enabled || !s.config.SchedulingEnabled {
		planned = nil
	}
	if len(planned) == 0 {
		<-ctx.Done()
		return nil
	}
	runner := jobs.NewRunner(s.client, jobSet, s.logger)
	for _, j := range planned {
		if err := runner.Put(j.Job, j.work); err != nil {
			return err
		}
	}
	return runner.Run(ctx)
}

// jobSet is the set in which services spread their jobs. Each job counts only for those that declare it.
const jobSet = "starter"

// plan gives the jobs that are enabled, as the configuration has changed them.
func (s *Service) plan(declared []job) (planned []job, _ error) {
	var (
		errs []error
		all  []jobs.Job
	)
	configured := map[string]config.Job{}
	for _, c := range s.config.Jobs {
		configured[c.Name] = c
		// A misspelt name would leave the real job on the program's schedule.
		if c.Enabled && !c.HasCommand() && !slices.ContainsFunc(declared, func(j job) bool { return j.Name == c.Name }) {
			errs = append(errs, jobs.Fault(c.Name, errors.New("it is configured, but the program declares no job of that name")))
		}
	}
	for _, j := range declared {
		c, found := configured[j.Name]
		switch err := j.configure(c); {
		case found && !c.Enabled:
			s.logger.Info("simba: the job is switched off", "name", j.Name)
		case err != nil:
			errs = append(errs, jobs.Fault(j.Name, err))
		default:
			planned = append(planned, j)
		}
		all = append(all, j.Job)
	}
	return planned, errors.Join(append(errs, jobs.CheckApart(all))...)
}

func (j *job) configure(c config.Job) (err error) {
	longRunning := j.Schedule == nil
	j.Job, err = c.Over(j.Job)
	switch {
	case j.work == nil:
		return errors.New("its work is nil")
	case c.HasCommand():
		return errors.New("it has a function in the program and a command in the configuration")
	case longRunning && j.Schedule != nil:
		return errors.New("it is long-running, and cannot be given a schedule")
	case !j.partitioned && (j.Partitions > 0 || j.Even):
		return errors.New("it runs on one leader, and cannot be given partitions or an even spread")
	case j.partitioned && j.Partitions == 0:
		return names.ValidateGroup(j.Name, j.Partitions)
	}
	return err
}
