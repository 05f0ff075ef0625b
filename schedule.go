package simba

import (
	"errors"
	"fmt"
	"time"

	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/records/journal"
)

// Schedule says when a leader runs its work. It is a value: the With methods
// return a changed copy. A bad schedule is reported by the call that takes it.
//
// [FixedDelay] and [FixedRate] begin anew with each term. A calendar schedule
// ([Every], [OnCalendar], package cron) survives failover: the leader claims each
// tick in the store before it runs it, so no attempt at a tick starts twice.
type Schedule struct {
	pace    calendar.Pace
	jitter  time.Duration
	timeout time.Duration
	plan    calendar.Plan
	err     error
}

// FixedDelay runs at the start of each term, and then d after each run has ended.
func FixedDelay(d time.Duration) Schedule {
	return Schedule{pace: calendar.Pace{Period: d}}.require(d > 0, "fixed delay %v: must be positive", d)
}

// FixedRate runs at the start of each term, and then every d from start to start.
// It skips the runs that an overrun has missed.
func FixedRate(d time.Duration) Schedule {
	return Schedule{pace: calendar.Pace{Period: d, FromStart: true}}.require(d > 0, "fixed rate %v: must be positive", d)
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
	return Schedule{plan: calendar.Plan{Calendar: ticks, CatchUp: calendar.DefaultCatchUp, Attempts: 1}}.
		require(ticks != nil, "the calendar is nil")
}

// WithInitialDelay makes a fixed delay or rate wait d at the start of each term.
func (s Schedule) WithInitialDelay(d time.Duration) Schedule {
	s.pace.InitialDelay = d
	return s.require(d >= 0, "initial delay %v: must not be negative", d).
		require(!s.isCalendar() || d == 0, "an initial delay goes with a fixed delay or rate, not with a calendar schedule")
}

// WithTimeout cancels the context of a run that takes longer than d, which then
// counts as failed if it returns an error. Zero means no limit, the default.
func (s Schedule) WithTimeout(d time.Duration) Schedule {
	s.timeout = d
	return s.require(d >= 0, "timeout %v: must not be negative", d)
}

// WithJitter delays each run by an offset below d, which depends on the name alone. So jobs and
// partitions with one schedule do not all start at once, and each keeps its own time. Ticks stay
// as they are. A fixed delay or rate waits at the start of each term, and [Lock.Once] not at all.
func (s Schedule) WithJitter(d time.Duration) Schedule {
	s.jitter = d
	return s.require(d >= 0, "jitter %v: must not be negative", d)
}

func (s Schedule) offsetOf(name string) time.Duration {
	if s.jitter < time.Millisecond {
		return 0
	}
	return time.Duration(digestOf(name)%uint64(s.jitter.Milliseconds())) * time.Millisecond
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
	case !s.isCalendar() && s.pace.Period == 0:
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

func (s Schedule) describe() journal.Description {
	d := journal.Description{Kind: journal.Fixed, PeriodMillis: s.pace.Period.Milliseconds(), TimeoutMillis: s.timeout.Milliseconds()}
	switch {
	case s.isCalendar():
		d.Kind, d.Schedule = journal.Calendar, s.plan.Calendar.String()
	case s.pace.FromStart:
		d.Schedule = "fixed rate " + s.pace.Period.String()
	default:
		d.Schedule = "fixed delay " + s.pace.Period.String()
	}
	return d
}

// isSameAs goes by a calendar's description, since the user's type may not compare.
func (s Schedule) isSameAs(other Schedule) bool {
	same := s.describe() == other.describe()
	s.plan.Calendar, other.plan.Calendar = nil, nil
	return same && s == other
}
