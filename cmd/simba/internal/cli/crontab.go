package cli

import (
	"fmt"
	"os"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/cron"
	"github.com/simba-go/simba/internal/config/zone"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/jobs"
)

const hostZoneFile = "/etc/localtime"

// crontabSchedule finds the zone by which cron has called us. cronie follows CRON_TZ, some
// crons follow TZ, and Debian's follows neither but passes both on. So the zone is the one
// with the latest tick, and among equals the first of CRON_TZ, TZ and the host's.
func crontabSchedule(t jobs.Timetable, now time.Time) (best *simba.Schedule, _ error) {
	consider := func(s *simba.Schedule) {
		if best == nil || latestTick(s, now).After(latestTick(best, now)) {
			best = s
		}
	}
	considerZone := func(in *time.Location) error {
		s, err := cron.Parse(t.Cron, cron.WithLocation(in))
		if err == nil {
			consider(new(s.WithCatchUp(*t.CatchUp)))
		}
		return err
	}
	if name := os.Getenv("CRON_TZ"); name != "" {
		in, err := zone.OfVariable(name)
		if err == nil {
			err = considerZone(in)
		}
		if err != nil {
			return nil, fmt.Errorf("with CRON_TZ=%s: %w", name, err)
		}
	}
	t.Zone = "Local"
	local, err := cronSchedule(t)
	if err != nil {
		return nil, err
	}
	consider(local)
	if _, set := os.LookupEnv("TZ"); set {
		err = considerZone(hostZone())
	}
	return best, err
}

// hostZone is what the local zone would be without TZ.
func hostZone() *time.Location {
	data, _ := os.ReadFile(hostZoneFile)
	host, err := time.LoadLocationFromTZData("Local", data)
	if err != nil {
		return time.UTC
	}
	return host
}

func latestTick(s *simba.Schedule, now time.Time) time.Time {
	return calendar.LatestBy(ticks{s}, now.Add(calendar.EarlyTolerance))
}

// ticks is a schedule as a nameless calendar.
type ticks struct{ *simba.Schedule }

func (ticks) String() string { return "" }
