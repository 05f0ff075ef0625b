// Package clock is a monotonic clock that also counts the time for which the
// machine was suspended. Go's own stands still then, on Linux and macOS, so a
// woken holder would believe that it had time left.
package clock

import (
	"sync/atomic"
	"time"
)

// tolerance is how far the wall clock may move against the monotonic one before
// that is looked into. A shorter suspension is left to the margin.
const tolerance = 10 * time.Millisecond

// Clock is safe for concurrent use. Unless the wall clock has just jumped, a
// reading takes no lock, allocates nothing and makes no system call.
type Clock struct {
	start time.Time
	// suspended is the system's own count of the time spent suspended, if it has one.
	suspended        func() (time.Duration, bool)
	suspendedAtStart time.Duration
	offset           atomic.Pointer[offset]
}

type offset struct {
	skew  time.Duration // wall less monotonic, when last looked into
	slept time.Duration
}

// New returns a clock that reads zero now.
func New() *Clock { return newClock(timeSuspended) }

func newClock(suspended func() (time.Duration, bool)) *Clock {
	c := &Clock{start: time.Now(), suspended: suspended}
	c.suspendedAtStart, _ = suspended()
	c.offset.Store(&offset{})
	return c
}

// Now is the time since New.
func (c *Clock) Now() time.Duration {
	now := time.Now()
	return c.corrected(now.Sub(c.start), time.Duration(now.UnixNano()-c.start.UnixNano()))
}

func (c *Clock) corrected(monotonic, wall time.Duration) time.Duration {
	for {
		old := c.offset.Load()
		jump := wall - monotonic - old.skew
		if jump.Abs() <= tolerance {
			return monotonic + old.slept
		}
		// Without the system's count, a step of the wall clock passes for sleep.
		// That ends terms early, which is the safe side.
		next := &offset{skew: wall - monotonic, slept: old.slept + max(jump, 0)}
		if total, known := c.suspended(); known {
			next.slept = max(old.slept, total-c.suspendedAtStart)
		}
		c.offset.CompareAndSwap(old, next)
	}
}
