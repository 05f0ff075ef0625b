package simba

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/simba-go/simba/internal/calendar"
)

// Schedule says when a leader runs its work. It is a value: the With methods
// return a changed copy. A bad schedule is reported by the call that takes it.
//
// [FixedDelay] and [FixedRate] begin anew with each term. A calendar schedule
// ([Every], [OnCalendar], package cron) survives failover: the leader claims each
// tick in the store before it runs it, so no attempt at a tick starts twice.
type Schedule struct {
	period       time.Duration
	fromStart    bool
	initialDelay time.Duration
	timeout      time.Duration
	plan         calendar.Plan
	err          error
}

// FixedDelay runs at the start of each term, and then d after each run has ended.
func FixedDelay(d time.Duration) Schedule {
	return Schedule{period: d}.require(d > 0, "fixed delay %v: must be positive", d)
}

// FixedRate runs at the start of each term, and then every d from start to start.
// It skips the runs that an overrun has missed.
func FixedRate(d time.Duration) Schedule {
	return Schedule{period: d, fromStart: true}.require(d > 0, "fixed rate %v: must be positive", d)
}

// Every is the calendar schedule that ticks at each multiple of d since the Unix
// epoch, so that all nodes agree on the ticks. d is whole milliseconds.
func Every(d time.Duration) Schedule {
	return OnCalendar(calendar.Every(d)).
		require(d > 0 && d%time.Millisecond == 0, "every %v: must be a positive number of whole milliseconds", d)
}

// Calendar is a series of ticks, which must be the same on every node.
type Calendar interface {
	// Next returns the first tick after the given time, or the zero time if there
	// is none. Ticks are whole milliseconds.
	Next(after time.Time) time.Time
	// String describes the calendar, with its zone. It is kept in the run record.
	String() string
}

// OnCalendar is the calendar schedule with the given ticks.
//
// A job's first deployment waits for the next tick. After that, a tick that comes
// due while an earlier run goes on is skipped and reported, and a new leader runs
// the latest tick that was missed: see [Schedule.WithCatchUp].
func OnCalendar(ticks Calendar) Schedule {
	return Schedule{plan: calendar.Plan{Calendar: ticks, CatchUp: time.Hour, Attempts: 1}}.
		require(ticks != nil, "the calendar is nil")
}

// WithInitialDelay makes a fixed delay or rate wait d at the start of each term.
func (s Schedule) WithInitialDelay(d time.Duration) Schedule {
	s.initialDelay = d
	return s.require(d >= 0, "initial delay %v: must not be negative", d).
		require(!s.isCalendar() || d == 0, "an initial delay goes with a fixed delay or rate, not with a calendar schedule")
}

// WithTimeout cancels the context of a run that takes longer than d, which then
// counts as failed if it returns an error. Zero means no limit, the default.
func (s Schedule) WithTimeout(d time.Duration) Schedule {
	s.timeout = d
	return s.require(d >= 0, "timeout %v: must not be negative", d)
}

// WithCatchUp sets how late a calendar schedule still runs the latest tick that
// was missed. Older ones are only reported. The default is one hour.
func (s Schedule) WithCatchUp(d time.Duration) Schedule {
	s.plan.CatchUp = d
	return s.require(d >= 0, "catch-up %v: must not be negative", d).
		require(s.isCalendar(), "catch-up goes with a calendar schedule, not with a fixed delay or rate")
}

// WithAttempts lets a calendar schedule try a tick up to n times, with a backoff
// and until the next tick is due, if a run fails or is cut off by a crash or a
// drain. The default is 1. A run that was cut off may have done its job, so work
// that is tried again must be idempotent: see [TickFrom].
func (s Schedule) WithAttempts(n int) Schedule {
	s.plan.Attempts = n
	return s.require(n >= 1, "attempts %d: must be at least 1", n).
		require(s.isCalendar(), "attempts go with a calendar schedule, not with a fixed delay or rate")
}

// Next is the first tick of a valid calendar schedule after the given time. It
// is the zero time for any other schedule.
func (s Schedule) Next(after time.Time) time.Time {
	if !s.isCalendar() || s.err != nil {
		return time.Time{}
	}
	return s.plan.Calendar.Next(after)
}

// Validate says what is wrong with the schedule, if anything.
func (s Schedule) Validate() error {
	switch {
	case s.err != nil:
		return s.err
	case s.isCalendar() && s.Next(time.Now()).IsZero():
		return fmt.Errorf("the calendar %q has no further tick", s.plan.Calendar)
	case !s.isCalendar() && s.period == 0:
		return errors.New("the schedule is empty; make one with FixedDelay, FixedRate, Every or cron.Parse")
	}
	return nil
}

// require keeps the first rule that was broken.
func (s Schedule) require(ok bool, format string, args ...any) Schedule {
	if !ok && s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
	return s
}

func (s Schedule) isCalendar() bool { return s.plan.Calendar != nil }

func (s Schedule) check(name string, hasWork bool) error {
	if !hasWork {
		return named(name, errNilWork)
	}
	return named(name, s.Validate())
}

// follow runs work by the schedule, for one term.
func (s Schedule) follow(ctx context.Context, r *role, t *Term, work Work) {
	if s.isCalendar() {
		s.followCalendar(ctx, r, t, work)
		return
	}
	due := t.client.clock.Now() + s.initialDelay
	for wait := s.initialDelay; sleep(ctx, wait) && t.Valid(); {
		_, _ = t.perform(ctx, s.timeout, work) // reported; the schedule goes on
		wait = s.period
		if s.fromStart {
			now := t.client.clock.Now()
			due += max(1, (now-due+s.period-1)/s.period) * s.period
			wait = due - now
		}
	}
}
