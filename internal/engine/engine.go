package engine

import (
	"math/rand/v2"
	"time"
)

// Time is a reading of the node's monotonic clock, from zero at the start.
type Time = time.Duration

// Engine is the state of one client. Only its terms are safe for concurrent use.
type Engine struct {
	cfg     Config
	rand    *rand.Rand
	now     Time
	serial  uint64 // orders calls, bids and answers, even within one instant
	timers  timers
	effects Effects
	lanes   [laneCount]lane

	gathering int

	sessions
	recovery
	roles
	leases
	lines
	waiters
	groups
	memberships
	controls
	placements
	observers
}

// New returns an engine whose first effect is to open a session. The
// configuration must be valid. All jitter comes from random.
func New(cfg Config, random *rand.Rand) *Engine {
	e := &Engine{cfg: cfg, rand: random}
	e.named = map[roleKey]*Role{}
	e.leaseByName = map[string]*lease{}
	e.lineByName, e.ticketByID = map[string]*line{}, map[int64]*ticket{}
	e.overdueWorks, e.membershipByName = map[string]int{}, map[string]*membership{}
	return e
}

// Advance moves the time on and fires what is due. It begins every step.
func (e *Engine) Advance(now Time) {
	e.now = max(e.now, now)
	e.checkDeadline()
	for t := e.timers.popDue(e.now); t != nil; t = e.timers.popDue(e.now) {
		t.fire()
	}
}

// NextTimer says when the engine next needs a step, if it needs one.
func (e *Engine) NextTimer() (Time, bool) { return e.timers.next() }

// Effects ends a step. Its slices are good until the next step.
func (e *Engine) Effects() Effects {
	e.sendCalls()
	done := e.effects
	e.effects = Effects{Calls: reuse(done.Calls), Notices: reuse(done.Notices), Events: reuse(done.Events)}
	return done
}

// reuse empties a buffer, and lets go of one that a burst has inflated.
func reuse[T any](buffer []T) []T {
	if cap(buffer) > 64 {
		return nil
	}
	return buffer[:0]
}

func (e *Engine) nextSerial() uint64 {
	e.serial++
	return e.serial
}

// forever is the longest delay that can safely be added to the time.
const forever = 100 * 365 * 24 * time.Hour

func (e *Engine) after(t *timer, delay time.Duration, fire func()) {
	e.timers.set(t, e.now+min(delay, forever), fire)
}

// jitter returns between half of d and d, so that nodes fall out of step.
func (e *Engine) jitter(d time.Duration) time.Duration {
	return d - time.Duration(e.rand.Int64N(int64(d/2)+1))
}

// doubled is the delay that follows previous, from first up to limit.
func doubled(previous, first, limit time.Duration) time.Duration {
	return min(max(2*previous, first), limit)
}
