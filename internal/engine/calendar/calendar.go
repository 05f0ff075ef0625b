// Package calendar makes every decision of a schedule. It has no clock or
// I/O, so the simulation runs the very code that the client does.
//
//	calendar.go  series of ticks
//	record.go    the run record, as it is stored
//	plan.go      which tick is next, given the record and the time
//	actions.go   what a [Turn] asks its driver to do
//	turn.go      the loop under one term: read, claim, run, record, sleep
//	clocks.go    whose clock says that a tick is due
//	loss.go      what to believe after the store has lost writes
//	changes.go   what to make of a record that another schedule wrote
//	triggers.go  runs that were asked for
//	fixed.go     fixed delays and rates
//	once.go      the same for a caller that wants one tick
package calendar

import "time"

// Calendar is a series of ticks in whole milliseconds.
type Calendar interface {
	// Next is the first tick after the time, or zero if there is none.
	Next(after time.Time) time.Time
	String() string
}

// Every ticks at each multiple of its duration since the Unix epoch.
type Every time.Duration

// Next implements Calendar.
func (e Every) Next(after time.Time) time.Time {
	period, now := time.Duration(e).Milliseconds(), after.UnixMilli()
	return time.UnixMilli(now - (now%period+period)%period + period).UTC()
}

func (e Every) String() string { return "@every " + time.Duration(e).String() }

// next is Next in UTC. A calendar that does not move on has no further tick.
func next(c Calendar, after time.Time) time.Time {
	if tick := c.Next(after).Truncate(time.Millisecond); tick.After(after) {
		return tick.UTC()
	}
	return time.Time{}
}

func due(tick, now time.Time) bool { return !tick.IsZero() && !tick.After(now) }

// Latest is the last tick after from and not after to, or zero if there is none.
// It halves the span, so its cost does not grow with the number of ticks.
func Latest(c Calendar, from, to time.Time) time.Time {
	latest := next(c, from)
	if !due(latest, to) {
		return time.Time{}
	}
	for bound := to; due(next(c, latest), to); {
		middle := latest.Add(bound.Sub(latest) / 2)
		if tick := next(c, middle); due(tick, to) {
			latest = tick
		} else {
			bound = middle
		}
	}
	return latest
}

// LatestBy is [Latest] from as far back as matters: 29 February may be eight years ago.
func LatestBy(c Calendar, to time.Time) time.Time { return Latest(c, to.AddDate(-8, 0, -1), to) }

// maxCounted keeps a long outage of a frequent job cheap to report.
const maxCounted = 100_000

// Missed is a run of ticks that will never start.
type Missed struct {
	First, Last time.Time
	Count       int
}

// between gives the ticks after from and not after to.
func between(c Calendar, from, to time.Time) Missed {
	last := Latest(c, from, to)
	if last.IsZero() {
		return Missed{}
	}
	missed := Missed{First: next(c, from), Last: last}
	for tick := missed.First; due(tick, to) && missed.Count < maxCounted; tick = next(c, tick) {
		missed.Count++
	}
	return missed
}
