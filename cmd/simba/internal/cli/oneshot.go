package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/cmd/simba/internal/guard"
	"github.com/simba-go/simba/internal/jobs"
)

// commandFollowsName marks the subcommands whose CMD needs no "--" before it.
const commandFollowsName = "command-follows-name"

// oneShotFlags are what lock and once share.
type oneShotFlags struct {
	script  string
	maxTime time.Duration
}

func newOneShotFlags(cmd *cobra.Command) *oneShotFlags {
	f := new(oneShotFlags)
	cmd.Annotations = map[string]string{commandFollowsName: ""}
	cmd.Flags().StringVarP(&f.script, "command", "c", "", "run this `string` with $SHELL -c, in place of CMD")
	cmd.Flags().Var(duration{&f.maxTime, bareSeconds}, "max-time", "stop CMD after this long, and exit 124")
	return f
}

// leaveCommandUnparsed makes cobra stop at NAME, since it would take CMD's flags for
// ours. [oneShotFlags.job] reads on from there.
func leaveCommandUnparsed(root *cobra.Command, args []string) {
	cmd, _, _ := root.Find(args)
	if _, marked := cmd.Annotations[commandFollowsName]; marked {
		cmd.Flags().SetInterspersed(false)
	}
}

// job reads "NAME [flags] [--] CMD…". Call it before any flag's value is used.
func (f *oneShotFlags) job(cmd *cobra.Command, args []string) (job, error) {
	if len(args) == 0 {
		return job{}, missingName(cmd)
	}
	flags := cmd.Flags()
	if err := flags.Parse(args[1:]); err != nil {
		return job{}, err
	}
	name, command := args[0], flags.Args()
	switch {
	case flags.Changed("help"):
		return job{}, pflag.ErrHelp
	case flags.Changed("command") && len(command) > 0:
		return job{}, fmt.Errorf("give either -c or a command, not both; -c takes one string, and %q follows it", command[0])
	case flags.Changed("command"):
		command = shellCommand(f.script)
	case len(command) == 0:
		return job{}, missingCommand(cmd)
	case strings.Contains(command[0], "://"):
		return job{}, fmt.Errorf("%q is no command: a store's URL goes after --store", command[0])
	}
	j := foregroundJob(jobs.Job{Name: name}, command)
	j.command.Leave, j.maxTime = guard.LeaveDaemons, f.maxTime
	return j, simba.ValidateName(name)
}

// shot is how the one run of lock or once went.
type shot struct {
	guard.Result
	tried, timedOut bool
}

// shoot runs a job's command for up to its --max-time. Only a signal or the loss of the
// lock stops it sooner: ctx merely carries the tick.
func (n *node) shoot(ctx context.Context, t *simba.Term, j job) (s shot) {
	limited := n.ctx
	if j.maxTime > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(limited, j.maxTime)
		defer cancel()
	}
	s.Result, s.tried = n.execute(limited, t, execution{Command: j.commandFor(ctx, t, 0)})
	s.timedOut = errors.Is(limited.Err(), context.DeadlineExceeded) && !s.ByItself && s.Problem == ""
	return s
}

// runOnce runs a job's command under a lock, releases it, and gives the exit.
func (n *node) runOnce(t *simba.LockTerm, j job) error {
	s := n.shoot(n.ctx, t.Term, j)
	return n.exitAfter(t.Term, j, s, t.Close())
}

// exitAfter gives the exit of a command that ran under a lock, whose release gave err.
func (n *node) exitAfter(t *simba.Term, j job, s shot, err error) error {
	// The guard decides whether the deadline was missed: this process may have been frozen
	// past it while the command finished in time. Any other loss counts, such as to `simba release`.
	taken := errors.Is(err, simba.ErrTermExpired) && t.Reason() != simba.ReasonDeadlinePassed
	switch {
	case s.Lost && !s.Started:
		return exitf(exitLost, "too little of the lock %q was left to start the command; see --loss-grace", t.Name())
	case s.Lost || taken && s.Started:
		return exitf(exitLost, "the lock %q was lost while the command ran; the command ended with status %d", t.Name(), s.Status)
	case s.timedOut:
		return exitf(exitCutShort, "the command was stopped at its --max-time of %v", j.maxTime)
	case !s.tried:
		return exitWith(guard.SignalStatus(n.stopSignal()))
	}
	return exitAs(s.Result)
}
