package kubernetes

import (
	"sync/atomic"
	"time"
)

// moment is when something was read.
type moment struct {
	// The server read it between these two, on this process's clock.
	sent, answered time.Time
	// date is the server's clock, cut down to a second. It is zero for an event of a watch.
	date time.Time
}

// earliest is a time that the server's clock has reached by now.
func (m moment) earliest() time.Time {
	if m.date.IsZero() {
		return time.Now()
	}
	return m.date.Add(time.Since(m.answered))
}

// serverNow is the server's clock to within a second. This host's clock gives the fraction, if it agrees.
func (m moment) serverNow() time.Time {
	earliest := m.earliest()
	return earliest.Add(min(max(time.Now().Round(0).Sub(earliest), 0), time.Second))
}

// serverClock keeps the latest answer's moment.
type serverClock struct{ latest atomic.Pointer[moment] }

func (c *serverClock) last() moment {
	if m := c.latest.Load(); m != nil {
		return *m
	}
	return moment{}
}

func (c *serverClock) now() time.Time { return c.last().serverNow() }
