package sim

import (
	"context"
	"errors"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/dispatch"
	"github.com/simba-go/simba/internal/engine"
)

var errNetwork = errors.New("the network failed")

const calmLatency = time.Millisecond

func (w *world) stormy() bool { return w.now < w.stormLength }

// fault says whether a fault of that rate strikes now.
func (w *world) fault(rate float64) bool { return w.stormy() && w.chance(rate) }

// duringStorm shortens a delay so that it is over when the storm is.
func (w *world) duringStorm(delay time.Duration) time.Duration {
	return min(delay, max(w.stormLength-w.now, calmLatency))
}

// transit is the time that one message takes. Unequal times reorder messages.
func (w *world) transit() time.Duration {
	if w.fault(w.late) {
		return w.duringStorm(w.upTo(3 * w.timing.Lease))
	}
	return w.duringStorm(w.upTo(w.latency))
}

func (n *node) messageLost() bool {
	return n.now < n.cutUntil || n.now < n.outageUntil || n.fault(n.loss)
}

// exchange sends a request that may land never, once or twice. The node hears
// one result, or an error, or nothing at all.
func exchange[R any](n *node, timeout time.Duration, land func() R, hear func(R), fail func()) {
	heard := false
	answer := func(delay time.Duration, input func()) {
		n.after(delay, func() {
			if !heard {
				heard = true
				n.step(input)
			}
		})
	}
	broken := func() {
		if n.chance(0.5) {
			answer(n.transit(), fail)
		}
	}
	send := func() {
		n.after(n.transit(), func() {
			if n.messageLost() {
				broken()
				return
			}
			result := land()
			if n.messageLost() {
				broken()
				return
			}
			answer(n.transit(), func() { hear(result) })
		})
	}
	send()
	if n.fault(n.duplicate) {
		send()
	}
	// Some drivers ignore their context.
	if n.stormy() && n.chance(0.7) {
		answer(timeout, fail)
	}
}

func (n *node) call(call *engine.Call) {
	n.checker.sending(n, call)
	if call.Op == engine.OpWatch {
		reply := dispatch.Do(context.Background(), n.store, call)
		n.after(0, func() { n.step(func() { n.engine.Reply(call, &reply) }) })
		return
	}
	if n.trace != nil {
		n.logf("node %d sends %p: op %d %v %v %v", n.id, call, call.Op, call.Names, call.Groups, call.Leases)
	}
	exchange(n, call.Timeout,
		func() *engine.Reply { return n.land(call) },
		func(reply *engine.Reply) {
			if n.trace != nil {
				n.logf("node %d hears %p", n.id, call)
			}
			if call.BatchSize() > 1 {
				n.engine.Gather()
				n.later(n.upTo(calmLatency), n.engine.Gathered)
			}
			n.engine.Reply(call, reply)
		},
		func() { n.engine.Reply(call, &engine.Reply{Err: errNetwork}) })
}

func (n *node) land(call *engine.Call) *engine.Reply {
	var reply engine.Reply
	switch {
	case call.Op == engine.OpOpen:
		reply = dispatch.Open(context.Background(), n.store, backend.OpenRequest{
			LeaseDuration: n.timing.Lease,
			Notify: func(hint backend.Hint) {
				if !n.messageLost() {
					n.after(n.transit(), func() { n.step(func() { n.engine.Hint(call, hint) }) })
				}
			},
		})
		reply.Open.FullBatch = n.fullBatch
	case call.Op == engine.OpAcquire && n.fault(n.busy):
		for range call.Names {
			reply.Acquire.Answers = append(reply.Acquire.Answers, backend.Answer{Outcome: backend.Busy})
		}
	case call.Op == engine.OpRelease && n.fault(n.busy):
		for _, lease := range call.Leases {
			reply.Release.Busy = append(reply.Release.Busy, lease.Name)
		}
	case call.Op == engine.OpRelease && n.fault(n.forgetRelease):
		// As when PostgreSQL crashes before an asynchronous commit is on disk.
	default:
		reply = dispatch.Do(context.Background(), n.store, call)
	}
	if n.trace != nil {
		n.logf("store answers %p: %v %v %v", call, reply.Err, reply.Acquire.Answers, reply.KeepAlive.Leases)
	}
	for _, answer := range reply.Acquire.Answers {
		if answer.Outcome == backend.AlreadyGranted {
			n.marks["already granted"]++
		}
	}
	if call.Op == engine.OpRelease || call.Op == engine.OpClose {
		n.checker.checkBacking(n)
	}
	return &reply
}
