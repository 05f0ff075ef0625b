package calendar

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/records/control"
)

// NotRun is the outcome of a tick or a trigger that will never start. No run record has it.
const NotRun Outcome = "missed"

// Triggered is what became of one trigger. A leader claims a trigger as it does a tick, but in a
// record of its own, so that the schedule's ticks stay as they were.
type Triggered struct {
	ID      int64   `json:"id"`
	Outcome Outcome `json:"outcome"`
	// Token is that of the term that claimed it.
	Token int64  `json:"token"`
	Error string `json:"error,omitzero"`
}

// TriggerRecord has a job's latest triggers, oldest first. It is stored as JSON.
type TriggerRecord []Triggered

// DecodeTriggers reads the stored form, which is empty before the first trigger.
func DecodeTriggers(stored []byte) (record TriggerRecord, _ error) {
	if len(stored) == 0 {
		return nil, nil
	}
	if err := json.Unmarshal(stored, &record); err != nil {
		return nil, backend.Refused(fmt.Errorf("the record of triggers is damaged or from a later release: %w", err))
	}
	return record, nil
}

// Handled is the ID up to which every trigger was claimed or given up.
func (r TriggerRecord) Handled() int64 {
	if len(r) == 0 {
		return 0
	}
	return r[len(r)-1].ID
}

func (r TriggerRecord) with(latest Triggered) TriggerRecord {
	if r.Handled() == latest.ID {
		r = r[:len(r)-1]
	}
	return append(slices.Clone(r[max(len(r)+1-control.MaxTriggers, 0):]), latest)
}

// triggers is a turn's part in them.
type triggers struct {
	record TriggerRecord
	stamp  backend.Stamp
	// isKnown says that the record was read under this term.
	isKnown bool
	// After a failure, triggers rest until retryAt, while the schedule goes on.
	retryAt, retryDelay time.Duration
	running             control.Trigger
}

func (t *Turn) pendingTrigger(now Now) (control.Trigger, bool) {
	for _, trigger := range now.Orders.Triggers {
		if trigger.ID > t.job.handled && trigger.Partitions == t.job.Partitions {
			return trigger, true
		}
	}
	return control.Trigger{}, false
}

// idle waits for the schedule's next run, unless a trigger has asked for one.
func (t *Turn) idle(now Now, delay time.Duration) Action {
	trigger, pending := t.pendingTrigger(now)
	switch {
	case !pending || now.Stopping || !now.Valid:
	case now.Clock < t.triggers.retryAt:
		delay = min(delay, t.triggers.retryAt-now.Clock)
	case !t.triggers.isKnown:
		return t.act(Action{Kind: Read, Slot: names.TriggerSlot})
	default:
		return t.takeUpTrigger(now, trigger)
	}
	t.admitted, t.heldSince = false, time.Time{}
	return t.act(Action{Kind: Sleep, Delay: delay})
}

func (t *Turn) triggersRead(now Now, res backend.ReadStateResult, err error) Action {
	var record TriggerRecord
	if err == nil {
		record, err = DecodeTriggers(res.State.Value)
	}
	if err != nil {
		return t.triggersFailed(now, err)
	}
	t.triggers.record, t.triggers.stamp, t.triggers.isKnown = record, res.State.Stamp, true
	t.job.handled = max(t.job.handled, record.Handled())
	t.reportIfCutOff(now, record)
	return t.resume(now)
}

// reportIfCutOff is for a triggered run whose end an earlier term did not record.
func (t *Turn) reportIfCutOff(now Now, record TriggerRecord) {
	for _, trigger := range now.Orders.Triggers {
		if trigger.ID == record.Handled() && record[len(record)-1].Outcome == Running && record[len(record)-1].Token != t.token {
			t.report(Report{Kind: TickInterrupted, Tick: tickOf(trigger), Attempt: 1, Trigger: trigger.ID})
		}
	}
}

func (t *Turn) triggersFailed(now Now, err error) Action {
	if now.Valid && !now.Stopping {
		t.report(Report{Kind: StoreFailed, Err: err})
	}
	s := &t.triggers
	s.retryDelay = min(max(2*s.retryDelay, firstReadRetry), maxReadRetry)
	s.isKnown, s.retryAt = false, now.Clock+s.retryDelay
	return t.resume(now)
}

var errLapsed = errors.New("nobody started it within a day")

// whyNot says why a trigger is not to run, if it is not.
func (t *Turn) whyNot(now Now, trigger control.Trigger) error {
	switch ticks := t.job.Plan.Calendar; {
	case now.Orders.Paused():
		return ErrPaused
	case trigger.HasLapsed(now.Orders.Now):
		return errLapsed
	case !trigger.Requested().After(t.recovery.At):
		return fmt.Errorf("the store may have lost writes since it was asked for, so it %w", ErrInDoubt)
	case trigger.Tick.IsZero():
	case ticks == nil:
		return errors.New("a fixed delay or rate has no tick to repeat")
	case !next(ticks, trigger.Tick.Add(-time.Millisecond)).Equal(trigger.Tick):
		return fmt.Errorf("%s is no tick of %q", trigger.Tick.Format(time.RFC3339Nano), ticks)
	}
	return nil
}

func tickOf(trigger control.Trigger) time.Time {
	return cmp.Or(trigger.Tick, trigger.Requested().Truncate(time.Millisecond))
}

func (t *Turn) takeUpTrigger(now Now, trigger control.Trigger) Action {
	claim := Triggered{ID: trigger.ID, Outcome: Running, Token: t.token}
	if err := t.whyNot(now, trigger); err != nil {
		claim.Outcome, claim.Error = NotRun, err.Error()
		return t.writeTriggers(now, t.triggers.record.with(claim), func(now Now) Action {
			t.job.handled = trigger.ID
			tick := tickOf(trigger)
			t.report(Report{Kind: TicksMissed, Tick: tick, Trigger: trigger.ID, Missed: Missed{First: tick, Last: tick, Count: 1}, Err: err})
			return t.resume(now)
		})
	}
	if t.holdSchedule(now); t.job.Limited && !t.admitted {
		return t.act(Action{Kind: Admit})
	}
	unclaimed := t.triggers.record
	return t.writeTriggers(now, unclaimed.with(claim), func(now Now) Action {
		switch {
		case !now.Valid:
			return t.end(ErrStopped)
		case now.Stopping || now.Orders.Paused():
			return t.writeTriggers(now, unclaimed, t.resume)
		}
		t.job.handled, t.triggers.running, t.admitted = trigger.ID, trigger, false
		return t.act(Action{Kind: Run, Tick: tickOf(trigger), Attempt: 1, Trigger: trigger.ID})
	})
}

func (t *Turn) triggerRan(now Now, outcome Outcome, failure string) Action {
	ended := Triggered{ID: t.triggers.running.ID, Outcome: outcome, Token: t.token, Error: failure}
	if t.triggers.running = (control.Trigger{}); !now.Valid {
		return t.end(ErrStopped)
	}
	return t.writeTriggers(now, t.triggers.record.with(ended), t.resume)
}

func (t *Turn) writeTriggers(now Now, record TriggerRecord, then func(Now) Action) Action {
	value, err := json.Marshal(record)
	if err != nil {
		return t.triggersFailed(now, err)
	}
	return t.sendNew(now, pendingWrite{slot: names.TriggerSlot, vital: true, then: func(now Now) Action {
		t.triggers.record, t.triggers.stamp, t.triggers.retryDelay = record, t.pending.request.State.Stamp, 0
		return then(now)
	}}, value)
}

// triggersConflict follows a write that found another record than it was to replace.
func (t *Turn) triggersConflict(now Now, stored backend.Stamp) Action {
	switch s := &t.triggers; {
	case stored.Token > t.token:
		return t.triggersFailed(now, StampAhead("record of triggers", stored, t.token))
	case s.stamp.Token != t.token:
		return t.triggersFailed(now, errStaleRead)
	default:
		// Nobody else has written since this turn did, so the store has gone back.
		s.stamp = stored
		return t.send(now)
	}
}
