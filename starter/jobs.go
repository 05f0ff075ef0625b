package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/config"
)

// JobOption configures a declared job. A nil option is ignored.
type JobOption func(*job)

// WithEvenSpread is [simba.WithEvenSpread] for a partitioned job.
func WithEvenSpread() JobOption { return func(j *job) { j.even = true } }

type job struct {
	name string
	// schedule is nil for a job that is kept running.
	schedule    *simba.Schedule
	partitioned bool
	partitions  int
	even        bool
	work        simba.Work
	eachWork    simba.PartitionWork
}

// Schedule declares a job that the leader runs by a schedule, as
// [simba.Election.Schedule] does. A schedule under simba.jobs.NAME replaces this
// one whole, its timeout and attempts included. With the zero Schedule the
// configuration must give one.
//
// Declare every job before [Service.Run], which reports what is wrong with them.
func (s *Service) Schedule(name string, schedule simba.Schedule, work simba.Work, opts ...JobOption) {
	s.declare(job{name: name, schedule: &schedule, work: work}, opts)
}

// SchedulePartitions is [Service.Schedule] for [simba.Group.Schedule]. The
// configuration may also change the number of partitions.
func (s *Service) SchedulePartitions(name string, partitions int, schedule simba.Schedule, work simba.PartitionWork, opts ...JobOption) {
	s.declare(job{name: name, schedule: &schedule, partitioned: true, partitions: partitions, eachWork: work}, opts)
}

// Lead declares a long-running job, which is called once for each term as by
// [simba.Election.Run]. The configuration cannot give it a schedule.
func (s *Service) Lead(name string, work simba.Work, opts ...JobOption) {
	s.declare(job{name: name, work: work}, opts)
}

// LeadPartitions is [Service.Lead] for [simba.Group.Run].
func (s *Service) LeadPartitions(name string, partitions int, work simba.PartitionWork, opts ...JobOption) {
	s.declare(job{name: name, partitioned: true, partitions: partitions, eachWork: work}, opts)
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
		s.logger.Error("simba: a job was declared after Run, and will not run", "name", j.name)
	}
}

// Run runs the declared jobs until ctx ends, drains them, and returns nil. If a
// job is declared wrongly it starts none, even when jobs are switched off. If one
// cannot go on, as after [Service.Close], it drains the others and returns why.
// Work that fails is only reported, and is no such case.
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
	jobs, err := s.plan(declared)
	if err != nil {
		return err
	}
	if !s.config.Enabled || !s.config.SchedulingEnabled {
		jobs = nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var running sync.WaitGroup
	errs := make([]error, len(jobs))
	for i, j := range jobs {
		running.Go(func() {
			if errs[i] = j.run(ctx, s.client); errs[i] != nil {
				cancel()
			}
		})
	}
	<-ctx.Done()
	running.Wait()
	return errors.Join(errs...)
}

// plan gives the jobs that are enabled, as the configuration has changed them.
func (s *Service) plan(declared []job) (jobs []job, _ error) {
	var errs []error
	fail := func(name string, err error) { errs = append(errs, fmt.Errorf("simba: job %q: %w", name, err)) }
	configured, seen := map[string]config.Job{}, map[string]bool{}
	for _, c := range s.config.Jobs {
		configured[c.Name] = c
	}
	for _, j := range declared {
		c, found := configured[j.name]
		switch err := j.configure(c); {
		case seen[j.name]:
			fail(j.name, errors.New("it is declared twice"))
		case found && !c.Enabled:
			s.logger.Info("simba: the job is switched off", "name", j.name)
		case err != nil:
			fail(j.name, err)
		default:
			jobs = append(jobs, j)
		}
		seen[j.name] = true
	}
	for _, c := range s.config.Jobs {
		// A misspelt name would leave the real job on the program's schedule.
		if !seen[c.Name] && c.Enabled && c.Command == nil && c.Shell == "" {
			fail(c.Name, errors.New("it is configured, but the program declares no job of that name"))
		}
	}
	return jobs, errors.Join(errs...)
}

func (j *job) configure(c config.Job) error {
	schedule, err := c.Schedule(j.schedule)
	j.partitions = cmp.Or(c.Partitions, j.partitions)
	if c.Even != nil {
		j.even = *c.Even
	}
	switch {
	case err != nil:
		return err
	case j.work == nil && j.eachWork == nil:
		return errors.New("its work is nil")
	case c.Command != nil || c.Shell != "":
		return errors.New("it has a function in the program and a command in the configuration")
	case j.schedule == nil && schedule != nil:
		return errors.New("it is long-running, and cannot be given a schedule")
	case !j.partitioned && (j.partitions > 0 || j.even):
		return errors.New("it runs on one leader, and cannot be given partitions or an even spread")
	case j.partitioned && (j.partitions < 1 || j.partitions > config.MaxPartitions):
		return fmt.Errorf("it has %d partitions, and must have 1 to %d", j.partitions, config.MaxPartitions)
	}
	j.schedule = schedule
	if err := simba.ValidateName(j.name); err != nil || !j.partitioned {
		return err
	}
	return simba.ValidateName(j.name + "." + strconv.Itoa(j.partitions))
}

func (j job) run(ctx context.Context, client *simba.Client) error {
	var spread simba.GroupOption
	if j.even {
		spread = simba.WithEvenSpread()
	}
	switch {
	case j.partitioned && j.schedule != nil:
		return client.Group(j.name, j.partitions, spread).Schedule(ctx, *j.schedule, j.eachWork)
	case j.partitioned:
		return client.Group(j.name, j.partitions, spread).Run(ctx, j.eachWork)
	case j.schedule != nil:
		return client.Election(j.name).Schedule(ctx, *j.schedule, j.work)
	}
	return client.Election(j.name).Run(ctx, j.work)
}
