package calendar

import "time"

// Pace is a fixed delay or rate. It has no ticks, and begins anew with each term.
type Pace struct {
	Period time.Duration
	// FromStart counts the period from start to start, and not from a run's end.
	FromStart    bool
	InitialDelay time.Duration
}

// keepPace takes the next step of a job that has a [Pace].
func (t *Turn) keepPace(now Now) Action {
	switch {
	case now.Stopping || !now.Valid:
		return t.end(ErrStopped)
	case now.Clock < t.runDue:
	case now.Orders.Paused():
		t.planNextRun(now)
	case t.hasTriggerReady(now): // A job that is never idle must not starve it.
	case t.job.Limited && !t.admitted:
		return t.act(Action{Kind: Admit})
	default:
		t.admitted = false
		return t.act(Action{Kind: Run})
	}
	wait := t.runDue - now.Clock
	if !now.Orders.Paused() {
		t.report(Report{Kind: RunPlanned, At: now.Wall.Add(wait)})
	}
	return t.idle(now, wait)
}

func (t *Turn) hasTriggerReady(now Now) bool {
	_, pending := t.pendingTrigger(now)
	return pending && now.Clock >= t.triggers.retryAt
}

func (t *Turn) planNextRun(now Now) {
	pace := t.job.Pace
	if !pace.FromStart {
		t.runDue = now.Clock + pace.Period
		return
	}
	// A rate skips the runs that an overrun has missed.
	t.runDue += max(1, (now.Clock-t.runDue+pace.Period-1)/pace.Period) * pace.Period
}
