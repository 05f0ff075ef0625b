package engine

import (
	"strings"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
)

// bid is a role's request for one term of one name. It waits in the lease's
// queue, then owns the name locally until its work has returned.
type bid struct {
	role *Role
	// lease is nil while the bid waits with a ticket.
	lease  *lease
	ticket *ticket
	link   link[*bid]
	serial uint64

	term         *Term
	madeAt       Time
	adoptedAt    Time
	lastDeadline Time // as it stood when the term was revoked
	working      bool
	atRest       bool // it only records what its work did
	revoked      bool
	finishing    bool
	stale        bool // see countStale
	lookPlanned  bool
	overdue      bool   // the drain timed out, and the work still runs
	busy         uint8  // how often the one attempt found the record locked
	giveUp       Reason // why the bid was withdrawn
	partition    int32
	// timer is for the last look while the bid waits, and then for the ends of its finish and its drain.
	timer timer
}

func (b *bid) isCurrent() bool { return b.role.current[b.partition] == b }

// name is the user's text. That of a plain partition is shared with its lease.
func (b *bid) name() string {
	if b.role.Kind == Group && !strings.HasPrefix(b.lease.name, names.EncodedPrefix) {
		return b.lease.name
	}
	return b.role.termName(int(b.partition))
}

func (e *Engine) addBid(r *Role, partition int) {
	b := &bid{role: r, partition: int32(partition), serial: e.nextSerial(), madeAt: e.now}
	r.current[partition] = b
	if r.Shared {
		e.addSharedBid(b, r.leaseName(partition))
		return
	}
	l := e.lease(r.leaseName(partition))
	b.lease = l
	l.queue.push(&b.link, b)
	if r.Try {
		l.tries++
		if l.owner != nil || e.cannotTry() {
			e.refuse(b)
			return
		}
	}
	if r.Kind == Lock {
		e.hurry(l, r.Try)
	}
	if l.phase == waiting {
		e.planLastLooks(l)
	}
	e.review(l)
}

// cannotTry says that one attempt would be in vain, whatever the name.
func (e *Engine) cannotTry() bool {
	return e.session == nil && e.storeErr != nil || e.session != nil && e.wait.isSet()
}

// dequeue takes a bid out of the queue or the line in which it waits.
func (e *Engine) dequeue(b *bid) {
	e.timers.stop(&b.timer)
	if b.ticket != nil {
		e.unlink(b.ticket)
		return
	}
	b.lease.queue.remove(&b.link)
	if b.role.Try {
		b.lease.tries--
	}
}

// refuse ends the one attempt of a waiting bid.
func (e *Engine) refuse(b *bid) { e.refuseFor(b, e.waitCause(b)) }

func (e *Engine) refuseFor(b *bid, cause WaitCause) {
	if b.role.stage == running {
		e.notify(Notice{To: b.role.Runner, Kind: Refused, WaitCause: &cause})
		e.Stop(b.role)
	}
}

// refuseTries ends the one attempt of those bids that failed picks.
func (e *Engine) refuseTries(l *lease, failed func(*bid) bool) {
	if l.tries == 0 {
		return
	}
	for _, b := range l.queue.items() {
		if b.role.Try && b.isCurrent() && failed(b) {
			e.refuse(b)
		}
	}
}

func everyBid(*bid) bool { return true }

// GiveUp stops a lock if it is still waiting, and says what it was waiting for.
func (e *Engine) GiveUp(r *Role) (why WaitCause, wasWaiting bool) {
	b := r.current[0]
	if b == nil || b.term != nil {
		return WaitCause{}, false
	}
	why = e.waitCause(b)
	e.Stop(r)
	return why, true
}

func (e *Engine) waitCause(b *bid) WaitCause {
	l, ln := b.lease, (*line)(nil)
	var seen lastSeen
	var known bool // to be taken, for all that has been heard since
	if b.ticket == nil {
		ln, seen, known = e.lineByName[l.name], l.lastSeen, l.phase == waiting
	} else {
		ln = b.ticket.line
		l, seen, known = e.leaseByName[ln.name], ln.lastSeen, ln.takenAt != 0
	}
	switch {
	case l != nil && l.owner != nil:
		return WaitCause{Holder: l.holder.inFull(), Own: true}
	case ln != nil && ln.shares > 0 && (!b.role.Shared || seen.err == nil && e.storeErr == nil):
		return WaitCause{Holder: backend.Holder{Shared: true}, Own: true}
	case seen.err != nil:
		return WaitCause{Err: seen.err}
	case e.wait.isSet() && e.storeErr == nil && !known:
		return WaitCause{Err: &backend.RecoveringError{Recovery: e.currentRecovery()}}
	case seen.takenAt > b.serial && b.role.Try:
		return WaitCause{Holder: seen.holder.inFull()}
	case e.storeErr != nil:
		return WaitCause{Err: e.storeErr}
	case seen.takenAt > b.serial || known:
		return WaitCause{Holder: seen.holder.inFull()}
	case ln != nil && ln.waiting.length > 0 && b.role.Try && ln.waiting.head.item.bid != b:
		return WaitCause{Holder: ln.holder.inFull()}
	case e.waitEnded > b.serial:
		// The recovery took up the time, and the store has only just been asked.
		return WaitCause{Err: &backend.RecoveringError{Recovery: e.latestRecovery()}}
	}
	return WaitCause{Err: ErrNoAnswer}
}

// adopt gives a fresh grant to a bid.
func (e *Engine) adopt(l *lease, b *bid) {
	r := b.role
	e.dequeue(b)
	b.lease = l
	b.term = &Term{
		Name: b.name(), Token: l.token, Kind: r.Kind, Shared: r.Shared, Recovery: e.beforeGrants, session: e.session, bid: b,
	}
	b.working, b.adoptedAt, l.lostOurTerm = true, e.now, false
	e.termSerial = e.nextSerial()
	l.owner, l.holder = b, sighting{session: e.session.id, token: l.token}
	if r.Kind == Lock {
		e.locksHeld++
	}
	e.mayHaveChanged(l.name)
	if r.Duty != nil {
		e.dutyAdopted(b)
	}
	e.notify(Notice{To: r.Runner, Kind: Elected, Term: b.term})
	e.publishTerm(TermBegan, b.term)
	e.refuseTries(l, everyBid)
}

// withdraw gives a bid up of the node's own will. A drain is not a loss: the
// term stays valid until the work returns.
func (e *Engine) withdraw(b *bid, reason Reason) {
	if b.term == nil {
		b.role.current[b.partition] = nil
		t := b.ticket
		if e.dequeue(b); t == nil {
			e.review(b.lease)
		} else {
			e.dropTicket(t)
			e.reviewLine(t.line)
		}
		return
	}
	b.giveUp = reason
	if b.role.Style == Callbacks {
		e.revoke(b, reason)
	} else if b.working && !b.revoked {
		e.askToReturn(b)
	}
	e.retire(b)
}

// lose ends a term that the store no longer backs, be it draining or not.
func (e *Engine) lose(b *bid, reason Reason) {
	if b.revoked {
		return
	}
	e.revoke(b, reason)
	b.lease.lostOurTerm = true
	switch r := b.role; {
	case !b.isCurrent():
		if !b.working {
			e.passOnLocally(b)
		} else if b.finishing {
			e.drainAfterFinish(b)
		}
	case r.Kind == Lock:
		e.Stop(r)
	default:
		// The new bid queues behind this one, until its work has returned.
		if e.mayBegin(r) {
			e.addBid(r, int(b.partition))
		}
		e.retire(b)
	}
	if b.role.Style == Handle && b.working {
		// The store may keep the name reserved until we release it, which must not be
		// before the holder has stopped. One that never says so has until its deadline.
		limit := b.lastDeadline
		if b.timer.isSet() {
			limit = min(limit, b.timer.at)
		}
		e.timers.set(&b.timer, limit, func() { e.WorkDone(b.term) })
	}
}

// Forfeit ends a term whose holder has stopped its work for want of a renewal.
func (e *Engine) Forfeit(t *Term) { e.lose(t.bid, DeadlinePassed) }

// Disown ends a term that the store has refused to act for.
func (e *Engine) Disown(t *Term, sessionExpired bool) {
	if sessionExpired && t.session == e.session {
		e.loseSession(SessionExpired, backend.ErrSessionExpired)
	}
	e.lose(t.bid, TakenOver)
}

func (e *Engine) revoke(b *bid, reason Reason) {
	if b.revoked {
		return
	}
	b.revoked = true
	b.term.end(reason)
	b.lastDeadline = b.term.session.trustedUntil
	b.term.aloneUntil = min(e.now, b.lastDeadline)
	if b.role.Style == Handle && reason != TakenOver {
		b.working = false
	}
	if b.role.Kind == Lock {
		e.locksHeld--
	}
	if d := b.role.Duty; d != nil {
		d.terms--
	}
	e.countStale(b, b.working)
	e.notify(Notice{To: b.role.Runner, Kind: Revoked, Term: b.term})
	e.publishTerm(TermEnded, b.term)
}

// retire waits for the work of a bid that is over, up to the drain timeout.
func (e *Engine) retire(b *bid) {
	r := b.role
	if b.isCurrent() {
		r.current[b.partition] = nil
	}
	if d := r.Duty; d != nil && d.set != nil {
		d.set.held--
	}
	r.ending++
	if !b.working {
		e.passOnLocally(b)
	} else if !b.finishing {
		e.limitDrain(b)
	}
}

func (e *Engine) limitDrain(b *bid) {
	if limit := b.role.DrainTimeout; limit > 0 && !b.atRest {
		e.after(&b.timer, limit, func() { e.drainTimedOut(b) })
	}
}

// WorkAtRest says that the user's part of a term's work has returned for good. What is
// left ends by itself, at the latest with the term, so the drain timeout no longer applies.
func (e *Engine) WorkAtRest(t *Term) {
	if t.bid.atRest = true; !t.bid.finishing {
		e.timers.stop(&t.bid.timer)
	}
}

// WorkDone says that a term's work has returned; for Callbacks, that the last
// one has; for a Handle, that it was released. A second call does nothing.
func (e *Engine) WorkDone(t *Term) {
	b := t.bid
	if !b.working {
		return
	}
	b.working = false
	if !b.isCurrent() {
		e.passOnLocally(b)
	} else if b.role.Kind == Lock {
		e.Stop(b.role)
	}
}

func (e *Engine) drainTimedOut(b *bid) {
	r := b.role
	e.revoke(b, b.giveUp)
	e.publishTerm(DrainTimedOut, b.term)
	if r.stage == stopping {
		r.timedOut = true
	}
	if e.shutdown != nil {
		e.shutdown.TimedOut = true
	}
	if !b.working {
		e.passOnLocally(b)
		return
	}
	b.overdue = true
	e.countOverdue(r, +1)
	e.endAndRelease(b)
	e.reviewRole(r)
}

// passOnLocally hands the name on locally, once a retired bid's work has returned.
func (e *Engine) passOnLocally(b *bid) {
	l := b.lease
	e.endFinish(b)
	e.timers.stop(&b.timer)
	l.owner, l.takenAt = nil, e.nextSerial()
	e.countStale(b, false)
	if b.overdue {
		e.review(l)
		e.countOverdue(b.role, -1)
		return
	}
	e.endAndRelease(b)
	e.review(l)
	e.reviewRole(b.role)
}

// endAndRelease ends a retired bid's term, and only then frees its lease.
func (e *Engine) endAndRelease(b *bid) {
	e.revoke(b, b.giveUp)
	b.role.ending--
	if l := b.lease; l.phase == granted {
		l.releasedBy, l.tenure = b, e.now-b.adoptedAt
		b.role.releasing++
		e.release(l)
	}
}
