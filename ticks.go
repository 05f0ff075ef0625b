package simba

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/calendar"
	"github.com/simba-go/simba/internal/engine"
)

// Tick is one attempt at one time of a calendar schedule.
type Tick struct {
	// Time is when the run was due, in UTC. With the name, it makes an
	// idempotency key.
	Time time.Time
	// Attempt counts from 1.
	Attempt int
}

type tickKey struct{}

// TickFrom returns the tick that a run's context belongs to, and reports false
// unless the run is on a calendar schedule.
func TickFrom(ctx context.Context) (Tick, bool) {
	tick, ok := ctx.Value(tickKey{}).(Tick)
	return tick, ok
}

// job runs the ticks of a calendar schedule under one term.
type job struct {
	Schedule
	term *Term
	work Work
	// began is when the term did, on the client's monotonic clock.
	began time.Duration
	// lead is how far this node's clock is ahead of the store's, if that is far.
	lead time.Duration
	// behind says that this node's clock is far behind the run record.
	behind bool
}

func newJob(s Schedule, t *Term, work Work) *job {
	return &job{Schedule: s, term: t, work: work, began: t.client.clock.Now()}
}

var recordedOutcomes = map[Outcome]calendar.Outcome{
	OutcomeCompleted: calendar.Completed, OutcomeFailed: calendar.Failed, OutcomeCancelled: calendar.Interrupted,
}

func (s Schedule) followCalendar(ctx context.Context, r *role, t *Term, work Work) {
	j := newJob(s, t, work)
	t.restartOnFailure(ctx, func() bool {
		err := j.follow(ctx)
		switch {
		case err == nil || ctx.Err() != nil || !t.Valid():
			return false
		case errors.Is(err, errors.ErrUnsupported):
			r.abort(err)
			return false
		}
		j.report(EventScheduleFailed, func(e *Event) { e.Err = err })
		if !errors.Is(err, ErrUnavailable) && r.Kind == engine.Election {
			t.stepDownForFailure() // a node of a later release may understand the record
		}
		return true
	})
}

func (j *job) follow(ctx context.Context) error {
	for ctx.Err() == nil {
		record, err := j.load(ctx)
		if err != nil {
			return err
		}
		now := j.now()
		j.warnIfBehind(record.Settled.Sub(now))
		since := now.Add(j.began - j.term.client.clock.Now())
		step := j.plan.Decide(record, since, now, j.host())
		// Reports come before the write: a crash between the two repeats a report
		// instead of losing it.
		j.reportLeftovers(record, step.Missed)
		if step.Run {
			if err := j.attempt(ctx, record, step.Record); err != nil {
				return err
			}
			continue
		}
		if step.Changed {
			if err := j.save(ctx, step.Record); err != nil {
				return err
			}
		}
		if step.Wake.IsZero() {
			return nil
		}
		j.report(EventTickScheduled, func(e *Event) { e.Tick.Time, e.LastSuccess = step.Record.NextTick, step.Record.LastSuccess })
		sleepByWallClock(ctx, step.Wake.Sub(j.now()))
	}
	return nil
}

// attempt claims an attempt, runs it, and records how it ended.
func (j *job) attempt(ctx context.Context, before, claim calendar.Record) error {
	if err := j.claim(ctx, claim); err != nil {
		return err
	}
	if ctx.Err() != nil {
		// A drain began meanwhile. Nothing has started, so the successor may have it.
		return j.save(ctx, before)
	}
	began := j.now()
	ended, took, _ := j.run(ctx, claim)
	if !j.term.Valid() {
		return nil // the successor finds the run interrupted, and the ticks since due
	}
	ended, missed := j.plan.SkipOverrun(ended, began, took)
	j.reportLeftovers(ended, missed)
	return j.save(ctx, ended)
}

func (j *job) claim(ctx context.Context, claim calendar.Record) error {
	if err := j.save(ctx, claim); err != nil {
		return err
	}
	return j.term.EnsureValid(0)
}

// run gives the record of the attempt's end, and the work's error.
func (j *job) run(ctx context.Context, claim calendar.Record) (ended calendar.Record, took time.Duration, err error) {
	tick, began := Tick{Time: claim.Tick, Attempt: claim.Attempt}, j.term.client.clock.Now()
	outcome, err := j.term.perform(context.WithValue(ctx, tickKey{}, tick), j.timeout, j.work)
	took = j.term.client.clock.Now() - began
	if outcome == OutcomeCancelled && j.term.Valid() {
		j.report(EventTickInterrupted, func(e *Event) { e.Tick = tick })
	}
	return j.plan.End(claim, recordedOutcomes[outcome], j.now(), took), took, err
}

func (j *job) now() time.Time { return time.Now().Round(0).Add(-j.lead) }

func (j *job) host() string { return j.term.client.settings.metadata["host"] }

// load reads the record, and checks this node's clock against the store's.
func (j *job) load(ctx context.Context) (calendar.Record, error) {
	asked := time.Now()
	res, err := j.term.readState(ctx, calendar.Slot)
	if err != nil {
		return calendar.Record{}, err
	}
	lead := clockLead(asked, res)
	if lead > 0 && j.lead == 0 {
		j.report(EventScheduleWarning, func(e *Event) {
			e.Err = fmt.Errorf("this node's clock is %v ahead of the store's, so ticks follow the store's", lead.Round(time.Second))
		})
	}
	j.lead = lead
	return decodeRecord(j.term.Name(), res)
}

// warnIfBehind explains a job that stands still after a clock has stepped back.
func (j *job) warnIfBehind(by time.Duration) {
	behind := by > time.Minute
	if behind && !j.behind {
		j.report(EventScheduleWarning, func(e *Event) {
			e.Err = fmt.Errorf("the clock is %v behind the run record, so no tick runs until it has caught up", by.Round(time.Second))
		})
	}
	j.behind = behind
}

// clockLead is zero unless the node's clock is far ahead. The store read its own
// after it was asked, so a slow call is not taken for a lead.
func clockLead(asked time.Time, res backend.ReadStateResult) time.Duration {
	if lead := asked.Round(0).Sub(res.StoreTime); !res.StoreTime.IsZero() && lead > calendar.MaxClockLead {
		return lead
	}
	return 0
}

func decodeRecord(name string, res backend.ReadStateResult) (calendar.Record, error) {
	if !res.Found {
		return calendar.Record{}, nil
	}
	record, err := calendar.Decode(res.State.Value)
	return record, named(name, err)
}

// save stores the record, and tries until it knows that it has. When ctx ends it
// goes on for a moment, since a drain is when a run's end needs recording.
func (j *job) save(ctx context.Context, record calendar.Record) error {
	value, err := record.Encode()
	if err != nil {
		return named(j.term.Name(), err)
	}
	saving, cancel := context.WithCancel(j.term.Context())
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		sleep(saving, storeGrace)
		cancel()
	})()
	for delay := 10 * time.Millisecond; ; delay = min(2*delay, time.Second) {
		err := j.term.writeState(saving, calendar.Slot, value)
		if !errors.Is(err, ErrUnavailable) || saving.Err() != nil {
			return err
		}
		j.report(EventScheduleFailed, func(e *Event) { e.Err = err })
		if !sleep(saving, delay) {
			return err
		}
	}
}

// reportLeftovers reports a run that a crash cut off, and ticks that will not run.
func (j *job) reportLeftovers(record calendar.Record, missed calendar.Missed) {
	if record.Outcome == calendar.Running {
		j.report(EventTickInterrupted, func(e *Event) { e.Tick = Tick{Time: record.Tick, Attempt: record.Attempt} })
	}
	if missed.Count > 0 {
		j.report(EventTicksMissed, func(e *Event) { e.FirstMissed, e.Tick.Time, e.Missed = missed.First, missed.Last, missed.Count })
	}
}

func (j *job) report(of EventType, fill func(*Event)) {
	event := j.term.event(of)
	fill(&event)
	j.term.client.events.publish(event)
}

// sleepByWallClock also wakes once the wall clock has moved on by d, as it does
// in a step or while the machine is suspended.
func sleepByWallClock(ctx context.Context, d time.Duration) {
	const lookEvery = 10 * time.Second
	began := time.Now()
	for left := d; left > 0 && sleep(ctx, min(left, lookEvery)); {
		now := time.Now()
		left = d - max(now.Sub(began), now.Round(0).Sub(began))
	}
}
