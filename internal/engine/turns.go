package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

const (
	// One call asks for this many shared tickets of one name: more while they are granted, and
	// fewer while places come free one by one.
	minTaken, maxTaken = 8, 256
	// Without hints, a ticket is asked for again after at least this long.
	minTurnPause = 250 * time.Microsecond
	// quickTurn is about the least that a turn takes on a store that must be polled.
	quickTurn = 2 * time.Millisecond
	// One turn is never thought to take longer than this, since the next may be much shorter.
	maxTurn = 25 * time.Millisecond
)

// progress is how a line's front has moved up the queue.
type progress struct {
	ahead int
	// joinedAt is when it was first seen this far back.
	joinedAt, movedAt Time
	known             bool
	// turn is the least that a step has taken. A mean would include the times that the queue
	// stood still for a waiter who slept too long, and so make all of them sleep longer.
	turn time.Duration
}

// nextQueue adds the tickets that are new, and asks for the fronts that are due.
func (e *Engine) nextQueue() *Call {
	if len(e.toQueue) == 0 || !e.mayAcquire() {
		return nil
	}
	call := &Call{Op: OpQueue}
	for len(e.toQueue) > 0 && len(call.tickets) < maxBatch {
		ln := e.toQueue[0]
		e.toQueue, ln.listed = e.toQueue[1:], false
		e.addLineTo(call, ln)
	}
	if len(e.toQueue) == 0 {
		e.toQueue = nil
	}
	if len(call.tickets) == 0 {
		return nil
	}
	return call
}

func (e *Engine) addLineTo(call *Call, ln *line) {
	ask := func(t *ticket, take bool) {
		call.tickets = append(call.tickets, t)
		call.Queue = append(call.Queue, backend.TicketRequest{Ticket: t.Ticket, New: t.state != queued, Take: take})
		if t.inFlight, ln.inFlight = true, true; t.state == unsent {
			e.trackTicket(t)
		}
	}
	next := ln.waiting.head
	for range e.countToTake(ln) {
		if t := next.item; !t.Shared {
			l := e.lease(ln.name)
			e.setPhase(l, acquiring)
			l.byTicket = true
		}
		ask(next.item, true)
		ln.look, next = false, next.next
	}
	var firstNew *link[*ticket]
	for each := ln.waiting.tail; each != nil && each.item.state != queued && !each.item.inFlight; each = each.previous {
		firstNew = each
	}
	for each := firstNew; each != nil && len(call.tickets) < maxBatch; each = each.next {
		ask(each.item, false)
	}
}

// countToTake is how many tickets from the front could be granted now.
func (e *Engine) countToTake(ln *line) (count int) {
	if ln.waiting.length == 0 || !ln.look || !e.mayTake(ln.waiting.head.item) {
		return 0
	}
	front := ln.waiting.head.item
	if !front.Shared {
		// Taking uses the ticket up. If the request landed twice, it would be added
		// again, and behind any other that the request adds.
		if front.state == queued || ln.waiting.length == 1 {
			return 1
		}
		return 0
	}
	for each := ln.waiting.head; each != nil && each.item.Shared && count < ln.reach && (front.Limit == 0 || count < front.Limit); each = each.next {
		count++
	}
	return count
}

func (e *Engine) queueAnswered(call *Call, reply *Reply) {
	answers, err := reply.Queue.Answers, reply.Err
	if err == nil && len(answers) != len(call.tickets) {
		err = fmt.Errorf("the backend gave %d answers for %d tickets", len(answers), len(call.tickets))
	}
	refusal, _ := errors.AsType[*backend.RecoveringError](err)
	recovering := refusal != nil && refusal.Recovery.Remaining > 0
	switch {
	case recovering:
		e.waitOut(refusal.Recovery)
	case errors.Is(err, errors.ErrUnsupported):
		e.session.noQueuesUntil = e.now + e.cfg.Renew
	case err == nil:
		e.noteRecoveryBeforeGrants(reply.Queue.Recovery)
	}
	e.acquireLatency = e.now - call.sentAt
	for from, to := 0, 0; from < len(call.tickets) && call.session == e.session; from = to {
		ln := call.tickets[from].line
		for to < len(call.tickets) && call.tickets[to].line == ln {
			to++
		}
		ln.err = nil
		if err == nil {
			e.lineAnswered(ln, call, from, answers[from:to])
		} else {
			ln.look = true // the lane pauses
		}
		e.endFlight(ln, call, from, to)
		switch {
		case errors.Is(err, errors.ErrUnsupported):
			e.leaveLine(ln, err)
		case err != nil && !recovering:
			e.lineFailed(ln, err)
		}
		e.reviewName(ln)
	}
}

// endFlight lets go of what a call had pinned down.
func (e *Engine) endFlight(ln *line, call *Call, from, to int) {
	ln.inFlight = false
	for _, t := range call.tickets[from:to] {
		if t.inFlight = false; t.state == leaving {
			e.toDequeue = append(e.toDequeue, t)
		}
	}
	if first := call.Queue[from]; first.Take && !first.Shared {
		if l := e.leaseByName[ln.name]; l != nil && l.byTicket {
			l.answeredAt = e.nextSerial()
			e.setPhase(l, idle)
		}
	}
}

func (e *Engine) lineAnswered(ln *line, call *Call, from int, answers []backend.TicketAnswer) {
	var wait *backend.TicketAnswer
	var failure error
	var mismatches []func()
	var shares int
	for i := range answers {
		t, answer, taken := call.tickets[from+i], &answers[i], call.Queue[from+i].Take
		t.answeredAt = e.nextSerial()
		if t.state == sent && answer.Outcome != backend.Failed {
			t.state = queued
		}
		switch outcome := answer.Outcome; {
		case outcome == backend.Failed && answer.Err != nil:
			failure = answer.Err
		case outcome == backend.Held || outcome == backend.Busy:
			t.hadToWait = t.hadToWait || taken
			if taken && wait == nil && t.bid != nil {
				wait = answer
			}
		case outcome == backend.Gone || outcome == backend.Mismatch:
			e.forgetTicket(t)
			if b := t.bid; b != nil && outcome == backend.Gone {
				e.reissue(t)
			} else if b != nil {
				mismatches = append(mismatches, func() { e.refuseFor(b, WaitCause{Mismatch: true, Limit: answer.Limit}) })
			}
		case !taken || answer.Token <= 0 || outcome != backend.Granted && outcome != backend.AlreadyGranted:
			failure = fmt.Errorf("the backend answered outcome %d with token %d", outcome, answer.Token)
		case t.Shared:
			e.shareGranted(t, call, answer.Token)
			shares++
		default:
			e.ticketUsedUp(t, call, answer.Answer)
		}
	}
	if wait != nil || 4*shares > ln.reach {
		ln.reach = min(max(4*shares, minTaken), maxTaken)
	}
	switch {
	case ln.waiting.length == 0:
	case failure != nil:
		e.askLater(ln)
		e.lineFailed(ln, failure)
	case wait != nil && slices.Contains(call.tickets[from:from+len(answers)], ln.waiting.head.item):
		e.waitInLine(ln, call, wait)
	}
	for _, refuse := range mismatches {
		refuse()
	}
}

// ticketUsedUp takes the lease that an exclusive ticket was granted.
func (e *Engine) ticketUsedUp(t *ticket, call *Call, answer backend.Answer) {
	l, b := e.leaseByName[t.Name], t.bid
	l.err, l.answeredAt = nil, e.nextSerial()
	if answer.Outcome == backend.Granted {
		e.forgetTicket(t)
	}
	t.line.lingers, t.line.look = t.hadToWait, true
	if !e.takeGrant(l, call, answer, b) && b != nil && answer.Outcome == backend.Granted {
		e.reissue(t)
	}
}

func (e *Engine) lineFailed(ln *line, err error) {
	if ln.err = err; ln.waiting.length > 0 {
		e.publish(Event{Kind: AcquireFailed, Name: ln.waiting.head.item.bid.name(), Role: Lock, Err: err})
	}
	e.refuseTicketTries(ln, everyBid)
}

// askLater is for a record that is locked or damaged.
func (e *Engine) askLater(ln *line) {
	ln.backoff = doubled(ln.backoff, firstLookDelay, e.cfg.poll())
	ln.paused = true
	e.after(&ln.timer, e.jitter(ln.backoff), func() {
		ln.paused = false
		e.lookAgain(ln)
	})
}

// waitInLine waits for a hint, a poll, or the end of the time of someone who is in the way.
func (e *Engine) waitInLine(ln *line, call *Call, answer *backend.TicketAnswer) {
	ln.takenAt = e.nextSerial()
	if answer.Outcome == backend.Busy {
		e.askLater(ln)
		e.refuseTicketTries(ln, func(b *bid) bool { b.busy++; return b.busy > maxBusyRetries })
		return
	}
	ln.note(e.now, answer.Ahead, answer.Holder.Token != ln.holder.token)
	ln.holder, ln.backoff = sight(answer.Holder), 0
	// An older node tells only those who watch the lease, so the first waiter does that too.
	isNext := answer.Ahead == 0 && answer.Holder.Session != ""
	e.setWatch(&ln.watched, ln.name, isNext || ln.watched && answer.Ahead == 0)
	hinted := answer.Hinted && (!isNext || !answer.Holder.Silent)
	e.schedulePoll(hinted)
	delay := answer.Holder.Remaining
	if delay > 0 {
		delay += time.Millisecond
	}
	if pause := ln.pause(e.now, e.acquireLatency); !hinted && pause < e.cfg.poll() && (delay == 0 || pause < delay) {
		delay = pause
	}
	if e.timers.stop(&ln.timer); delay > 0 {
		e.after(&ln.timer, delay, func() { e.lookAgain(ln) })
	}
	// A try that began after this call was sent gets a call of its own, as for a lease.
	e.refuseTicketTries(ln, func(b *bid) bool { return b.serial < call.serial })
}

func (p *progress) note(now Time, ahead int, holderChanged bool) {
	switch steps := p.ahead - ahead; {
	case p.known && steps > 0:
		p.turn = min((now-p.movedAt)/time.Duration(steps), cmp.Or(p.turn, maxTurn))
	case !p.known || steps < 0:
		p.joinedAt = now
	case !holderChanged:
		return
	}
	p.ahead, p.movedAt, p.known = ahead, now, true
}

// pause is how long a ticket that gets no hint need not ask. That is half of the time that
// those ahead should take, and longer the longer nothing has moved. Those far back also
// ask less as the store gets slower, or their questions would keep it from serving the front.
func (p *progress) pause(now Time, latency time.Duration) time.Duration {
	const nearFront = 4
	ahead := time.Duration(p.ahead)
	estimate := max(ahead*max(p.turn, time.Millisecond)/2, (ahead-nearFront)*latency)
	// That may come from a burst, and one waiter who oversleeps holds up all. So only a long wait earns a long pause.
	trusted := max(ahead*quickTurn, (now-p.joinedAt)/8)
	return max(min(estimate, trusted), (now-p.movedAt)/8, minTurnPause)
}
