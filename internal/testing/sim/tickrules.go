package sim

import (
	"errors"
	"fmt"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine/calendar"
)

// tickRules is the checker's state about calendar jobs.
type tickRules struct {
	// lossesAtStart has how often the store had lost writes when an attempt's term began.
	lossesAtStart map[attempt]int
	lastTick      map[string]time.Time

	// Each tick of the leader's job after deployed, up to settled, must be accounted for.
	deployed, settled time.Time
	accounted         map[int64]bool
	accountedUntil    time.Time
}

type attempt struct {
	name   string
	millis int64
	number int
}

func newTickRules() tickRules {
	return tickRules{lossesAtStart: map[attempt]int{}, lastTick: map[string]time.Time{}, accounted: map[int64]bool{}}
}

func (c *checker) turnActs(t *turn, action calendar.Action) {
	if action.Kind == calendar.Run {
		c.runStarts(t, action)
	}
	if errors.Is(action.Err, calendar.ErrInDoubt) {
		c.doubted("once in doubt")
	}
	if t.term.Name != jobName {
		return
	}
	for _, report := range action.Reports {
		if report.Trigger != 0 {
			continue
		}
		if errors.Is(report.Err, calendar.ErrInDoubt) {
			c.doubted("tick in doubt")
		}
		switch report.Kind {
		case calendar.TickInterrupted:
			c.accounted[report.Tick.UnixMilli()] = true
		case calendar.TicksMissed:
			for tick := report.Missed.First; !tick.After(report.Missed.Last); tick = c.plan(jobName).Calendar.Next(tick) {
				c.accounted[tick.UnixMilli()] = true
			}
		case calendar.RecordUnusable:
			c.failf("a false alarm: %v", report.Err)
		case calendar.WriteLost:
			if c.losses == 0 {
				c.failf("a false alarm: %v", report.Err)
			}
		}
		// With no record, nobody knows how far back the job goes, and one report stands for all.
		if !t.foundRecord && errors.Is(report.Err, calendar.ErrInDoubt) {
			c.accountUntil(report.Tick)
		} else if !t.foundRecord && report.Kind == calendar.Warning {
			c.accountUntil(epoch.Add(c.now))
		}
	}
	// An empty server and a new node look like a first deployment.
	if r := t.term.Recovery; !t.foundRecord && action.Kind == calendar.Write && r != nil && r.Cause.MayBeFirstUse() {
		c.accountUntil(epoch.Add(c.now))
	}
}

func (c *checker) accountUntil(until time.Time) {
	if until.After(c.accountedUntil) {
		c.accountedUntil = until
	}
}

func (c *checker) doubted(mark string) {
	if c.losses == 0 && len(c.endedEarly) == 0 && c.staleRead == 0 {
		c.failf("calendar: a tick is in doubt, and the store has lost nothing")
	}
	c.marks[mark]++
}

func (c *checker) tickStarts(t *turn, run calendar.Action) {
	name, key := t.term.Name, attempt{t.term.Name, run.Tick.UnixMilli(), run.Attempt}
	// Work that is tried again must be idempotent, and after a loss nobody knows how
	// many of its attempts were made.
	if losses, started := c.lossesAtStart[key]; started && (run.Attempt == 1 || losses == c.losses) {
		c.failf("calendar: attempt %d at %v of %s starts twice", run.Attempt, run.Tick, name)
	}
	c.lossesAtStart[key] = c.lossesAtGrant[leaseOf(t.term)]
	if run.Tick.After(epoch.Add(c.now)) {
		c.failf("calendar: %v starts before it is due", run.Tick)
	}
	if name == onceName {
		c.marks["ran once"]++
	} else {
		c.accounted[key.millis] = true
		c.marks[fmt.Sprint("attempt ", run.Attempt)]++
		if r := t.term.Recovery; r != nil && run.Attempt == 1 && run.Tick.UnixMicro() < t.term.Token && run.Tick.After(r.At) {
			c.marks["caught up after a loss"]++
		}
	}
	if c.forced[leaseOf(t.term)] {
		return
	}
	if run.Tick.Before(c.lastTick[name]) {
		c.failf("calendar: %v starts after %v", run.Tick, c.lastTick[name])
	}
	c.lastTick[name] = run.Tick
}

func (c *checker) recordStored(req backend.WriteStateRequest) {
	record, err := calendar.Decode(req.State.Value)
	if err != nil {
		c.failf("calendar: %v", err)
	}
	if req.Name != jobName {
		return
	}
	if c.deployed.IsZero() {
		c.deployed = record.Settled
	}
	// The latest claim may still await the successor that reports it.
	c.settled = record.Settled.Add(-time.Millisecond)
}

// demandEveryTick checks that no tick has vanished in silence.
func (c *checker) demandEveryTick() {
	if c.deployed.IsZero() {
		return
	}
	ticks := c.plan(jobName).Calendar
	for tick := ticks.Next(c.deployed); !tick.After(c.settled); tick = ticks.Next(tick) {
		if !c.accounted[tick.UnixMilli()] && tick.After(c.accountedUntil) {
			c.failf("calendar: %v has neither run nor been reported", tick)
		}
	}
}
