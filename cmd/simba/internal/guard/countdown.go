package guard

import (
	"math"
	"time"
)

// instant is a reading of a clock that all processes of the machine share, and
// that runs on while the machine sleeps.
type instant = time.Duration

const never instant = math.MaxInt64

// maxSleep bounds every wait, because timers stand still while the machine sleeps.
const maxSleep = 250 * time.Millisecond

// killLead sends KILL early enough to have landed by the deadline.
const killLead = 20 * time.Millisecond

// limits say when a group whose lease is not renewed gets each signal.
type limits struct {
	TermAt, KillAt instant
}

func limitsFor(deadline instant, lossGrace time.Duration) limits {
	killAt := deadline - killLead
	return limits{TermAt: min(deadline-lossGrace, killAt), KillAt: killAt}
}

// countdown tracks when a group must be signalled. The holder and the guard
// each keep one.
type countdown struct {
	limits
	lost bool
	// stopBy is the end of a voluntary stop's grace.
	stopBy instant
}

func newCountdown(l limits) countdown { return countdown{limits: l, stopBy: never} }

// extend moves the limits on. A loss is final.
func (c *countdown) extend(l limits) {
	if !c.lost {
		c.limits = l
	}
}

// lose starts the loss grace, unless the deadline comes sooner, and reports
// whether the loss is news.
func (c *countdown) lose(now instant) bool {
	if c.lost {
		return false
	}
	c.lost = true
	c.KillAt = min(c.KillAt, now+c.KillAt-c.TermAt)
	return true
}

// stop starts the grace, and reports whether this is the first stop.
func (c *countdown) stop(now instant, grace time.Duration) bool {
	if c.stopBy != never {
		return false
	}
	c.stopBy = now + min(grace, never-1-now)
	return true
}

func (c *countdown) stopping() bool { return c.lost || c.stopBy != never }

func (c *countdown) mustKill(now instant) bool { return now >= min(c.KillAt, c.stopBy) }

// sleep is the time until the next signal is due, at most maxSleep.
func (c *countdown) sleep(now instant) time.Duration {
	next := min(c.KillAt, c.stopBy)
	if !c.lost {
		next = min(next, c.TermAt)
	}
	if next <= now {
		return maxSleep
	}
	return min(next-now, maxSleep)
}
