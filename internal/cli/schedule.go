package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/simba-go/simba"
)

// timetable says when a scheduled job runs.
type timetable struct {
	fixedDelay, fixedRate time.Duration
	initialDelay, timeout time.Duration
}

func newSchedule(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schedule NAME (--fixed-delay D | --fixed-rate D) [flags] -- CMD [ARG...]",
		Short: "Run a command again and again on one leader",
		Long: `Runs CMD again and again on the leader, and goes on after a run that fails. The
schedule begins anew with each leader. SIGUSR1 makes it step down.`,
		Example: `  simba schedule sweep --fixed-delay 1m --timeout 10m -- ./sweep`,
	}
	flags := newServiceFlags(g, cmd)
	var t timetable
	cmd.Flags().Var(duration{&t.fixedDelay, positive}, "fixed-delay", "time from the end of a run to the start of the next")
	cmd.Flags().Var(duration{&t.fixedRate, positive}, "fixed-rate", "time from start to start; an overrun skips what it missed")
	cmd.Flags().Var(duration{&t.initialDelay, zeroAllowed}, "initial-delay", "time before a new leader's first run")
	cmd.Flags().Var(duration{&t.timeout, zeroAllowed}, "timeout", "stop a run that takes longer than this")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		schedule, err := t.schedule()
		if err != nil {
			return err
		}
		return flags.serve(cmd, args, &schedule)
	}
	return cmd
}

func (t timetable) schedule() (simba.Schedule, error) {
	if (t.fixedDelay > 0) == (t.fixedRate > 0) {
		return simba.Schedule{}, errors.New("give exactly one of --fixed-delay and --fixed-rate")
	}
	schedule := simba.FixedDelay(t.fixedDelay)
	if t.fixedRate > 0 {
		schedule = simba.FixedRate(t.fixedRate)
	}
	schedule = schedule.WithInitialDelay(t.initialDelay).WithTimeout(t.timeout)
	return schedule, schedule.Validate()
}
