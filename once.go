package simba

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/internal/engine"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/names"
)

// recordPollInterval is how often a caller that waits for the lock looks whether
// its holder has claimed the tick.
const recordPollInterval = 250 * time.Millisecond

// Once is for a program that something else, such as cron, starts on many hosts
// for the same tick of a calendar schedule. One caller claims the tick and runs
// work as [Lock.Do] does, with one attempt; Once reports whether this one did.
//
// The tick is the latest one up to 5 s ahead, and it is not run before it is due. If it
// is older than the schedule's catch-up, the error matches [ErrNoTick]. If the store
// has lost writes since it was due, and the record does not show it, it may have
// run: the error matches [ErrTickInDoubt].
//
// A caller that does not run gets nil only if the record shows the tick claimed.
// Until then it waits for the lock, for the catch-up or [MaxWait], and then fails
// as [Lock.Acquire] does. If a later tick was claimed, the error matches [ErrHeld], and
// if the job is paused, [ErrPaused].
func (l *Lock) Once(ctx context.Context, schedule Schedule, work Work, opts ...AcquireOption) (ran bool, err error) {
	if err := errors.Join(ValidateName(l.name), schedule.check(l.name, work != nil)); err != nil {
		return false, err
	}
	if l.shared {
		return false, named(l.name, fmt.Errorf("claiming a tick: %w", ErrSharedTerm))
	}
	if !schedule.isCalendar() {
		return false, named(l.name, errors.New("a fixed delay or rate has no ticks; give a calendar schedule"))
	}
	tick, err := schedule.currentTick(time.Now())
	if err != nil {
		return false, named(l.name, err)
	}
	s := l.settings
	s.once, schedule.jitter = &schedule, 0
	s.maxWait = max(schedule.plan.CatchUp, calendar.EarlyTolerance) + max(time.Until(tick), 0)
	return l.onceAt(ctx, applyOptions(s, opts), schedule, tick, work)
}

// onceAt waits for the lock or for another caller's claim. Only the first of the
// two counts, or a caller could see its own claim and cancel its own work.
func (l *Lock) onceAt(ctx context.Context, s roleSettings, schedule Schedule, tick time.Time, work Work) (bool, error) {
	var (
		first   atomic.Pointer[calendar.Record]
		gotLock = new(calendar.Record)
		started atomic.Bool
	)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	look := func() {
		if record, ok := l.peekClaim(ctx, tick); ok && first.CompareAndSwap(nil, &record) {
			cancel()
		}
	}
	go func() {
		for sleep(ctx, recordPollInterval) && first.Load() == nil {
			look()
		}
	}()
	err := l.do(ctx, s, func(ctx context.Context, t *Term) error {
		if !first.CompareAndSwap(nil, gotLock) {
			return nil
		}
		return schedule.runOnce(ctx, t, tick, func(ctx context.Context, t *Term) error {
			started.Store(true)
			return work(ctx, t)
		})
	})
	if first.Load() == nil && errors.Is(err, ErrHeld) {
		look() // the wait may have been too short for even one
	}
	if record := first.Load(); record != nil && record != gotLock {
		if err := schedule.plan.Disagreement(*record); err != nil {
			l.client.events.publish(Event{Type: EventScheduleWarning, Name: l.name, Kind: KindLock, Err: err})
		}
		return false, nil
	}
	return started.Load(), err
}

func (s Schedule) currentTick(now time.Time) (time.Time, error) {
	ticks, ahead := s.plan.Calendar, now.Add(calendar.EarlyTolerance)
	latest := calendar.LatestBy(ticks, ahead)
	if !latest.IsZero() && now.Sub(latest) <= s.plan.CatchUp {
		return latest, nil
	}
	nearest := "the next is at " + ticks.Next(ahead).UTC().Format(time.RFC3339)
	if !latest.IsZero() {
		nearest = "the last was at " + latest.Format(time.RFC3339) + " and " + nearest
	}
	return time.Time{}, fmt.Errorf("%w within %v of %s for %q: %s", ErrNoTick, s.plan.CatchUp, now.UTC().Format(time.RFC3339), ticks, nearest)
}

// peekClaim reads the record without the lock, and says whether it claims the tick.
func (l *Lock) peekClaim(ctx context.Context, tick time.Time) (calendar.Record, bool) {
	c := l.client
	var session engine.SessionView
	c.step(func() { session = c.engine.Session() })
	res, err := c.readState(ctx, session.StateStore, l.name, names.RunSlot)
	if err != nil || !res.Found {
		return calendar.Record{}, false
	}
	record, err := calendar.Decode(res.State.Value)
	return record, err == nil && record.Tick.Equal(tick)
}

func (s Schedule) runOnce(ctx context.Context, t *Term, tick time.Time, work Work) error {
	runner := tickRunner{term: t, timeout: s.timeout, work: work}
	err := runner.drive(ctx, t.newJob(s, 0).Once(t.Token(), t.core.Recovery, tick))
	overtaken, isOvertaken := errors.AsType[*calendar.OvertakenError](err)
	switch {
	case runner.ran:
		return runner.workErr
	case isOvertaken:
		return &HeldError{Name: t.Name(), LaterTick: overtaken.By}
	case errors.Is(err, calendar.ErrStopped):
		return cmp.Or(t.EnsureValid(0), named(t.Name(), ctx.Err()))
	case errors.Is(err, ErrUnavailable), errors.Is(err, ErrTermExpired), errors.Is(err, errors.ErrUnsupported):
		return err // it has the name already
	case errors.Is(err, ErrRefused):
		return &UnavailableError{Name: t.Name(), Err: err}
	}
	return named(t.Name(), err)
}
