package simba

import (
	"context"
	"log/slog"
	"time"

	"github.com/simba-go/simba/internal/engine"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/records/journal"
)

// duty is the client's side of an [engine.Duty]. Plain locks have none, and stay small.
type duty struct {
	engine.Duty
	// description is empty for partitions without a schedule, which keep no journal.
	description journal.Description
	schedule    *Schedule
	places      chan struct{} // see tickRunner
	health      healthPolicy
	unhealthy   error  // why the node last stepped down, until its next term
	onFinished  func() // called under the client's lock, if set

	started time.Duration // on the client's clock
	jobs    []jobMemory   // by partition
}

// giveDuty makes a role obey controls. Its schedule is nil if its work is kept running.
func (r *role) giveDuty(s roleSettings, schedule *Schedule) {
	d := &duty{schedule: schedule, health: s.health, started: r.client.clock.Now()}
	r.duty, r.Duty = d, &d.Duty
	if schedule == nil {
		if r.Kind == engine.Election {
			d.description.Kind = journal.Daemon
		}
		return
	}
	d.Scheduled, d.description = true, schedule.describe()
	switch {
	case r.Kind == engine.Lock:
		d.description.Kind = journal.Once
	case schedule.isCalendar():
		d.FinishTimeout, d.places = s.finish, s.places
	default:
		d.places = s.places
	}
}

// lead is the part of a term that belongs to a duty. The client's lock guards finishing and finish.
type lead struct {
	journal *journalWriter
	// orders wakes a schedule when its control has changed.
	orders    chan struct{}
	runLevel  slog.Leveler // see Event.runLevel
	finishing bool
	finish    context.CancelFunc
}

func (d *duty) newLead(t *Term) *lead {
	if d == nil || d.description.Kind == "" {
		return nil
	}
	description := d.description
	if description.Kind == journal.Calendar {
		description.OffsetMillis = d.schedule.offsetOf(t.Name()).Milliseconds()
	}
	l := &lead{journal: t.newJournal(description), orders: make(chan struct{}, 1)}
	switch s := d.schedule; {
	case s == nil:
	case s.isCalendar() || s.pace.Period >= time.Second:
		l.runLevel = slog.LevelInfo
	default:
		l.runLevel = slog.LevelDebug
	}
	return l
}

func (l *lead) beginFinish() {
	if l.finishing = true; l.finish != nil {
		l.finish()
	}
}

// untilFinishing gives a context that also ends when the term is to claim no further tick.
func (t *Term) untilFinishing(work context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(work)
	t.client.mu.Lock()
	defer t.client.mu.Unlock()
	if t.lead.finish = cancel; t.lead.finishing {
		cancel()
	}
	return ctx, cancel
}

// closeJournal follows a term's work. If that has returned early, it first waits until the term is given up.
func (t *Term) closeJournal(work context.Context) {
	if t.core.Kind != engine.Lock {
		over, cancel := t.untilFinishing(work)
		defer cancel()
		<-over.Done()
	}
	t.lead.journal.close()
}

// lead gives what an election's leader does with the user's work in each term.
func (r *role) lead(work Work) func(context.Context, *Term) {
	if schedule := r.duty.schedule; schedule != nil {
		return func(ctx context.Context, t *Term) { schedule.follow(ctx, r, t, work) }
	}
	return func(ctx context.Context, t *Term) {
		run := t.newRun(time.Time{}, 0, 0)
		if _ = t.performRun(ctx, 0, work, &run); run.Outcome == calendar.Failed {
			t.lead.journal.ended(run)
			t.stepDownForFailure()
		}
	}
}

func (t *Term) stepDownForFailure() {
	if t.lead != nil {
		t.lead.journal.note(func(b *journal.Book) bool { b.Fail(); return false })
	}
	t.client.step(func() { t.client.engine.WorkFailed(t.core) })
}
