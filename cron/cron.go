// Package cron turns cron expressions into calendar schedules, which survive
// failover: see [simba.OnCalendar].
//
// An expression has five fields (minute, hour, day of month, month, day of week),
// or six with seconds first. It may also be @yearly, @monthly, @weekly, @daily,
// @hourly or "@every DURATION", and may begin with TZ=ZONE or CRON_TZ=ZONE.
//
// When the clocks change, a time that is skipped ticks once, at the jump, and a
// time that is repeated ticks only the first time. An expression that matches
// every hour follows the clock instead, so an hourly job runs 23 or 25 times.
//
// A program for hosts that have no zone data must import [time/tzdata].
package cron

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/simba-go/simba"
)

const maxSpecBytes = 1000

// Option configures [Parse].
type Option func(*settings)

type settings struct {
	zone func() (*time.Location, error)
}

// WithZone reads the expression in an IANA zone, such as "Europe/Berlin", or in
// the host's with "Local". The default is UTC, and a TZ= prefix wins over both.
func WithZone(name string) Option {
	return func(s *settings) { s.zone = func() (*time.Location, error) { return loadZone(name) } }
}

// WithLocation is like [WithZone], for a zone that is already loaded.
func WithLocation(zone *time.Location) Option {
	return func(s *settings) {
		s.zone = func() (*time.Location, error) {
			if zone == nil {
				return nil, errors.New("zone: the location is nil")
			}
			return zone, nil
		}
	}
}

// Parse returns the schedule of an expression of up to 1,000 bytes. An error names
// the field at fault. An expression that would never tick is an error too.
//
// As in cron, a day matches if its day of month or its day of week does, unless
// either field begins with * or ?: then both must.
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
	schedule, err := s.parse(strings.Fields(spec))
	if err == nil {
		err = schedule.Validate()
	}
	if err != nil {
		return simba.Schedule{}, fmt.Errorf("cron %q: %w", spec, err)
	}
	return schedule, nil
}

func (s settings) parse(words []string) (simba.Schedule, error) {
	zone, err := s.zone()
	if err != nil {
		return simba.Schedule{}, err
	}
	if len(words) > 0 {
		if name, ok := strings.CutPrefix(strings.TrimPrefix(words[0], "CRON_"), "TZ="); ok {
			if zone, err = prefixedZone(name); err != nil {
				return simba.Schedule{}, err
			}
			words = words[1:]
		}
	}
	text := strings.ToLower(strings.Join(words, " "))
	if keyword, interval, _ := strings.Cut(text, " "); keyword == "@every" {
		d, err := time.ParseDuration(interval)
		if err != nil {
			return simba.Schedule{}, fmt.Errorf("@every: %w", err)
		}
		return simba.Every(d), nil
	}
	wall, err := parseWallTimes(text)
	if err != nil {
		return simba.Schedule{}, err
	}
	return simba.OnCalendar(calendar{wall, zone, "TZ=" + zoneName(zone) + " " + wall.text}), nil
}
