package simba

import (
	"context"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/dispatch"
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
		notice.To.Hear(notice)
	}
	for _, call := range effects.Calls {
		c.inFlight++
		go c.call(call)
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
		return
	}
	// Waking too early is harmless, and cheaper than moving the timer each step.
	if at = min(at, now+maxSleep); c.timerAt != 0 && c.timerAt <= at {
		return
	}
	c.timerAt = at
	if c.timer == nil {
		c.timer = time.AfterFunc(at-now, func() { c.step(func() { c.timerAt = 0 }) })
	} else {
		c.timer.Reset(at - now)
	}
}

func (c *Client) call(call *engine.Call) {
	parent := c.calls
	if call.Op == engine.OpClose {
		parent = c.closings
	}
	ctx, cancel := context.WithTimeout(parent, call.Timeout)
	defer cancel()
	var reply engine.Reply
	if call.Op == engine.OpOpen {
		reply = dispatch.Open(ctx, c.store, backend.OpenRequest{
			LeaseDuration: c.settings.timing.Lease,
			Metadata:      c.settings.metadata,
			Logger:        c.settings.logger,
			Notify:        func(hint backend.Hint) { c.step(func() { c.engine.Hint(call, hint) }) },
		})
	} else {
		reply = dispatch.Do(ctx, c.store, call)
	}
	c.step(func() {
		c.inFlight--
		c.engine.Reply(call, &reply)
	})
}

// ask makes a call about one name that needs no decision of the engine. It
// returns when ctx ends or a lease has passed, even if the driver does not.
func ask[R any](ctx context.Context, c *Client, name string, call func(context.Context) (R, error)) (R, error) {
	var none R
	if c.calls.Err() != nil {
		return none, named(name, ErrClosed)
	}
	if ctx.Err() != nil {
		return none, named(name, ctx.Err())
	}
	limited, cancel := context.WithTimeout(ctx, c.settings.timing.Lease)
	defer cancel()
	defer context.AfterFunc(c.calls, cancel)()

	var (
		result R
		err    error
		done   = make(chan struct{})
	)
	go func() {
		defer close(done)
		result, err = call(limited)
	}()
	cause := engine.ErrNoAnswer
	select {
	case <-done:
		if err == nil {
			return result, nil
		}
		cause = err
	case <-limited.Done():
	}
	if ctx.Err() != nil {
		return none, outOfTime(&UnavailableError{Name: name, Err: cause}, ctx.Err())
	}
	return none, &UnavailableError{Name: name, Err: cause}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
