package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/guard"
)

type lockFlags struct {
	nonblock     bool
	wait         time.Duration
	conflictCode int
	script       string
}

func newLock(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lock NAME [flags] -- CMD [ARG...]",
		Short: "Run a command once, holding a lock",
		Long: `Waits for the lock, runs CMD, releases the lock and exits with CMD's status. It
exits 75 if the lock was lost while CMD ran, and 69 if the store cannot be reached.`,
		Example: `  simba lock migrations -- ./migrate up
  simba lock backup -n -E 0 -c 'pg_dump shop | gzip > shop.gz'`,
	}
	s := newSettings(cmd.Flags())
	f := lockFlags{conflictCode: exitFailure}
	cmd.Flags().BoolVarP(&f.nonblock, "nonblock", "n", false, "fail rather than wait if the lock is held")
	cmd.Flags().VarP(duration{&f.wait, bareSeconds}, "wait", "w", "fail after this many `seconds`, or this duration; 0 means -n")
	cmd.Flags().VarP(exitCodeFlag(&f.conflictCode), "conflict-exit-code", "E", "the exit `code` when -n or -w fails")
	cmd.Flags().StringVarP(&f.script, "command", "c", "", "run this `string` with $SHELL -c, in place of CMD")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, command, err := nameAndCommand(cmd, args)
		if err != nil {
			return err
		}
		switch hasScript := cmd.Flags().Changed("command"); {
		case hasScript && len(command) > 0:
			return errors.New("give either -c or a command after --, not both")
		case hasScript:
			command = shellCommand(f.script)
		case len(command) == 0:
			return missingCommand(cmd)
		}
		if f.nonblock {
			f.wait = 0
		} else if !cmd.Flags().Changed("wait") {
			f.wait = forever
		}
		n, err := openNode(g, s, oneShot)
		if err != nil {
			return err
		}
		defer n.close()
		return f.run(n, foregroundJob(name, command, 0))
	}
	return cmd
}

func (f lockFlags) run(n *node, j job) error {
	t, err := n.acquire(j.name, f.wait)
	switch {
	case err == nil:
		return n.runOnce(t, j)
	case n.ctx.Err() != nil:
		return exitWith(guard.SignalStatus(n.stopSignal()))
	case errors.Is(err, simba.ErrHeld):
		n.log.Info("the lock is held", "error", err)
		return exitWith(f.conflictCode)
	}
	return unavailable(n.storeURL, err)
}

// runOnce runs a job's command under a lock, releases it, and gives the exit.
func (n *node) runOnce(t *simba.LockTerm, j job) error {
	result, tried := n.execute(n.ctx, t.Term, j.commandFor(n.ctx, t.Term, 0))
	return n.exitAfter(t.Term, result, tried, t.Close())
}

// exitAfter gives the exit of a command that ran under a lock, whose release gave err.
func (n *node) exitAfter(t *simba.Term, result guard.Result, tried bool, err error) error {
	// The guard has the last word on the deadline, since this process may have
	// been frozen while the command finished in time.
	taken := errors.Is(err, simba.ErrTermExpired) && t.Reason() != simba.ReasonDeadlinePassed
	switch {
	case !tried:
		return exitWith(guard.SignalStatus(n.stopSignal()))
	case result.Lost && !result.Started:
		return exitf(exitLost, "too little of the lock %q was left to start the command; see --loss-grace", t.Name())
	case result.Lost || taken && result.Started:
		return exitf(exitLost, "the lock %q was lost while the command ran; the command ended with status %d", t.Name(), result.Status)
	}
	return exitAs(result)
}
