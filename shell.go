package simba

import (
	"time"

	"github.com/simba-go/simba/internal/engine"
)

// maxSleep bounds how late the client notices that the machine was suspended,
// since timers stand still meanwhile.
const maxSleep = time.Second

// step runs one input of the engine and carries out its effects. Nothing under
// the lock waits, or calls the backend or the user's code.
func (c *Client) step(input func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.clock.Now()
	c.engine.Advance(now)
	input()
	effects := c.engine.Effects()
	for _, event := range effects.Events {
		if event.Kind == engine.SessionOpened || event.Kind == engine.SessionRenewed {
			c.wakeReady()
		}
		c.events.publish(eventOf(event))
	}
	for _, notice := range effects.Notices {
		notice.To.Notify(notice)
	}
	for _, call := range effects.Calls {
		c.send(call)
	}
	c.setTimer(now)
	if c.inFlight == 0 && c.end.drained.fired() {
		c.quiet.fire()
	}
}

func (c *Client) setTimer(now engine.Time) {
	at, needed := c.engine.NextTimer()
	if !needed {
		if c.timer != nil {
			c.timer.Stop()
		}
		c.timerAt = 0
		c.dismissCallers()
		return
	}
	// Waking too early is harmless, and cheaper than moving the timer each step.
	if at = min(at, now+maxSleep); c.timerAt != 0 && c.timerAt <= at {
		return
	}
	c.timerAt = at
	if c.timer == nil {
		c.timer = time.AfterFunc(at-now, c.wake)
	} else {
		c.timer.Reset(at - now)
	}
}

func (c *Client) wake() {
	c.step(func() {
		c.timerAt = 0
		c.dismissCallers()
	})
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
