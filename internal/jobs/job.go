// Package jobs is a declared job: what it is, when it is valid and how it runs. Package
// starter declares jobs whose work is a function, and the command those whose work is a
// program.
package jobs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/names"
)

// Job says when and where some work runs.
type Job struct {
	Name string
	// Schedule is nil for a job that is kept running.
	Schedule *simba.Schedule
	// Partitions is zero for a job that runs on one leader.
	Partitions int
	// Even asks for the even spread of the partitions.
	Even bool
	// Options go to the library with it.
	Options []simba.RunOption
}

// Validate refuses a job that could never run.
func (j Job) Validate() error {
	if j.Schedule != nil {
		if err := j.Schedule.Validate(); err != nil {
			return err
		}
	}
	switch {
	case j.Partitions != 0:
		return names.ValidateGroup(j.Name, j.Partitions)
	case j.Even:
		return errors.New("even goes with partitions")
	}
	return names.Validate(j.Name)
}

// Fault names the job that an error is about.
func Fault(name string, err error) error { return fmt.Errorf("job %.130q: %w", name, err) }

// CheckApart refuses jobs that would contend with each other for a lease.
func CheckApart(jobs []Job) error {
	var errs []error
	partitions := map[string]int{}
	for _, j := range jobs {
		if _, seen := partitions[j.Name]; seen {
			errs = append(errs, Fault(j.Name, errors.New("it is declared twice")))
		}
		partitions[j.Name] = j.Partitions
	}
	for _, j := range jobs {
		if group, partition, ok := names.CutPartition(j.Name); ok && j.Partitions == 0 && partition < partitions[group] {
			errs = append(errs, Fault(j.Name, fmt.Errorf("its lease is also that of a partition of %q", group)))
		}
	}
	return errors.Join(errs...)
}

const firstStateRetry, maxStateRetry = time.Second, 10 * time.Second

// Run stands for the job until ctx ends. On one leader, the work's partition is 0.
//
// A store that has no place for run records is tried again, since its table may be
// missing or forbidden only for the moment, as during a restore.
func (j Job) Run(ctx context.Context, client *simba.Client, log *slog.Logger, work simba.PartitionWork) error {
	for delay := firstStateRetry; ; delay = min(2*delay, maxStateRetry) {
		err := j.stand(ctx, client, work)
		if !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		log.Error("simba: the store cannot keep the job's record; still trying", "name", j.Name, "error", err)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(delay):
		}
	}
}

func (j Job) stand(ctx context.Context, client *simba.Client, work simba.PartitionWork) error {
	switch {
	case j.Partitions > 0 && j.Schedule != nil:
		return j.group(client).Schedule(ctx, *j.Schedule, work, j.Options...)
	case j.Partitions > 0:
		return j.group(client).Run(ctx, work, j.Options...)
	case j.Schedule != nil:
		return client.Election(j.Name).Schedule(ctx, *j.Schedule, onLeader(work), j.Options...)
	}
	return client.Election(j.Name).Run(ctx, onLeader(work), j.Options...)
}

func onLeader(work simba.PartitionWork) simba.Work {
	return func(ctx context.Context, t *simba.Term) error { return work(ctx, t, 0) }
}

// StepDown hands over all that the client holds of the job.
func (j Job) StepDown(client *simba.Client, cooldown time.Duration) {
	if j.Partitions > 0 {
		j.group(client).StepDown(cooldown)
	} else {
		client.Election(j.Name).StepDown(cooldown)
	}
}

func (j Job) group(client *simba.Client) *simba.Group {
	if j.Even {
		return client.Group(j.Name, j.Partitions, simba.WithEvenSpread())
	}
	return client.Group(j.Name, j.Partitions)
}
