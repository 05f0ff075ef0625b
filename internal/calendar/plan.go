package calendar

import "time"

const (
	// MaxClockLead is how far a node's clock may be ahead of the store's before
	// the store's is used instead.
	MaxClockLead = 5 * time.Second

	// A tick is never met to the instant, so even with no catch-up a leader that
	// was waiting for it may be this late.
	onTime = time.Minute

	maxRetryDelay = 5 * time.Minute
)

// Plan is a calendar and the rules for following it.
type Plan struct {
	Calendar Calendar
	CatchUp  time.Duration
	Attempts int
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

// Decide gives the next step of a leader that has led since a time, and has
// nothing running. A job with no record yet has the zero one.
func (p Plan) Decide(old Record, since, now time.Time, host string) Step {
	now = now.UTC().Truncate(time.Millisecond)
	step := Step{Record: old}
	r := &step.Record
	if old.Settled.IsZero() {
		// Nothing is filled in, but a successor must know from when ticks count.
		r.Settled = now
	}
	if r.Outcome == Running {
		r.Outcome, r.Ended = Interrupted, now
	}

	latest := Latest(p.Calendar, r.Settled, now)
	retryAt, retry := p.retry(*r, now)
	late := now.Sub(latest)
	switch {
	case !latest.IsZero() && (late <= p.CatchUp || late <= onTime && !latest.Before(since)):
		*r, step.Missed = p.Claim(*r, latest, host)
		step.Run = true
	case !latest.IsZero():
		step.Missed, r.Settled = between(p.Calendar, r.Settled, now), latest
	case retry && due(retryAt, now):
		*r, step.Run = begin(*r, r.Tick, r.Attempt+1, host), true
	}

	*r = p.describe(*r)
	step.Changed, step.Wake = *r != old, r.NextTick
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
	if due(following, now) {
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
	missed := between(p.Calendar, r.Settled, began.Add(took))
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
