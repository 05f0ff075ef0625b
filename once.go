package simba

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/internal/calendar"
	"github.com/simba-go/simba/internal/engine"
)

const (
	// earlyTolerance lets a host whose clock is a little behind find its tick.
	earlyTolerance = 5 * time.Second
	// recordPollInterval is how often a caller that waits for the lock looks
	// whether its holder has claimed the tick.
	recordPollInterval = 250 * time.Millisecond
)

// Once is for a program that something else, such as cron, starts on many hosts
// for the same tick of a calendar schedule. One caller claims the tick and runs
// work as [Lock.Do] does, with one attempt; Once reports whether this one did.
//
// The tick is the latest one up to 5 s ahead. If it is older than the schedule's
// catch-up, the error matches [ErrNoTick].
//
// A caller that does not run gets nil only if the record shows the tick claimed.
// Until then it waits for the lock, for the catch-up or [MaxWait], and then fails
// as [Lock.Acquire] does. If a later tick was claimed, the error matches [ErrHeld].
func (l *Lock) Once(ctx context.Context, schedule Schedule, work Work, opts ...AcquireOption) (ran bool, err error) {
	if err := errors.Join(ValidateName(l.name), schedule.check(l.name, work != nil)); err != nil {
		return false, err
	}
	if !schedule.isCalendar() {
		return false, named(l.name, errors.New("a fixed delay or rate has no ticks; give a calendar schedule"))
	}
	tick, err := schedule.currentTick(time.Now())
	if err != nil {
		return false, named(l.name, err)
	}
	s := l.settings
	s.maxWait = max(schedule.plan.CatchUp, earlyTolerance)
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
		return newJob(schedule, t, func(ctx context.Context, t *Term) error {
			started.Store(true)
			return work(ctx, t)
		}).runOnce(ctx, tick)
	})
	if first.Load() == nil && errors.Is(err, ErrHeld) {
		look() // the wait may have been too short for even one
	}
	if record := first.Load(); record != nil && record != gotLock {
		l.client.warnOfOtherSchedule(l.name, schedule, *record)
		return false, nil
	}
	return started.Load(), err
}

func (s Schedule) currentTick(now time.Time) (time.Time, error) {
	ticks, ahead := s.plan.Calendar, now.Add(earlyTolerance)
	latest := calendar.Latest(ticks, now.AddDate(-8, 0, -1), ahead)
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
	if session.Handle == nil {
		return calendar.Record{}, false
	}
	res, err := c.readState(ctx, session.Handle, l.name, calendar.Slot)
	if err != nil {
		return calendar.Record{}, false
	}
	record, err := decodeRecord(l.name, res)
	return record, err == nil && record.Tick.Equal(tick)
}

func (c *Client) warnOfOtherSchedule(name string, schedule Schedule, record calendar.Record) {
	if ours := schedule.plan.Calendar.String(); record.Schedule != "" && record.Schedule != ours {
		c.events.publish(Event{Type: EventScheduleWarning, Name: name, Kind: KindLock,
			Err: fmt.Errorf("the run record was written under the schedule %q, but this caller has %q", record.Schedule, ours)})
	}
}

func (j *job) runOnce(ctx context.Context, tick time.Time) error {
	name := j.term.Name()
	record, err := j.load(ctx)
	if err != nil {
		return err
	}
	j.term.client.warnOfOtherSchedule(name, j.Schedule, record)
	switch {
	case record.Tick.Equal(tick):
		return nil
	case record.Tick.After(tick):
		return named(name, fmt.Errorf("the tick at %s is %w back by the later one at %s, which was claimed",
			tick.Format(time.RFC3339), ErrHeld, record.Tick.Format(time.RFC3339)))
	case j.lead > 0 && tick.After(j.now().Add(earlyTolerance)):
		return named(name, fmt.Errorf("%w by the store's clock: this host's is %v ahead", ErrNoTick, j.lead.Round(time.Second)))
	}
	claim, missed := j.plan.Claim(record, tick, j.host())
	j.reportLeftovers(record, missed)
	// The claim is never taken back, since other callers leave once they see it.
	if err := j.claim(ctx, claim); err != nil {
		return err
	}
	// Callers for a later tick wait for the lock, so an overrun skips nothing.
	ended, _, workErr := j.run(ctx, claim)
	if err := j.save(ctx, ended); err != nil {
		j.report(EventScheduleFailed, func(e *Event) { e.Err = err })
	}
	return workErr
}
