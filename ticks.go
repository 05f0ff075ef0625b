package simba

import (
	"context"
	"errors"
	"time"

	"github.com/simba-go/simba/internal/engine"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/records/journal"
)

// Tick is one attempt at one time of a calendar schedule.
type Tick struct {
	// Time is when the run was due, in UTC. With the name, it makes an
	// idempotency key.
	Time time.Time
	// Attempt counts from 1.
	Attempt int
	// Triggered says that [Job.Trigger] asked for the run. Time is then the tick to
	// repeat, or else when it asked.
	Triggered bool
}

type tickKey struct{}

// TickFrom returns the tick that a run's context belongs to, and reports false
// unless the run is on a calendar schedule, or was triggered.
func TickFrom(ctx context.Context) (Tick, bool) {
	tick, ok := ctx.Value(tickKey{}).(Tick)
	return tick, ok
}

// jobMemory is what a role keeps of one name's schedule from term to term. The
// terms of a name never run at once on one client, so it needs no lock of its own.
type jobMemory struct {
	*calendar.Job
	last *engine.Term
}

func (t *Term) newJob(s Schedule, started time.Duration) *calendar.Job {
	timing := t.client.settings.timing
	s.plan.Offset = s.offsetOf(t.Name())
	return &calendar.Job{
		Plan: s.plan, Pace: s.pace, Name: t.Name(), Host: timing.Host, Partitions: t.Partitions(),
		Started: started, Lease: timing.Lease, Drift: timing.Drift,
	}
}

// jobFor finds the job that a new term takes up.
func (r *role) jobFor(s Schedule, t *Term) *calendar.Job {
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	duty := r.duty
	if duty.jobs == nil {
		duty.jobs = make([]jobMemory, len(r.terms))
	}
	j := &duty.jobs[t.core.Partition()]
	if j.Job == nil {
		j.Job = t.newJob(s, duty.started)
		j.Limited = duty.places != nil
	} else {
		j.TermEnded(j.last.Token, j.last.AloneUntil())
	}
	j.last = t.core
	return j.Job
}

// follow runs work by the schedule, for one term.
func (s Schedule) follow(ctx context.Context, r *role, t *Term, work Work) {
	runner := tickRunner{term: t, timeout: s.timeout, work: work, places: r.duty.places}
	switch err := runner.drive(ctx, r.jobFor(s, t).Follow(t.Token(), t.core.Recovery)); {
	case !errors.Is(err, errors.ErrUnsupported):
	case r.Duty.Set == "":
		r.abort(err)
	default:
		// The table may be missing only for the moment, as during a restore, and other jobs go on.
		runner.report(calendar.Report{Kind: calendar.RecordUnusable, Err: err})
	}
}

// tickRunner carries out the actions of a calendar.Turn, under one term.
type tickRunner struct {
	term    *Term
	timeout time.Duration
	work    Work
	// places limits the runs, and has an element for each that is under way. It may be nil.
	places   chan struct{}
	hasPlace bool

	ran     bool
	workErr error
}

// now is read under the client's lock, so that no pause has been acknowledged that it does not show.
func (r *tickRunner) now(turn context.Context) calendar.Now {
	t, c := r.term, r.term.client
	now := calendar.Now{Wall: time.Now().Round(0), Clock: c.clock.Now()}
	c.step(func() {
		now.Valid, now.Stopping, now.Orders = t.Valid(), turn.Err() != nil, c.engine.Orders(t.core.Role())
	})
	return now
}

// drive gives runs a context that ends with a drain. All else ends as soon as the term is finishing.
func (r *tickRunner) drive(ctx context.Context, turn *calendar.Turn) error {
	t, lead := r.term, r.term.lead
	turning, cancel := t.untilFinishing(ctx)
	defer cancel()
	defer r.givePlaceUp()
	for action := turn.Start(r.now(turning)); ; {
		for _, report := range action.Reports {
			r.report(report)
		}
		switch action.Kind {
		case calendar.Read:
			res, err := t.readState(turning, action.Slot)
			action = turn.Read(r.now(turning), res, err)
		case calendar.Write:
			err := r.write(turning, action)
			action = turn.Wrote(r.now(turning), err)
		case calendar.Admit:
			r.awaitPlace(turning)
			action = turn.Admitted(r.now(turning))
		case calendar.Run:
			run := r.run(ctx, action)
			action = turn.Ran(r.now(turning), run.Outcome, run.Error)
		case calendar.Sleep:
			r.givePlaceUp()
			sleepByWallClock(turning, action.Delay, lead.orders)
			action = turn.Woke(r.now(turning))
		case calendar.Return:
			return action.Err
		}
	}
}

func (r *tickRunner) awaitPlace(ctx context.Context) {
	if r.hasPlace {
		return
	}
	select {
	case r.places <- struct{}{}:
		r.hasPlace = true
	case <-ctx.Done():
	}
}

func (r *tickRunner) givePlaceUp() {
	if r.hasPlace {
		r.hasPlace = false
		<-r.places
	}
}

func (r *tickRunner) run(ctx context.Context, action calendar.Action) journal.Run {
	defer r.givePlaceUp()
	t, notes := r.term, r.term.lead.journal
	run := t.newRun(action.Tick, action.Attempt, action.Trigger)
	if action.Attempt > 0 {
		ctx = context.WithValue(ctx, tickKey{}, Tick{Time: action.Tick, Attempt: action.Attempt, Triggered: action.Trigger != 0})
	}
	notes.began(run)
	r.ran, r.workErr = true, t.performRun(ctx, r.timeout, r.work, &run)
	notes.ended(run)
	return run
}

// write goes on for a while after ctx has ended, since a drain is when a run's end
// needs recording.
func (r *tickRunner) write(ctx context.Context, action calendar.Action) error {
	writing, cancel := context.WithCancel(r.term.Context())
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		if action.Vital {
			r.term.client.step(func() { r.term.client.engine.WorkAtRest(r.term.core) })
		}
		sleep(writing, action.Grace)
		cancel()
	})()
	sleep(writing, action.Delay)
	return r.term.writeState(writing, action.Write)
}

var reportEvents = map[calendar.ReportKind]EventType{
	calendar.TickScheduled:   EventTickScheduled,
	calendar.TicksMissed:     EventTicksMissed,
	calendar.TickInterrupted: EventTickInterrupted,
	calendar.StoreFailed:     EventScheduleFailed,
	calendar.RecordUnusable:  EventScheduleFailed,
	calendar.Warning:         EventScheduleWarning,
	calendar.WriteLost:       EventScheduleWarning,
}

func (r *tickRunner) report(report calendar.Report) {
	t := r.term
	r.noteInJournal(report)
	if kind, isEvent := reportEvents[report.Kind]; isEvent {
		event := t.event(kind)
		event.Tick = Tick{Time: report.Tick, Attempt: report.Attempt, Triggered: report.Trigger != 0}
		event.LastSuccess, event.Err = report.LastSuccess, report.Err
		event.FirstMissed, event.Missed = report.Missed.First, report.Missed.Count
		t.client.events.publish(event)
	}
	switch {
	case report.Kind == calendar.WriteLost:
		t.client.step(func() { t.client.engine.FoundLoss(report.WrittenAt) })
	case report.Kind == calendar.RecordUnusable && t.core.Kind == engine.Election:
		t.stepDownForFailure() // a node of a later release may understand the record
	}
}

func (r *tickRunner) noteInJournal(report calendar.Report) {
	notes := r.term.lead.journal
	switch report.Kind {
	case calendar.TickScheduled, calendar.RunPlanned:
		notes.note(func(b *journal.Book) bool { return b.Plan(report.At) })
	case calendar.TicksMissed:
		run := r.term.newRun(report.Tick, 0, report.Trigger)
		run.Outcome, run.Missed, run.FirstMissed, run.Error = calendar.NotRun, report.Missed.Count, report.Missed.First, journal.Shorten(report.Err)
		notes.ended(run)
	case calendar.TickInterrupted:
		notes.ended(journal.Run{
			Tick: report.Tick, Attempt: report.Attempt, Trigger: report.Trigger,
			Host: report.Record.Host, Outcome: calendar.Interrupted, Error: journal.Shorten(report.Err),
		})
	case calendar.RunFound:
		notes.note(func(b *journal.Book) bool { b.Ended(journal.RunOf(report.Record)); return true })
	}
}

// sleepByWallClock also wakes once the wall clock has moved on by d, as it does
// in a step or while the machine is suspended.
func sleepByWallClock(ctx context.Context, d time.Duration, unless <-chan struct{}) {
	const lookEvery = 10 * time.Second
	began := time.Now()
	for left := d; left > 0 && sleepUnless(ctx, min(left, lookEvery), unless); {
		now := time.Now()
		left = d - max(now.Sub(began), now.Round(0).Sub(began))
	}
}
