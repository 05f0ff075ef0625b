package calendar

import (
	"cmp"
	"time"
)

const (
	// A tick is never met to the instant, so even with no catch-up a leader that
	// was waiting for it may be this late.
	onTime = time.Minute

	maxRetryDelay = 5 * time.Minute
)

// DefaultCatchUp is how late a missed tick still runs, unless the user says otherwise.
const DefaultCatchUp = time.Hour

// Plan is a calendar and the rules for following it.
type Plan struct {
	Calendar Calendar
	CatchUp  time.Duration
	Attempts int
	// Offset is how long after its time each tick is due.
	Offset time.Duration
}

// Step is what the leader does next, in the order of its fields.
type Step struct {
	Missed Missed
	// Record must be stored, if it is Changed, before anything runs.
	Record  Record
	Changed bool
	// Run says that Record claims an attempt, which is to run now.
	Run bool
	// Wake is when to decide again otherwise. It is zero if no tick is left.
	Wake time.Time
}

// Moment is when a leader decides, on one clock.
type Moment struct {
	Now time.Time
	// Since is when it began to lead.
	Since time.Time
	// HeldSince, if set, is from when a triggered run or the limit on runs has kept it from
	// deciding. That makes no tick late.
	HeldSince time.Time
	// Paused says that nothing may start. PausedUntil, if set, is how long the latest pause is known to have lasted.
	Paused      bool
	PausedUntil time.Time
}

// Decide gives the next step of a leader that has nothing running. A job with no
// record yet has the zero one.
func (p Plan) Decide(old Record, m Moment, host string) Step {
	now := m.Now.UTC().Truncate(time.Millisecond)
	step := Step{Record: old}
	r := &step.Record
	if old.Settled.IsZero() {
		// Nothing is filled in, but a successor must know from when ticks count.
		r.Settled = now
	}
	*r = r.cutOff(now)
	if !m.PausedUntil.IsZero() {
		r.Settled = later(r.Settled, Latest(p.Calendar, r.Settled, m.PausedUntil.Add(-p.Offset)))
	}

	latest := Latest(p.Calendar, r.Settled, now.Add(-p.Offset))
	retryAt, retry := p.retry(*r, now)
	retry = retry && !due(retryAt, m.PausedUntil)
	late := cmp.Or(m.HeldSince, now).Sub(latest) - p.Offset
	switch {
	case m.Paused:
		*r = p.describe(*r)
		if step.Changed, step.Wake = *r != old, next(p.Calendar, later(r.Settled, latest)); !step.Wake.IsZero() {
			step.Wake = step.Wake.Add(p.Offset)
		}
		return step
	case !latest.IsZero() && (late <= p.CatchUp || late <= onTime && !latest.Add(p.Offset).Before(m.Since)):
		*r, step.Missed = p.Claim(*r, latest, host)
		step.Run = true
	case !latest.IsZero():
		step.Missed, r.Settled = between(p.Calendar, r.Settled, latest), latest
	case retry && due(retryAt, now):
		*r, step.Run = begin(*r, r.Tick, r.Attempt+1, host), true
	}

	*r = p.describe(*r)
	if step.Changed = *r != old; !r.NextTick.IsZero() {
		step.Wake = r.NextTick.Add(p.Offset)
	}
	if retry && (step.Wake.IsZero() || retryAt.Before(step.Wake)) {
		step.Wake = retryAt
	}
	return step
}

// retry says whether the latest tick is to be tried again, and when.
func (p Plan) retry(r Record, now time.Time) (time.Time, bool) {
	if r.Outcome != Failed && r.Outcome != Interrupted || r.Attempt >= p.Attempts {
		return time.Time{}, false
	}
	following := next(p.Calendar, r.Tick)
	if due(following, now.Add(-p.Offset)) {
		return time.Time{}, false
	}
	delay := time.Second
	if !following.IsZero() {
		// A frequent job must fit its attempts in before the next tick.
		delay = min(delay, following.Sub(r.Tick)/10)
	}
	return r.Ended.Add(min(delay<<min(r.Attempt-1, 20), maxRetryDelay)), true
}

// Claim gives the record that claims the first attempt at a tick after r.Tick,
// and the ticks that it passes over.
func (p Plan) Claim(r Record, tick time.Time, host string) (Record, Missed) {
	var missed Missed
	if !r.Settled.IsZero() {
		missed = between(p.Calendar, r.Settled, tick.Add(-time.Millisecond))
	}
	r.Settled = later(r.Settled, tick)
	return p.describe(begin(r, tick, 1, host)), missed
}

// cutOff ends an attempt that nobody runs any more.
func (r Record) cutOff(now time.Time) Record {
	if r.Outcome == Running {
		r.Outcome, r.Ended = Interrupted, now.UTC().Truncate(time.Millisecond)
	}
	return r
}

func begin(r Record, tick time.Time, attempt int, host string) Record {
	r.Tick, r.Attempt, r.Outcome, r.Host = tick, attempt, Running, host
	r.Ended, r.DurationMillis = time.Time{}, 0
	return r
}

// End gives the record of an attempt that has ended.
func (p Plan) End(r Record, outcome Outcome, now time.Time, took time.Duration) Record {
	r.Outcome, r.Ended, r.DurationMillis = outcome, now.UTC().Truncate(time.Millisecond), took.Milliseconds()
	if outcome == Completed {
		r.LastSuccess = r.Ended
	}
	return r
}

// SkipOverrun gives up the ticks that came due during the attempt that has just
// ended. It counts the time that the attempt took, not the wall clock, which may
// have stepped meanwhile.
func (p Plan) SkipOverrun(r Record, began time.Time, took time.Duration) (Record, Missed) {
	missed := between(p.Calendar, r.Settled, began.Add(took-p.Offset))
	r.Settled = later(r.Settled, missed.Last)
	return p.describe(r), missed
}

func (p Plan) describe(r Record) Record {
	r.Schedule, r.NextTick = p.Calendar.String(), next(p.Calendar, r.Settled)
	return r
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
