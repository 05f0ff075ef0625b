package engine

import "time"

// lane carries one kind of call, one at a time. A lone request leaves at once,
// and those that arrive meanwhile travel together in the next call. Keep-alives
// use no lane, so they wait for nothing.
type lane struct {
	call    *Call
	timer   timer // the call's time limit, or the pause after a failure
	backoff time.Duration
}

const (
	openLane = iota
	releaseLane
	spareReleaseLane
	acquireLane
	spareAcquireLane
	dequeueLane
	queueLane
	pollLane
	membershipLane
	membersLane
	controlsLane
	controlWriteLane
	standbysLane
	partitionsLane
	observeLane
	watchLane
	laneCount
)

const (
	maxBatch        = 1024
	firstRetryDelay = 10 * time.Millisecond
)

// Gather holds acquires and releases back until [Engine.Gathered], so that those
// who were answered together can ask together. Otherwise the first would leave
// alone, and the rest would wait a round trip for it.
func (e *Engine) Gather() { e.gathering++ }

// Gathered ends one [Engine.Gather].
func (e *Engine) Gathered() { e.gathering-- }

func (e *Engine) sendCalls() {
	if e.session == nil {
		e.fill(openLane, (*Engine).nextOpen)
		return
	}
	if e.unreported != nil && !e.unreported.sent {
		e.keepAlive()
	}
	if e.needsControls() {
		e.fill(controlsLane, (*Engine).nextControlsRead)
	}
	e.fillWithBatches(releaseLane, spareReleaseLane, &e.toRelease, (*Engine).nextRelease)
	e.fillWithBatches(acquireLane, spareAcquireLane, &e.toAcquire, (*Engine).nextAcquire)
	if e.allLines.length > 0 {
		e.fill(dequeueLane, (*Engine).nextDequeue)
		e.fill(queueLane, (*Engine).nextQueue)
	}
	e.fill(pollLane, (*Engine).nextPoll)
	e.fill(membershipLane, (*Engine).nextMembershipChange)
	e.fill(membersLane, (*Engine).nextMembersRead)
	if e.duties.length > 0 {
		e.fill(controlWriteLane, (*Engine).nextControlWrite)
		e.fill(standbysLane, (*Engine).nextStandbysRead)
		e.fill(partitionsLane, (*Engine).nextPartitionsRead)
	}
	if e.observations.length > 0 {
		e.fill(observeLane, (*Engine).nextObservation)
	}
	e.fill(watchLane, (*Engine).nextWatch)
}

// fillWithBatches lets a batch that the store calls full wait for nothing: neither
// for others to gather, nor for the call ahead of it.
func (e *Engine) fillWithBatches(which, spare int, queue *[]*lease, next func(*Engine) *Call) {
	full := func() bool { return e.session.fullBatch > 0 && len(*queue) >= e.session.fullBatch }
	if e.gathering == 0 || full() {
		e.fill(which, next)
	}
	if full() {
		e.fill(spare, next)
	}
}

// fill sends the next call of a lane, if the lane is free and there is one.
func (e *Engine) fill(which int, next func(*Engine) *Call) {
	l := &e.lanes[which]
	if l.timer.isSet() {
		return
	}
	call := next(e)
	if call == nil {
		return
	}
	if call.Op == OpQueue {
		for _, t := range call.tickets {
			e.checkAfterGrants(call, t.bid.role)
		}
	}
	s := e.session
	call.Timeout = e.cfg.callTimeout()
	if call.Op == OpOpen {
		s, call.Timeout = &session{}, e.cfg.Lease
	}
	e.send(s, call)
	l.call = call
	// A driver may overrun its context, so the engine keeps the limit itself.
	e.after(&l.timer, call.Timeout, func() { e.Reply(call, &Reply{Err: ErrNoAnswer}) })
}

// freeLane ends a call, and reports false if it had been given up already.
func (e *Engine) freeLane(call *Call, err error) bool {
	for i := range e.lanes {
		l := &e.lanes[i]
		if l.call != call {
			continue
		}
		l.call = nil
		if err == nil {
			l.backoff = 0
			e.timers.stop(&l.timer)
		} else {
			l.backoff = doubled(l.backoff, firstRetryDelay, e.cfg.maxRetryDelay())
			e.after(&l.timer, e.jitter(l.backoff), func() {})
		}
		return true
	}
	return false
}

func (e *Engine) resetLanes() {
	for i := range e.lanes {
		e.timers.stop(&e.lanes[i].timer)
		e.lanes[i] = lane{}
	}
}
