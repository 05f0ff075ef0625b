package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/guard"
)

// falseStartCooldown keeps a node whose leases are too short to start a command
// from spinning.
const falseStartCooldown = time.Second

// serviceFlags are what run and schedule share.
type serviceFlags struct {
	globals    *globals
	settings   *settings
	partitions int
	even       bool
	listen     *string
}

func newServiceFlags(g *globals, cmd *cobra.Command) *serviceFlags {
	f := &serviceFlags{globals: g, settings: newSettings(cmd.Flags()), listen: listenFlag(cmd.Flags())}
	cmd.Flags().Var(boundedInt{&f.partitions, 1, 1 << 16}, "partitions", "run one CMD for each of this many partitions, spread over the nodes")
	cmd.Flags().BoolVar(&f.even, "even", false, "keep the nodes' numbers of partitions within one of each other")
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
	j := foregroundJob(name, command, f.partitions)
	j.schedule, j.even = schedule, f.even
	n, err := openNode(f.globals, f.settings, service)
	if err != nil {
		return err
	}
	defer n.close()
	// A standby must not find this out only when it is needed.
	if result, ok := guard.Check(command[0]); !ok {
		return exitAs(result)
	}
	stopListening, err := n.listen(*f.listen)
	if err != nil {
		return err
	}
	defer stopListening()
	go n.warnIfUnreachable()
	return n.outwaitSchema(j)
}

// outwaitSchema serves a job. A store that lacks the table for run records is one
// that refuses us, so it is tried again.
func (n *node) outwaitSchema(j job) error {
	for {
		err := n.serve(n.ctx, j)
		if !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		n.log.Error("the store cannot keep the job's record; still trying", "name", j.name, "error", err)
		select {
		case <-n.ctx.Done():
			return nil
		case <-time.After(n.connectTimeout):
		}
	}
}

func (n *node) warnIfUnreachable() {
	if err := n.connect(n.ctx); err != nil && n.ctx.Err() == nil {
		n.log.Warn("cannot reach the store; still trying", "store", backend.Redact(n.storeURL), "error", err)
	}
}

// serve contends for a job and runs it until ctx ends. Outside an agent, a job
// with neither schedule nor partitions also ends when its command does.
func (n *node) serve(ctx context.Context, j job) error {
	if j.partitions > 0 {
		var spread simba.GroupOption
		if j.even {
			spread = simba.WithEvenSpread()
		}
		group := n.client.Group(j.name, j.partitions, spread)
		n.stepDownOnSignal(j.name, group)
		work := func(ctx context.Context, t *simba.Term, partition int) error {
			return j.failure(n.work(ctx, t, group, j.commandFor(ctx, t, partition)))
		}
		if j.schedule != nil {
			return group.Schedule(ctx, *j.schedule, work)
		}
		return group.Run(ctx, work)
	}
	election := n.client.Election(j.name)
	n.stepDownOnSignal(j.name, election)
	work := func(ctx context.Context, t *simba.Term) error {
		return j.failure(n.work(ctx, t, election, j.commandFor(ctx, t, 0)))
	}
	switch {
	case j.schedule != nil:
		return election.Schedule(ctx, *j.schedule, work)
	case n.mode == agent:
		return election.Run(ctx, work)
	}
	return n.keepRunning(ctx, election, j)
}

// keepRunning exits as the command did, if that ended by itself or with the node.
func (n *node) keepRunning(ctx context.Context, election *simba.Election, j job) error {
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	var last guard.Result
	err := election.Run(ctx, func(workCtx context.Context, t *simba.Term) error {
		result, interruption := n.work(workCtx, t, election, j.commandFor(ctx, t, 0))
		if interruption == nil || ctx.Err() != nil {
			last = result
			finish()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return exitAs(last)
}

// work runs a command once. It returns the context's error if the command was
// stopped or its lease lost.
func (n *node) work(ctx context.Context, t *simba.Term, r role, cmd guard.Command) (guard.Result, error) {
	log := n.log.With("name", t.Name(), "token", t.Token())
	log.Debug("starting the command")
	result, tried := n.execute(ctx, t, cmd)
	switch {
	case !tried:
		<-ctx.Done()
	case result.Lost && !result.Started:
		log.Warn("too little of the lease is left to start the command", "remaining", t.Remaining())
		giveUp(ctx, t, r, falseStartCooldown)
	case result.Lost:
		log.Warn("the lease was lost, so the command was stopped", "status", result.Status)
		giveUp(ctx, t, r, 0)
	default:
		log.Debug("the command ended", "status", result.Status)
		if result.ByItself {
			return result, nil
		}
		if n.ctx.Err() != nil {
			// A signal reaches the command before the drain begins. One that yields
			// to it at once, even with status 0, has not completed.
			<-ctx.Done()
		}
	}
	return result, ctx.Err()
}

// giveUp ends a term that the guard counts as lost, even if a late keep-alive
// has saved it.
func giveUp(ctx context.Context, t *simba.Term, r role, cooldown time.Duration) {
	if t.Valid() && !errors.Is(context.Cause(ctx), simba.ErrDraining) {
		r.StepDown(cooldown)
	}
	<-ctx.Done()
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
	case result.Status != 0 || j.schedule == nil:
		return fmt.Errorf("the command exited with status %d", result.Status)
	}
	return nil
}
