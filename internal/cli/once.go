package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/guard"
)

const outagePollInterval = 100 * time.Millisecond

type onceFlags struct {
	cron, zone string
	tolerance  time.Duration
	force      bool
}

func newOnce(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "once NAME --cron SPEC [flags] -- CMD [ARG...]",
		Short: "Run a command on one of the hosts whose crontab has it",
		Long: `For the same crontab line on many hosts. One caller claims the latest tick of SPEC
and runs CMD, and the others exit 0 in silence once they see that claim. It
exits 69 if the store cannot be reached, and 1 if the tick stays unclaimed.`,
		Example: `  30 2 * * *  simba once backup --cron '30 2 * * *' -- ./backup
  simba once backup --force -- ./backup`,
	}
	s := newSettings(cmd.Flags())
	f := onceFlags{tolerance: 5 * time.Minute}
	cmd.Flags().StringVar(&f.cron, "cron", "", "the cron `expression` by which this is called")
	cmd.Flags().StringVar(&f.zone, "zone", "Local", "the time `zone` of --cron, such as Europe/Berlin")
	cmd.Flags().Var(duration{&f.tolerance, positive}, "tolerance", "how late a call may be for its tick, and how long it waits for the lock")
	cmd.Flags().BoolVar(&f.force, "force", false, "run now, under the lock, and claim no tick")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, command, err := nameAndCommand(cmd, args)
		if err != nil {
			return err
		}
		if len(command) == 0 {
			return missingCommand(cmd)
		}
		var schedule simba.Schedule
		if cmd.Flags().Changed("cron") {
			schedule, err = parseCron(f.cron, f.zone)
		} else if !f.force {
			err = errors.New("--cron is missing: give the expression of the crontab line")
		}
		if err != nil {
			return err
		}
		g.store.manyHosts = true
		n, err := openNode(g, s, oneShot)
		if err != nil {
			return err
		}
		defer n.close()
		// A host that lacks the command must leave the tick to one that has it.
		if result, ok := guard.Check(command[0]); !ok {
			return exitAs(result)
		}
		j := foregroundJob(name, command, 0)
		if f.force {
			return n.runNow(j, f.tolerance)
		}
		if !n.log.Enabled(n.ctx, slog.LevelWarn) {
			n.client.Subscribe(warnOfTicks(g.log.logger(slog.LevelWarn)))
		}
		j.schedule = new(schedule.WithCatchUp(f.tolerance))
		return n.runTick(j)
	}
	return cmd
}

// warnOfTicks logs what a crontab's owner must hear of, and no other warning.
func warnOfTicks(log *slog.Logger) func(simba.Event) {
	return func(e simba.Event) {
		switch e.Type {
		case simba.EventScheduleWarning:
			log.Warn("simba: schedule warning", "name", e.Name, "error", e.Err)
		case simba.EventTicksMissed:
			log.Warn("simba: ticks missed", "name", e.Name, "missed", e.Missed, "first", e.FirstMissed, "tick", e.Tick.Time)
		case simba.EventTickInterrupted:
			log.Warn("simba: tick interrupted", "name", e.Name, "tick", e.Tick.Time)
		}
	}
}

func (n *node) runNow(j job, wait time.Duration) error {
	t, err := n.acquire(j.name, wait)
	if err != nil {
		return n.notRun(err)
	}
	return n.runOnce(t, j)
}

// runTick runs a job's command if this caller claims the tick, and gives the exit.
func (n *node) runTick(j job) error {
	ctx, stop := context.WithCancel(n.ctx)
	defer stop()
	var claimed atomic.Bool
	n.onOutage(ctx, func() {
		if !claimed.Load() {
			stop()
		}
	})

	var (
		term   *simba.Term
		result guard.Result
		tried  bool
	)
	ran, err := n.client.Lock(j.name).Once(ctx, *j.schedule, func(ctx context.Context, t *simba.Term) error {
		claimed.Store(true)
		term = t
		// Nobody else will run the tick now, so only a signal or a loss stops it.
		result, tried = n.execute(n.ctx, t, j.commandFor(ctx, t, 0))
		if result.Lost || !result.ByItself && n.ctx.Err() != nil {
			stop() // so that the run is recorded as interrupted
			<-ctx.Done()
			return ctx.Err()
		}
		return j.failure(result, nil)
	})
	switch {
	case ran:
		return n.exitAfter(term, result, tried, err)
	case err != nil:
		return n.notRun(err)
	}
	return nil
}

// onOutage calls back while the store has been failing for the connect timeout:
// there is no live session, or the lock is ours and has been for that long.
func (n *node) onOutage(ctx context.Context, giveUp func()) {
	go func() {
		for working, ticks := time.Now(), time.Tick(outagePollInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if now := n.client.Snapshot(); now.Session.State == simba.SessionLive && now.LocksHeld == 0 {
				working = time.Now()
			} else if time.Since(working) >= n.connectTimeout {
				giveUp()
			}
		}
	}()
}

// notRun gives the exit of a caller that neither ran the command nor saw its tick claimed.
func (n *node) notRun(err error) error {
	switch {
	case n.ctx.Err() != nil:
		return exitWith(guard.SignalStatus(n.stopSignal()))
	case errors.Is(err, simba.ErrNoTick):
		return fmt.Errorf("%w; see --tolerance, --zone and --force", err)
	case errors.Is(err, simba.ErrHeld):
		return exitf(exitFailure, "the command was not run: %s", strings.TrimPrefix(err.Error(), "simba: "))
	case errors.Is(err, simba.ErrTermExpired):
		return exitf(exitLost, "the command was not run: %s", strings.TrimPrefix(err.Error(), "simba: "))
	}
	return unavailable(n.storeURL, err)
}
