package cli

import (
	"errors"
	"fmt"
	"math"
	"time"
	_ "time/tzdata" // for images that have no zone data

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/cron"
)

// timetable says when a scheduled job runs.
type timetable struct {
	fixedDelay, fixedRate time.Duration
	initialDelay, timeout time.Duration
	cron, zone            string
	catchUp               time.Duration
	attempts              int
}

func newSchedule(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schedule NAME (--cron SPEC | --fixed-delay D | --fixed-rate D) [flags] -- CMD [ARG...]",
		Short: "Run a command again and again on one leader",
		Long: `Runs CMD again and again on the leader, and goes on after a run that fails.
SIGUSR1 makes it step down.

A fixed delay or rate begins anew with each leader. A cron schedule survives
failover: each tick is claimed in the store, so none starts twice, and a new
leader runs the latest one that was missed.`,
		Example: `  simba schedule billing --cron '30 2 * * *' --zone Europe/Berlin -- ./bill
  simba schedule sweep --fixed-delay 1m --timeout 10m -- ./sweep`,
	}
	flags := newServiceFlags(g, cmd)
	t := timetable{catchUp: time.Hour, attempts: 1}
	cmd.Flags().Var(duration{&t.fixedDelay, positive}, "fixed-delay", "time from the end of a run to the start of the next")
	cmd.Flags().Var(duration{&t.fixedRate, positive}, "fixed-rate", "time from start to start; an overrun skips what it missed")
	cmd.Flags().Var(duration{&t.initialDelay, zeroAllowed}, "initial-delay", "time before a new leader's first run")
	cmd.Flags().Var(duration{&t.timeout, zeroAllowed}, "timeout", "stop a run that takes longer than this")
	cmd.Flags().StringVar(&t.cron, "cron", "", "a cron `expression`: five fields, six with seconds, or the like of @daily")
	cmd.Flags().StringVar(&t.zone, "zone", "UTC", "the time `zone` of --cron, such as Europe/Berlin, or Local")
	cmd.Flags().Var(duration{&t.catchUp, zeroAllowed}, "catch-up", "how late the latest missed tick of --cron still runs")
	cmd.Flags().Var(boundedInt{&t.attempts, 1, math.MaxInt32}, "attempts", "how often a tick of --cron that fails or is cut off may be tried")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		schedule, err := t.schedule(cmd.Flags())
		if err != nil {
			return err
		}
		return flags.serve(cmd, args, &schedule)
	}
	return cmd
}

func (t timetable) schedule(flags *pflag.FlagSet) (schedule simba.Schedule, err error) {
	if len(given(flags, "cron", "fixed-delay", "fixed-rate")) != 1 {
		return schedule, errors.New("give exactly one of --cron, --fixed-delay and --fixed-rate")
	}
	switch forCron := given(flags, "zone", "catch-up", "attempts"); {
	case flags.Changed("cron"):
		if schedule, err = parseCron(t.cron, t.zone); err != nil {
			return schedule, err
		}
		schedule = schedule.WithCatchUp(t.catchUp).WithAttempts(t.attempts)
	case len(forCron) > 0:
		return schedule, fmt.Errorf("--%s goes with --cron, not with a fixed delay or rate", forCron[0])
	case t.fixedRate > 0:
		schedule = simba.FixedRate(t.fixedRate)
	default:
		schedule = simba.FixedDelay(t.fixedDelay)
	}
	schedule = schedule.WithInitialDelay(t.initialDelay).WithTimeout(t.timeout)
	return schedule, schedule.Validate()
}

func parseCron(spec, zone string) (simba.Schedule, error) {
	if zone == "" {
		// Most likely an unset variable, and UTC would be a guess.
		return simba.Schedule{}, errors.New("--zone is empty: give a name such as Europe/Berlin or UTC")
	}
	return cron.Parse(spec, cron.WithZone(zone))
}

// given returns those of the flags that are on the command line.
func given(flags *pflag.FlagSet, names ...string) (set []string) {
	for _, name := range names {
		if flags.Changed(name) {
			set = append(set, name)
		}
	}
	return set
}
