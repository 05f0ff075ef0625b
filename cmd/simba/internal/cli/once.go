package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/cmd/simba/internal/guard"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/jobs"
)

const outagePollInterval = 100 * time.Millisecond

type onceFlags struct {
	cron, zone string
	tolerance  time.Duration
	force      bool
	loserCode  int
}

func newOnce(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "once NAME [flags] --cron SPEC (-c STRING | -- CMD [ARG...])",
		Short: "Run a command on one of the hosts whose crontab has it",
		Long: `For the same crontab line on many hosts. One caller claims the latest tick of SPEC
and runs the command, and the others exit 0 in silence once they see that claim.
Put the whole line in -c: a pipe, a redirection or && outside it runs on every host.

It exits 69 if the store cannot be reached for the tolerance, 1 if the tick stays
unclaimed, and 75 if the store has lost writes since the tick, which may therefore
have run already.`,
		Example: `  30 2 * * *  simba once backup --cron '30 2 * * *' -c 'pg_dump shop | gzip > shop.gz && ./upload'
  simba once backup --force -- ./backup`,
	}
	s, shared := newSettings(cmd.Flags()), newOneShotFlags(cmd)
	f := onceFlags{tolerance: 5 * time.Minute}
	cmd.Flags().StringVar(&f.cron, "cron", "", "the cron `expression` by which this is called")
	cmd.Flags().StringVar(&f.zone, "zone", "", "the time `zone` of --cron, such as Europe/Berlin (default that of CRON_TZ, TZ or the host, whichever has a tick due)")
	cmd.Flags().Var(duration{&f.tolerance, positive}, "tolerance", "how late a call may be for its tick, and how long it waits for the lock or the store")
	cmd.Flags().BoolVar(&f.force, "force", false, "run now, under the lock, and claim no tick")
	cmd.Flags().VarP(exitCodeFlag(&f.loserCode), "conflict-exit-code", "E", "the exit `code` when another caller has claimed the tick (default 0)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		j, err := shared.job(cmd, args)
		if err != nil {
			return err
		}
		if j.Schedule, err = f.schedule(cmd.Flags()); err != nil {
			return err
		}
		n, err := openNode(g, s, oneShot)
		if err != nil {
			return err
		}
		defer n.close()
		// A host that lacks the command must leave the tick to one that has it.
		if result, ok := guard.Check(j.command.Args[0]); !ok {
			return exitAs(result)
		}
		if f.force {
			return n.runNow(j, f.tolerance)
		}
		return f.runTick(n, j)
	}
	return cmd
}

func (f onceFlags) schedule(flags *pflag.FlagSet) (*simba.Schedule, error) {
	t := jobs.Timetable{Cron: f.cron, Zone: f.zone, CatchUp: &f.tolerance}
	switch {
	case !flags.Changed("cron") && f.force:
		return nil, nil
	case !flags.Changed("cron"):
		return nil, errors.New("--cron is missing: give the expression of the crontab line")
	case flags.Changed("zone"):
		return cronSchedule(t)
	}
	return crontabSchedule(t, time.Now())
}

func (n *node) runNow(j job, wait time.Duration) error {
	t, err := n.acquire(n.client.Lock(j.Name), wait, mayPass)
	if err != nil {
		return n.notRun(err)
	}
	// A pause that is written after this look waits for the lock's end.
	if paused, err := n.client.Job(j.Name).IsPaused(n.ctx); paused || err != nil && !errors.Is(err, errors.ErrUnsupported) {
		_ = t.Close()
		return n.notRun(cmp.Or(err, simba.ErrPaused))
	}
	return n.runOnce(t, j)
}

// runTick runs a job's command if this caller claims the tick, and gives the exit.
func (f onceFlags) runTick(n *node, j job) error {
	ctx, stop := context.WithCancel(n.ctx)
	defer stop()
	var claimed atomic.Bool
	giveUpAt := time.Now().Add(f.tolerance)
	n.onOutage(ctx, j.Schedule, giveUpAt, func() {
		if !claimed.Load() {
			stop()
		}
	})

	var (
		term *simba.Term
		s    shot
	)
	work := func(ctx context.Context, t *simba.Term) error {
		claimed.Store(true)
		term, s = t, n.shoot(ctx, t, j)
		switch {
		case s.Lost || !s.ByItself && n.ctx.Err() != nil:
			stop() // so that the run is recorded as interrupted
			<-ctx.Done()
			return ctx.Err()
		case s.timedOut:
			return j.failure(s.Result, context.DeadlineExceeded)
		}
		return j.failure(s.Result, nil)
	}
	lock := n.client.Lock(j.Name)
	ran, err := lock.Once(ctx, *j.Schedule, work)
	// An outage may take the lock before the tick is claimed.
	for lost := err; !ran && errors.Is(err, simba.ErrTermExpired) && ctx.Err() == nil && time.Now().Before(giveUpAt); {
		ran, err = lock.Once(ctx, *j.Schedule, work, simba.MaxWait(max(time.Until(giveUpAt), leastAttempt)))
		switch {
		case errors.Is(err, simba.ErrNoTick):
			return n.notRun(lost)
		case !ran && err == nil:
			return exitf(exitLost, "the command was not run: the lock was lost while this caller claimed the tick, "+
				"and the claim in the store may be its own; if no host ran it, use --force")
		}
	}
	switch {
	case ran:
		return n.exitAfter(term, j, s, err)
	case errors.Is(err, simba.ErrPaused):
		n.log.Info("the job is paused, so the command was not run", "name", j.Name)
	case err != nil:
		return n.notRun(err)
	}
	return exitWith(f.loserCode)
}

// onOutage calls giveUp once the store has failed for the connect timeout, and either
// refuses us or the time has come. A failure shows as having no live session, or as holding
// the lock all that time without claiming the tick.
func (n *node) onOutage(ctx context.Context, schedule *simba.Schedule, giveUpAt time.Time, giveUp func()) {
	// A caller that is early holds the lock until its tick is due.
	var due time.Time
	if latest := time.Now().Add(calendar.EarlyTolerance); !schedule.Next(time.Now()).After(latest) {
		due = latest
	}
	go func() {
		for working, ticks := time.Now(), time.Tick(outagePollInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			now := n.client.Snapshot()
			if now.Session.State == simba.SessionLive && (now.LocksHeld == 0 || time.Now().Before(due)) {
				working = time.Now()
			} else if time.Since(working) >= n.connectTimeout && (!mayPass(now.Session.Err) || time.Now().After(giveUpAt)) {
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
	case errors.Is(err, simba.ErrHeld), errors.Is(err, simba.ErrPaused):
		return exitf(exitFailure, "the command was not run: %s", plainly(err))
	case errors.Is(err, simba.ErrTickInDoubt):
		return exitf(exitLost, "the command was not run: %s; if no host ran it, use --force", plainly(err))
	case errors.Is(err, simba.ErrTermExpired):
		return exitf(exitLost, "the command was not run: %s", plainly(err))
	}
	return unavailable(n.storeURL, err)
}
