package cron

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestDaylightSaving(t *testing.T) {
	for _, c := range []struct{ zone, spec, after, ticks string }{
		{"Europe/Berlin", "30 2 * * *", "2026-03-28T12:00:00Z", "2026-03-29T03:00:00+02:00 2026-03-30T02:30:00+02:00"},
		{"Europe/Berlin", "0,30 2,3 * * *", "2026-03-28T12:00:00Z", "2026-03-29T03:00:00+02:00 2026-03-29T03:30:00+02:00"},
		{"Europe/Berlin", "30 2 * * *", "2026-10-24T12:00:00Z", "2026-10-25T02:30:00+02:00 2026-10-26T02:30:00+01:00"},
		{"Europe/Berlin", "30 2 * * *", "2026-10-25T02:10:00+01:00", "2026-10-26T02:30:00+01:00"},
		{"Europe/Berlin", "0 12 * * *", "2040-12-30T12:00:00Z", "2040-12-31T12:00:00+01:00 2041-01-01T12:00:00+01:00"},
		{"Europe/Berlin", "0 0 29 2 *", "2096-03-01T00:00:00Z", "2104-02-29T00:00:00+01:00"},
		{"America/New_York", "30 2 * * *", "2026-03-07T12:00:00Z", "2026-03-08T03:00:00-04:00 2026-03-09T02:30:00-04:00"},
		{"America/New_York", "30 1 * * *", "2026-10-31T12:00:00Z", "2026-11-01T01:30:00-04:00 2026-11-02T01:30:00-05:00"},
		{"Australia/Lord_Howe", "15 2 * * *", "2026-10-03T00:00:00Z", "2026-10-04T02:30:00+11:00 2026-10-05T02:15:00+11:00"},
		{"Australia/Lord_Howe", "45 1 * * *", "2026-04-04T00:00:00Z", "2026-04-05T01:45:00+11:00 2026-04-06T01:45:00+10:30"},
		{"America/Sao_Paulo", "@daily", "2018-11-03T12:00:00Z", "2018-11-04T01:00:00-02:00 2018-11-05T00:00:00-02:00"},
		{"America/Sao_Paulo", "30 0 4 11 *", "2018-01-01T00:00:00Z", "2018-11-04T01:00:00-02:00"},
		{"America/Sao_Paulo", "30 23 * * *", "2019-02-16T12:00:00Z", "2019-02-16T23:30:00-02:00 2019-02-17T23:30:00-03:00"},
		{"Pacific/Apia", "0 12 * * *", "2011-12-29T13:00:00-10:00", "2011-12-31T00:00:00+14:00 2011-12-31T12:00:00+14:00"},
	} {
		t.Run(c.zone+" "+c.spec, func(t *testing.T) {
			wantTicks(t, mustParse(t, c.spec, WithZone(c.zone)), c.after, strings.Fields(c.ticks)...)
		})
	}
}

func TestHourlyJobsFollowTheClock(t *testing.T) {
	for _, c := range []struct {
		zone, spec, day string
		runs            int
	}{
		{"Europe/Berlin", "@hourly", "2026-03-29", 23},
		{"Europe/Berlin", "30 * * * *", "2026-03-29", 23},
		{"Europe/Berlin", "30 0-23 * * *", "2026-10-25", 25},
		{"America/New_York", "@hourly", "2026-03-08", 23},
		{"America/New_York", "@hourly", "2026-11-01", 25},
		{"Australia/Lord_Howe", "15 * * * *", "2026-10-04", 23},
		{"Australia/Lord_Howe", "45 * * * *", "2026-04-05", 25},
		{"America/Sao_Paulo", "@hourly", "2018-11-04", 23},
	} {
		schedule, zone, runs := mustParse(t, c.spec, WithZone(c.zone)), mustLoad(t, c.zone), 0
		tick := instant(t, c.day+"T00:00:00Z").AddDate(0, 0, -1)
		for range 72 {
			if tick = schedule.Next(tick); tick.In(zone).Format(time.DateOnly) == c.day {
				runs++
			}
		}
		if runs != c.runs {
			t.Errorf("%+v: %d runs", c, runs)
		}
	}
}

// randomField is a field's text, and the values in it.
func randomField(random *rand.Rand, low, high int, likely ...int) (string, func(int) bool) {
	if random.IntN(3) == 0 {
		return "*", func(int) bool { return true }
	}
	values := []int{likely[random.IntN(len(likely))], low + random.IntN(high-low+1)}
	return strconv.Itoa(values[0]) + "," + strconv.Itoa(values[1]), func(v int) bool { return slices.Contains(values, v) }
}

// The oracle watches a wall clock minute by minute, and remembers the furthest
// reading that it has seen.
func TestNextAgreesWithWatchingTheClock(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	zones := []string{"Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Havana", "Pacific/Chatham", "Antarctica/Troll"}
	for range 400 {
		zone := mustLoad(t, zones[random.IntN(len(zones))])
		_, change := time.Date(2015+random.IntN(30), time.Month(1+random.IntN(9)), 1, 0, 0, 0, 0, zone).ZoneBounds()
		minutes, minute := randomField(random, 0, 59, 0, 15, 30, 45, 59)
		hours, hour := randomField(random, 0, 23, 0, 1, 2, 3, 23)
		days, day := randomField(random, 1, 31, change.Day())
		weekdays, weekday := randomField(random, 0, 6, 0, 6)
		matches := func(reading time.Time) bool {
			byDay, byWeekday := day(reading.Day()), weekday(int(reading.Weekday()))
			either := days != "*" && weekdays != "*" && (byDay || byWeekday)
			return minute(reading.Minute()) && hour(reading.Hour()) && (either || byDay && byWeekday)
		}
		spec := fmt.Sprintf("TZ=%s %s %s %s * %s", zone, minutes, hours, days, weekdays)
		schedule := mustParse(t, spec)

		read := func(at time.Time) time.Time { return at.UTC().Add(offsetAt(zone, at)) }
		previous := change.Add(-26 * time.Hour)
		seen := read(previous)
		for now := previous.Add(time.Minute); now.Before(change.Add(26 * time.Hour)); now = now.Add(time.Minute) {
			ticks := hours == "*" && matches(read(now))
			for hours != "*" && seen.Before(read(now)) {
				seen = seen.Add(time.Minute)
				ticks = ticks || matches(seen)
			}
			if !ticks {
				continue
			}
			for _, after := range []time.Time{previous, previous.Add(time.Duration(random.Int64N(int64(now.Sub(previous)))))} {
				if got := schedule.Next(after); !got.Equal(now) {
					t.Fatalf("%s after %v: got %v, want %v", spec, after, got.In(zone), now)
				}
			}
			previous = now
		}
		if extra := schedule.Next(previous); extra.Before(change.Add(26 * time.Hour)) {
			t.Fatalf("%s ticks at %v", spec, extra.In(zone))
		}
	}
}
