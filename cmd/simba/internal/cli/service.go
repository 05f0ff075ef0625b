package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/cmd/simba/internal/guard"
	"github.com/simba-go/simba/internal/config"
	"github.com/simba-go/simba/internal/jobs"
	"github.com/simba-go/simba/internal/names"
)

// falseStartCooldown is the pause after a term that had too little time left to start the
// command. Without it the node would take and drop the lease in a tight loop.
const falseStartCooldown = time.Second

// serviceFlags are what run and schedule share.
type serviceFlags struct {
	globals    *globals
	settings   *settings
	partitions int
	even       bool
	listen     *string
	health     config.Health
}

func newServiceFlags(g *globals, cmd *cobra.Command) *serviceFlags {
	f := &serviceFlags{globals: g, settings: newSettings(cmd.Flags()), listen: listenFlag(cmd.Flags())}
	cmd.Flags().Var(boundedInt{&f.partitions, 1, names.MaxPartitions}, "partitions", "run one CMD for each of this many partitions, spread over the nodes")
	cmd.Flags().BoolVar(&f.even, "even", false, "keep the nodes' numbers of partitions within one of each other")
	addHealthFlags(cmd.Flags(), &f.health)
	return f
}

// serve runs the job on the command line until a signal, or its end.
func (f *serviceFlags) serve(cmd *cobra.Command, args []string, schedule *simba.Schedule) error {
	name, command, err := nameAndCommand(cmd, args)
	if err != nil {
		return err
	}
	if len(command) == 0 {
		return missingCommand(cmd)
	}
	if f.even && f.partitions == 0 {
		return errors.New("--even goes with --partitions")
	}
	j := foregroundJob(jobs.Job{Name: name, Schedule: schedule, Partitions: f.partitions, Even: f.even}, command)
	j.entry.Health = f.health
	if err := errors.Join(j.Validate(), checkHealthFlags(cmd.Flags(), f.health)); err != nil {
		return err
	}
	n, err := openNode(f.globals, f.settings, service)
	if err != nil {
		return err
	}
	defer n.close()
	// Fail now on a missing program, rather than at a failover weeks later.
	if result, ok := guard.Check(command[0]); !ok {
		return exitAs(result)
	}
	stopListening, err := n.listen(*f.listen, nil)
	if err != nil {
		return err
	}
	defer stopListening()
	go n.warnIfUnreachable()
	return n.serve(n.ctx, j)
}

func (n *node) warnIfUnreachable() {
	if err := n.connect(n.ctx); err != nil && n.ctx.Err() == nil {
		n.log.Warn("cannot reach the store; still trying", "store", backend.Redact(n.storeURL), "error", plainly(err))
	}
}

// serve contends for a job and runs it until ctx ends. One with neither schedule
// nor partitions also ends when its command does.
func (n *node) serve(ctx context.Context, j job) error {
	n.stepDownOnSignal(j.Job)
	if j.Job = n.withHealthCheck(j); j.Schedule == nil && j.Partitions == 0 {
		return n.keepRunning(ctx, j)
	}
	return j.Run(ctx, n.client, n.log, n.workOf(j))
}

// workOf gives one run of a job's command, with all that follows it.
func (n *node) workOf(j job) simba.PartitionWork {
	return func(ctx context.Context, t *simba.Term, partition int) error {
		run := execution{Command: j.commandFor(ctx, t, partition), input: j.entry.Input, tail: new(tail)}
		result, interruption := n.work(ctx, t, j, run)
		if result.Killed != "" {
			n.log.Warn("the command left processes running, which had to be killed", "name", t.Name(), "processes", result.Killed)
		}
		if j.entry.KeepOutput {
			simba.KeepOutput(ctx, run.tail.String())
		}
		err := j.failure(result, interruption)
		switch {
		case !errors.Is(interruption, context.Canceled):
			n.startHook(j, t.Name(), run.Command, result.Status, err, run.tail.String())
		case j.Schedule != nil && result.Started:
			n.startHook(j, t.Name(), run.Command, result.Status, fmt.Errorf("the run was cut off: %s", plainly(context.Cause(ctx))), run.tail.String())
		}
		return err
	}
}

// keepRunning exits as the command did, if that ended by itself or with the node.
func (n *node) keepRunning(ctx context.Context, j job) error {
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	var last guard.Result
	err := j.Run(ctx, n.client, n.log, func(workCtx context.Context, t *simba.Term, partition int) (failure error) {
		result, interruption := n.work(workCtx, t, j, execution{Command: j.commandFor(workCtx, t, partition)})
		if result.ByItself && result.Status != 0 {
			n.log.Error(describeEnd(result), "name", t.Name(), "token", t.Token())
			failure = errors.New(describeEnd(result))
		}
		if interruption == nil || ctx.Err() != nil {
			last = result
			finish()
		}
		return failure
	})
	if err != nil {
		return err
	}
	return exitAs(last)
}

// work runs a command once. It returns the context's error if the command was
// stopped or its lease lost.
func (n *node) work(ctx context.Context, t *simba.Term, j job, run execution) (guard.Result, error) {
	log := n.log.With("name", t.Name(), "token", t.Token())
	log.Debug("starting the command")
	_, run.Owed = simba.TickFrom(ctx) // The tick is claimed, so a successor would skip it.
	result, tried := n.execute(ctx, t, run)
	switch {
	case !tried:
		<-ctx.Done()
	case result.Lost && !result.Started:
		log.Warn("too little of the lease is left to start the command")
		j.StepDown(n.client, falseStartCooldown)
	case result.Lost:
		log.Warn("the lease was lost, so the command was stopped", "status", result.Status)
	default:
		log.Debug("the command ended", "status", result.Status)
		if result.ByItself {
			return result, nil
		}
		if n.ctx.Err() != nil {
			// The command gets the signal just before ctx ends. If it exits at once, even
			// with status 0, the run must still count as interrupted, so wait for ctx.
			<-ctx.Done()
		}
	}
	return result, ctx.Err()
}

// failure tells the library how a run went. A command that is to be kept running
// has failed whenever it exits.
func (j job) failure(result guard.Result, interruption error) error {
	switch {
	case errors.Is(interruption, context.DeadlineExceeded):
		return fmt.Errorf("the command was stopped at its timeout, with status %d", result.Status)
	case interruption != nil:
		return interruption
	case result.Problem != "":
		return errors.New(result.Problem)
	case result.Status != 0 || j.Schedule == nil:
		return errors.New(describeEnd(result))
	case result.Killed != "" && !result.OnlyDaemons:
		// A daemon such as gpg-agent is no part of the work, and must not cause another attempt.
		return errors.New(describeKilled(result))
	}
	return nil
}
