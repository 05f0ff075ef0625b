// Package cron turns cron expressions into calendar schedules, which survive
// failover: see [simba.OnCalendar].
//
// An expression has five fields (minute, hour, day of month, month, day of week),
// six with seconds first, or seven with the year last. The days may use L, W and #,
// as in Spring and Quartz. It may also be @yearly, @monthly, @weekly, @daily,
// @hourly or "@every DURATION", and may begin with TZ=ZONE or CRON_TZ=ZONE.
// docs/cron.md has the details.
//
// When the clocks change, a time that is skipped ticks once, at the jump, and a
// time that is repeated ticks only the first time. An expression that matches
// every hour follows the clock instead, so an hourly job runs 23 or 25 times.
//
// A program for hosts that have no zone data must import [time/tzdata].
package cron

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/config/duration"
	"github.com/simba-go/simba/internal/config/zone"
)

const maxSpecBytes = 1000

// Option configures [Parse].
type Option func(*settings)

type settings struct {
	zone func() (*time.Location, error)
}

// WithZone reads the expression in an IANA zone, such as "Europe/Berlin", at a fixed
// offset, such as "+05:30" or "GMT+8", or in the host's zone with "Local". The default
// is UTC, and a TZ= prefix wins over all of them.
func WithZone(name string) Option {
	return func(s *settings) { s.zone = func() (*time.Location, error) { return zone.Load(name) } }
}

// WithLocation is like [WithZone], for a zone that is already loaded.
func WithLocation(location *time.Location) Option {
	if location == time.Local && location != time.UTC {
		return WithZone("Local")
	}
	return func(s *settings) {
		s.zone = func() (*time.Location, error) {
			if location == nil {
				return nil, errors.New("zone: the location is nil")
			}
			return location, nil
		}
	}
}

// Parse returns the schedule of an expression of up to 1,000 bytes. An error names
// the field at fault. An expression that would never tick is an error too.
//
// With five fields, as in cron, a day matches if its day of month or its day of week
// does, unless either field begins with * or ?: then both must. An expression that
// cron, Spring and Quartz would read differently is refused, and the error gives the
// ways to say each meaning.
func Parse(spec string, opts ...Option) (simba.Schedule, error) {
	if len(spec) > maxSpecBytes {
		return simba.Schedule{}, fmt.Errorf("cron: an expression of %d bytes is over the limit of %d", len(spec), maxSpecBytes)
	}
	var s settings
	WithLocation(time.UTC)(&s)
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	schedule, err := s.parse(spec)
	if err == nil {
		err = schedule.Validate()
	}
	if err != nil {
		return simba.Schedule{}, fmt.Errorf("cron %q: %w", spec, err)
	}
	return schedule, nil
}

func (s settings) parse(spec string) (simba.Schedule, error) {
	location, err := s.zone()
	if err != nil {
		return simba.Schedule{}, err
	}
	prefixed, words, err := zone.CutPrefix(spec)
	if err != nil {
		return simba.Schedule{}, err
	}
	location = cmp.Or(prefixed, location)
	text := strings.ToLower(strings.Join(words, " "))
	if keyword, interval, _ := strings.Cut(text, " "); keyword == "@every" {
		d, err := duration.Parse(interval)
		if err != nil {
			return simba.Schedule{}, fmt.Errorf("@every: %w", err)
		}
		return simba.Every(d), nil
	}
	wall, err := parseWallTimes(text)
	if err != nil {
		return simba.Schedule{}, err
	}
	return simba.OnCalendar(calendar{wall, location, "TZ=" + zone.Name(location) + " " + wall.text}), nil
}
