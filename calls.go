package simba

import (
	"context"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine"
	"github.com/simba-go/simba/internal/engine/dispatch"
	"github.com/simba-go/simba/internal/store/statebatch"
)

// send gives a call to a goroutine. The caller holds the client's lock.
func (c *Client) send(call *engine.Call) {
	c.inFlight++
	if last := len(c.callers) - 1; last >= 0 {
		c.callers[last] <- call
		c.callers = c.callers[:last]
	} else {
		go c.makeCalls(call)
	}
}

// makeCalls waits for another call after an acquire or a release, until the client's
// timer next fires. A new goroutine would have to grow its stack through the driver again.
// docs/performance.md says what this and the file's other short cuts gain.
func (c *Client) makeCalls(call *engine.Call) {
	next := make(chan *engine.Call, 1)
	for ; call != nil; call = <-next {
		reply := c.call(call)
		c.step(func() {
			c.inFlight--
			if call.BatchSize() > 0 {
				c.callers = append(c.callers, next)
			} else {
				close(next)
			}
			if call.BatchSize() > 1 {
				c.engine.Gather()
			}
			c.engine.Reply(call, &reply)
		})
		if call.BatchSize() > 1 {
			// Gathered must run after the goroutines that the reply has woken, so that they
			// ask together. Go runs the newest goroutine first, and moves the one that it
			// displaces to the back of the queue: that is all that the empty one is for.
			go c.step(c.engine.Gathered)
			go func() {}()
		}
	}
}

func (c *Client) dismissCallers() {
	for _, next := range c.callers {
		close(next)
	}
	c.callers = nil
}

// sharedLimit is a context for the calls that begin at about the same time, and
// have the same timeout. It spares each of them a timer.
type sharedLimit struct {
	ctx    context.Context
	cancel context.CancelFunc // never needed: the deadline or the client's end frees it
	until  time.Time          // when it becomes too short for a new call
}

func (c *Client) limitOfBatch(timeout time.Duration) context.Context {
	now, limit := time.Now(), c.batchLimit.Load()
	if limit == nil || now.After(limit.until) {
		limit = &sharedLimit{until: now.Add(timeout / 64)}
		limit.ctx, limit.cancel = context.WithDeadline(c.calls, now.Add(timeout))
		c.batchLimit.Store(limit)
	}
	return limit.ctx
}

func (c *Client) call(call *engine.Call) engine.Reply {
	if call.BatchSize() > 0 {
		return dispatch.Do(c.limitOfBatch(call.Timeout), c.store, call)
	}
	parent := c.calls
	if call.Op == engine.OpClose {
		parent = c.closings
	}
	ctx, cancel := context.WithTimeout(parent, call.Timeout)
	defer cancel()
	if call.Op != engine.OpOpen {
		return dispatch.Do(ctx, c.store, call)
	}
	reply := dispatch.Open(ctx, c.store, backend.OpenRequest{
		LeaseDuration: c.settings.timing.Lease,
		Metadata:      c.settings.metadata,
		Logger:        c.settings.logger,
		Loss:          call.Loss,
		Notify:        func(hint backend.Hint) { c.step(func() { c.engine.Hint(call, hint) }) },
	})
	if reply.Err == nil {
		reply.Open = statebatch.Wrap(c.calls, reply.Open, c.settings.timing.Lease)
	}
	return reply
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
