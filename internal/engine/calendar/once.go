package calendar

import (
	"fmt"
	"time"

	"github.com/simba-go/simba/backend"
)

// EarlyTolerance lets a caller whose clock is a little behind find its tick.
const EarlyTolerance = 5 * time.Second

// OvertakenError ends the turn of a caller whose tick is older than the last claim.
type OvertakenError struct{ By time.Time }

func (e *OvertakenError) Error() string {
	return "the later tick at " + e.By.Format(time.RFC3339) + " was claimed"
}

// Once is the turn of a caller that wants one attempt at one tick. It returns nil
// after its run, or if the record shows the tick claimed. The recovery may be nil.
func (j *Job) Once(token int64, recovery *backend.Recovery, tick time.Time) *Turn {
	t := j.Follow(token, recovery)
	t.onlyTick, t.inDoubtUntil = tick, t.recovery.At
	return t
}

func (t *Turn) isOnce() bool { return !t.onlyTick.IsZero() }

func (t *Turn) decideOnce(now Now, record Record) Action {
	plan, tick := t.job.Plan, t.onlyTick
	early := tick.Sub(t.clocks.surelyPast(now))
	// After a loss, a tick that was run early would look as if it could not have run.
	if early > 0 && (early <= EarlyTolerance || t.clocks.lead <= maxQuietLead) && record.Tick.Before(tick) {
		return t.sleep(min(early, EarlyTolerance))
	}
	if err := plan.Disagreement(record); err != nil {
		t.report(Report{Kind: Warning, Err: err})
	}
	switch {
	case record.Tick.Equal(tick):
		return t.end(nil)
	case record.Tick.After(tick):
		return t.end(&OvertakenError{By: record.Tick})
	case early > 0:
		return t.end(fmt.Errorf("%w by the store's clock: this host's is %v ahead", ErrNoTick, t.clocks.lead.Round(time.Second)))
	case now.Orders.Paused() || due(tick, pausedUntil(now.Orders, t.clocks.surelyPast(now))):
		return t.skipOnce(now, record)
	case !tick.After(t.inDoubtUntil):
		// Nothing is written, so that every caller for this tick hears of it.
		return t.end(t.doubt("the tick at " + tick.Format(time.RFC3339)))
	}
	claim, missed := plan.Claim(record, tick, t.job.Host)
	t.reportCutOff(record, nil)
	t.reportMissed(missed)
	return t.claim(now, record, claim)
}

// skipOnce settles a tick that a pause keeps from running, so that it is never reported as missed.
func (t *Turn) skipOnce(now Now, record Record) Action {
	record.Settled = later(record.Settled, t.onlyTick)
	return t.write(now, t.job.Plan.describe(record), func(Now) Action { return t.end(ErrPaused) })
}

// Disagreement is nil unless the record was written under another schedule.
func (p Plan) Disagreement(r Record) error {
	if ours := p.Calendar.String(); r.Schedule != "" && r.Schedule != ours {
		return fmt.Errorf("the run record was written under the schedule %q, but this caller has %q", r.Schedule, ours)
	}
	return nil
}
