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
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/jobs"
)

func newSchedule(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schedule NAME (--cron SPEC | --fixed-delay D | --fixed-rate D) [flags] -- CMD [ARG...]",
		Short: "Run a command again and again on one leader",
		Long: `Runs CMD again and again on the leader, and goes on after a run that fails.
SIGUSR1 makes it step down.

A fixed delay or rate begins anew with each leader. A cron schedule survives
failover: each tick is claimed in the store, so none starts twice, and a new
leader runs the latest one that was missed. TERM lets its run finish, up to the finish
timeout; INT, or a second TERM, does not wait.`,
		Example: `  simba schedule billing --cron '30 2 * * *' --zone Europe/Berlin -- ./bill
  simba schedule sweep --fixed-delay 1m --timeout 10m -- ./sweep`,
	}
	flags := newServiceFlags(g, cmd)
	flags.settings.addFinishFlag()
	var t jobs.Timetable
	durations := []struct {
		given   **time.Duration
		name    string
		initial time.Duration
		rule    durationRule
		usage   string
	}{
		{&t.FixedDelay, "fixed-delay", 0, positive, "time from the end of a run to the start of the next"},
		{&t.FixedRate, "fixed-rate", 0, positive, "time from start to start; an overrun skips what it missed"},
		{&t.InitialDelay, "initial-delay", 0, zeroAllowed, "time before a new leader's first run"},
		{&t.Timeout, "timeout", 0, zeroAllowed, "stop a run that takes longer than this"},
		{&t.Jitter, "jitter", 0, zeroAllowed, "delay each run by a steady offset below this, which depends on the name"},
		{&t.CatchUp, "catch-up", calendar.DefaultCatchUp, zeroAllowed, "how late the latest missed tick of --cron still runs"},
	}
	for _, flag := range durations {
		*flag.given = new(flag.initial)
		cmd.Flags().Var(duration{*flag.given, flag.rule}, flag.name, flag.usage)
	}
	t.Attempts = new(1)
	cmd.Flags().StringVar(&t.Cron, "cron", "", "a cron `expression`: five fields, six with seconds, seven with the year, or the like of @daily")
	cmd.Flags().StringVar(&t.Zone, "zone", "UTC", "the time `zone` of --cron, such as Europe/Berlin or +05:30, or Local")
	cmd.Flags().Var(boundedInt{t.Attempts, 1, math.MaxInt32}, "attempts", "how often a tick of --cron that fails or is cut off may be tried")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		for _, flag := range durations {
			if !cmd.Flags().Changed(flag.name) {
				*flag.given = nil
			}
		}
		schedule, err := scheduleOfFlags(t, cmd.Flags())
		if err != nil {
			return err
		}
		return flags.serve(cmd, args, schedule)
	}
	return cmd
}

func scheduleOfFlags(t jobs.Timetable, flags *pflag.FlagSet) (*simba.Schedule, error) {
	switch forCron := given(flags, "zone", "catch-up", "attempts", "finish-timeout"); {
	case len(given(flags, "cron", "fixed-delay", "fixed-rate")) != 1:
		return nil, errors.New("give exactly one of --cron, --fixed-delay and --fixed-rate")
	case flags.Changed("cron"):
		return cronSchedule(t)
	case len(forCron) > 0:
		return nil, fmt.Errorf("--%s goes with --cron, not with a fixed delay or rate", forCron[0])
	}
	t.Zone, t.Attempts = "", nil
	return t.Schedule(nil)
}

// cronSchedule refuses an empty flag, which is most likely an unset variable.
func cronSchedule(t jobs.Timetable) (*simba.Schedule, error) {
	switch {
	case t.Cron == "":
		return nil, errors.New("--cron is empty: give an expression such as '30 2 * * *'")
	case t.Zone == "":
		return nil, errors.New("--zone is empty: give a name such as Europe/Berlin or UTC")
	}
	return t.Schedule(nil)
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
