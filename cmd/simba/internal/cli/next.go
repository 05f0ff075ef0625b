package cli

import (
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/jobs"
)

const maxTicksShown = 100_000

func newNext() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "next SPEC [--zone ZONE] [-n N]",
		Short: "Show the coming ticks of a cron expression",
		Long: `Prints the ticks at which schedule, once and the agent would run SPEC, as one
RFC 3339 time a line, in the expression's zone. It needs no store.`,
		Example: `  simba next '30 2 * * *' --zone Europe/Berlin
  simba next '0 0 9 ? * MON#1' -n 12`,
	}
	var t jobs.Timetable
	count := 5
	cmd.Flags().StringVar(&t.Zone, "zone", "UTC", "the time `zone` of SPEC, such as Europe/Berlin or +05:30, or Local")
	cmd.Flags().VarP(boundedInt{&count, 1, maxTicksShown}, "count", "n", "how many ticks to show")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			return errors.New("give one SPEC, in quotes, such as '30 2 * * *'")
		}
		t.Cron = args[0]
		schedule, err := cronSchedule(t)
		if err != nil {
			return err
		}
		_, err = os.Stdout.WriteString(strings.Join(comingTicks(*schedule, t.Location(), count), "\n") + "\n")
		return outputError(err)
	}
	return cmd
}

// comingTicks gives fewer than were asked for if the schedule ends.
func comingTicks(schedule simba.Schedule, zone *time.Location, count int) (ticks []string) {
	for tick := schedule.Next(time.Now()); !tick.IsZero() && len(ticks) < count; tick = schedule.Next(tick) {
		ticks = append(ticks, tick.In(zone).Format(time.RFC3339Nano))
	}
	return ticks
}
