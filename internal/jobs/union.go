package jobs

import (
	"strings"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/cron"
	"github.com/simba-go/simba/internal/config/zone"
)

// parseCron takes several expressions, a line each, for the ticks of them all.
func parseCron(t Timetable) (simba.Schedule, error) {
	var (
		inZone cron.Option
		all    union
	)
	if t.Zone != "" {
		inZone = cron.WithZone(t.Zone)
	}
	for line := range strings.Lines(t.Cron) {
		if t.Cron = strings.TrimSpace(line); t.Cron == "" {
			continue
		}
		own := inZone
		if prefixed, _, _ := zone.CutPrefix(t.Cron); prefixed != nil && t.Zone == "Local" {
			own = nil // A crontab's CRON_TZ comes before the host's zone.
		}
		parsed, err := cron.Parse(t.Cron, own)
		if err != nil {
			return parsed, err
		}
		all.schedules, all.names = append(all.schedules, parsed), append(all.names, t.Cron+" in "+zone.Name(t.Location()))
	}
	if len(all.schedules) == 1 {
		return all.schedules[0], nil
	}
	return simba.OnCalendar(all), nil
}

type union struct {
	schedules []simba.Schedule
	names     []string
}

func (u union) Next(after time.Time) (first time.Time) {
	for _, s := range u.schedules {
		if tick := s.Next(after); first.IsZero() || !tick.IsZero() && tick.Before(first) {
			first = tick
		}
	}
	return first
}

func (u union) String() string { return strings.Join(u.names, " | ") }
