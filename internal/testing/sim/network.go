package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine"
	"github.com/simba-go/simba/internal/engine/dispatch"
	"github.com/simba-go/simba/internal/records/control"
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
// one result or an error or, with no timeout, perhaps nothing at all.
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
	if n.stormy() && timeout > 0 {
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
		n.logf("node %d sends %p: op %d %v %v %v %v %v", n.id, call, call.Op, call.Names, call.Groups, call.Leases, call.Queue, call.Tickets)
	}
	timeout := call.Timeout
	if n.fault(0.3) {
		timeout = 0 // Some drivers ignore their context.
	}
	exchange(n, timeout,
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
	case call.Op == engine.OpOpen && n.isKeptOut():
		reply.Err = errNetwork
	case call.Op == engine.OpOpen:
		connection, loss := n.connection, call.Loss
		if n.without == LossReports {
			connection, loss = n.store.Connect(), nil
		}
		n.knowsStore = true
		reply = dispatch.Open(context.Background(), connection, backend.OpenRequest{
			LeaseDuration: n.timing.Lease,
			Loss:          loss,
			Metadata:      map[string]string{"host": n.host},
			Notify: func(hint backend.Hint) {
				if !n.messageLost() {
					n.after(n.transit(), func() { n.step(func() { n.engine.Hint(call, hint) }) })
				}
			},
		})
		if reply.Open.FullBatch = n.fullBatch; n.without == Controls && reply.Err == nil {
			reply.Open.Session, reply.Open.Abilities.ControlStore = struct{ backend.Session }{reply.Open.Session}, nil
		}
	case call.Op == engine.OpAcquire && n.fault(n.busy):
		for range call.Names {
			reply.Acquire.Answers = append(reply.Acquire.Answers, backend.Answer{Outcome: backend.Busy})
		}
	case call.Op == engine.OpQueue && n.fault(n.busy):
		reply = n.queueWithoutTaking(call)
	case call.Op == engine.OpRelease && n.fault(n.busy):
		for _, lease := range call.Leases {
			reply.Release.Busy = append(reply.Release.Busy, lease.Name)
		}
	case (call.Op == engine.OpRelease || call.Op == engine.OpDequeue) && n.fault(n.forgetRelease):
		// As when PostgreSQL crashes before an asynchronous commit is on disk.
	default:
		reply = dispatch.Do(context.Background(), n.store, call)
	}
	if n.trace != nil {
		n.logf("store answers %p: %v %v %v %v %v", call, reply.Err, reply.Acquire.Answers, reply.Queue.Answers, reply.KeepAlive.Leases, reply.KeepAlive.Tickets)
	}
	for i, answer := range reply.Acquire.Answers {
		if answer.Outcome == backend.Granted && call.ThenControls && !n.controlOf(control.Subject{Host: n.host}).DrainedAt.IsZero() {
			n.drainedAtGrant[backend.Lease{Name: call.Names[i], Token: answer.Token}] = true
		}
		switch answer.Outcome {
		case backend.AlreadyGranted:
			n.marks["already granted"]++
		case backend.Granted:
			n.checker.lossesAtGrant[backend.Lease{Name: call.Names[i], Token: answer.Token}] = n.losses
		}
	}
	for i, answer := range reply.Queue.Answers {
		if answer.Outcome == backend.Granted {
			n.checker.lossesAtGrant[backend.Lease{Name: call.Queue[i].Name, Token: answer.Token}] = n.losses
		}
		if mark, rare := ticketMarks[answer.Outcome]; rare {
			n.marks[mark]++
		}
	}
	if call.Op == engine.OpRelease || call.Op == engine.OpDequeue || call.Op == engine.OpClose {
		n.checker.checkBacking(n)
	}
	return &reply
}

var ticketMarks = map[backend.Outcome]string{backend.Granted: "ticket granted", backend.AlreadyGranted: "ticket already granted", backend.Gone: "ticket gone"}

// queueWithoutTaking answers as a store does whose records are locked.
func (n *node) queueWithoutTaking(call *engine.Call) (reply engine.Reply) {
	tickets := slices.Clone(call.Queue)
	for i := range tickets {
		tickets[i].Take = false
	}
	reply.Queue, reply.Err = call.Queuer().Queue(context.Background(), backend.QueueRequest{Tickets: tickets})
	for i, answer := range reply.Queue.Answers {
		if answer.Outcome == backend.Held && call.Queue[i].Take {
			reply.Queue.Answers[i].Outcome = backend.Busy
		}
	}
	return reply
}
