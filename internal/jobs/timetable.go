package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/config/zone"
)

// Timetable is a schedule as a file's keys or the command's flags give it. What was
// not given is nil or empty.
type Timetable struct {
	Cron, Zone                   string
	Every, FixedDelay, FixedRate *time.Duration

	InitialDelay, Timeout, CatchUp, Jitter *time.Duration
	Attempts                               *int
}

// HasKind says that the timetable is a schedule by itself, and does not only adjust one.
func (t Timetable) HasKind() bool {
	return t.Cron != "" || t.Every != nil || t.FixedDelay != nil || t.FixedRate != nil
}

// Schedule gives a valid schedule, or nil for a job that is kept running. The program's
// own, which may be nil, counts unless the timetable has a kind.
func (t Timetable) Schedule(own *simba.Schedule) (*simba.Schedule, error) {
	base, err := t.kind()
	switch {
	case err != nil:
		return nil, err
	case base != nil:
	case own != nil:
		base = new(*own)
	case t != Timetable{}:
		return nil, errors.New("initial-delay, timeout, jitter, catch-up and attempts need a schedule: cron, every, fixed-delay or fixed-rate")
	default:
		return nil, nil
	}
	adjust(base, simba.Schedule.WithInitialDelay, t.InitialDelay)
	adjust(base, simba.Schedule.WithTimeout, t.Timeout)
	adjust(base, simba.Schedule.WithJitter, t.Jitter)
	adjust(base, simba.Schedule.WithCatchUp, t.CatchUp)
	adjust(base, simba.Schedule.WithAttempts, t.Attempts)
	return base, base.Validate()
}

// Location is the zone in which a valid timetable's cron expression is read, or else UTC.
func (t Timetable) Location() *time.Location {
	prefixed, _, _ := zone.CutPrefix(t.Cron)
	named, _ := zone.Load(t.Zone)
	return cmp.Or(prefixed, named, time.UTC)
}

func adjust[T int | time.Duration](s *simba.Schedule, with func(simba.Schedule, T) simba.Schedule, given *T) {
	if given != nil {
		*s = with(*s, *given)
	}
}

func (t Timetable) kind() (schedule *simba.Schedule, _ error) {
	var kinds []string
	for _, kind := range []struct {
		name   string
		period *time.Duration
		build  func(time.Duration) simba.Schedule
	}{{"every", t.Every, simba.Every}, {"fixed-delay", t.FixedDelay, simba.FixedDelay}, {"fixed-rate", t.FixedRate, simba.FixedRate}} {
		if kind.period != nil {
			kinds, schedule = append(kinds, kind.name), new(kind.build(*kind.period))
		}
	}
	if t.Cron != "" {
		parsed, err := parseCron(t)
		if err != nil {
			return nil, err
		}
		kinds, schedule = slices.Insert(kinds, 0, "cron"), &parsed
	} else if t.Zone != "" {
		return nil, errors.New("zone goes with cron")
	}
	if len(kinds) > 1 {
		return nil, fmt.Errorf("it has more than one schedule: %s", strings.Join(kinds, " and "))
	}
	return schedule, nil
}
