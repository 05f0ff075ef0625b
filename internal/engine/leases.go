package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

// phase is where a name stands with the store. A name is in one phase at a
// time, so its acquires and releases never overlap.
type phase uint8

const (
	idle      phase = iota
	due             // to be asked for in the next batch
	acquiring       // asked for
	waiting         // for another holder, or for others to go first
	granted         // held for its owner
	releasing       // given back, until the store confirms
)

// lease is the record of a name. It exists while the name is wanted or held.
type lease struct {
	name  string // as it is stored
	link  link[*lease]
	queue chain[*bid]
	owner *bid // the bid whose term or work has the name

	token      int64  // the session's latest grant
	answeredAt uint64 // when the store last answered an acquire or release
	releasedBy *bid
	timer      timer

	// share is set if this is not the name's record, but that of one share of it.
	share *ticket

	tries int32 // bids in the queue that make one attempt
	phase phase
	// byTicket says that the name is being acquired for the front of its line.
	byTicket bool
	// lostOurTerm says that this node's latest term of the name ended in a loss.
	lostOurTerm bool

	lastSeen
	waitState
}

// lastSeen is what the store last said of a name.
type lastSeen struct {
	err     error // why the last call failed
	holder  sighting
	takenAt uint64 // when the name was last known to be taken
}

// sighting is a holder in less room, since every idle lock has one.
type sighting struct {
	session string
	token   int64
	whole   *backend.Holder // nil if that is all there is to know
}

func sight(holder backend.Holder) sighting { return sighting{holder.Session, holder.Token, &holder} }

func (s sighting) inFull() backend.Holder {
	if s.whole != nil {
		return *s.whole
	}
	return backend.Holder{Session: s.session, Token: s.token}
}

// leases is the engine's state about names.
type leases struct {
	leaseByName map[string]*lease
	mostLeases  int
	allLeases   chain[*lease]
	toAcquire   []*lease
	toRelease   []*lease
	// acquireLatency is how long the latest acquire took.
	acquireLatency time.Duration
}

func (e *Engine) lease(name string) *lease {
	l := e.leaseByName[name]
	if l == nil {
		l = &lease{name: name}
		e.leaseByName[name] = l
		e.allLeases.push(&l.link, l)
		e.mostLeases = max(e.mostLeases, e.allLeases.length)
	}
	return l
}

func (e *Engine) setPhase(l *lease, next phase) {
	if l.phase == waiting {
		l.takenAt = e.nextSerial()
	}
	l.phase, l.yielding, l.byTicket = next, false, false
	e.timers.stop(&l.timer)
}

// review asks for a name that has become wanted, and forgets one that is over.
func (e *Engine) review(l *lease) {
	if l.share != nil {
		e.reviewShare(l)
		return
	}
	if l.queue.length > int(l.tries) && e.mustQueue(l) {
		e.moveToLine(l)
	}
	ln := e.lineByName[l.name]
	if ln != nil && (l.phase == idle || l.byTicket) && ln.waiting.length+ln.shares > 0 {
		e.refuseTries(l, everyBid)
	}
	wanted := l.owner == nil && l.queue.length > 0
	switch {
	case wanted && l.phase == idle && e.session != nil && e.mayAcquire() && ln.allowsAcquire():
		e.setPhase(l, due)
		e.toAcquire = append(e.toAcquire, l)
	case !wanted && (l.phase == due || l.phase == waiting && !l.yielding):
		e.setPhase(l, idle)
	}
	if l.phase == idle && l.owner == nil && l.queue.length == 0 && e.leaseByName[l.name] == l {
		e.forget(l)
	}
	e.reviewLine(ln)
}

func (e *Engine) reviewAll() {
	for _, l := range e.allLeases.items() {
		e.review(l)
	}
	e.lookAtAllLines()
}

// askAgain ends whatever a name was waiting for.
func (e *Engine) askAgain(l *lease) {
	e.setPhase(l, idle)
	e.review(l)
}

func (e *Engine) forget(l *lease) {
	e.setWatch(&l.watched, l.name, false)
	e.allLeases.remove(&l.link)
	delete(e.leaseByName, l.name)
	// Go never shrinks a map, so after a burst of names it is copied into a smaller one.
	if e.mostLeases > maxBatch && e.allLeases.length < e.mostLeases/4 {
		e.leaseByName, e.mostLeases = maps.Collect(maps.All(e.leaseByName)), e.allLeases.length
	}
}

// takeBatch cuts the next batch off a queue. It is good until the queue grows.
func takeBatch[T any](queue *[]T) []T {
	batch := (*queue)[:min(len(*queue), maxBatch)]
	if len(batch) == len(*queue) {
		*queue = reuse(*queue)
	} else {
		*queue = (*queue)[len(batch):]
	}
	return batch
}

func (e *Engine) nextAcquire() *Call {
	var names []string
	var obeying *Role
	for len(names) == 0 {
		if len(e.toAcquire) == 0 || !e.mayAcquire() {
			return nil
		}
		for _, l := range takeBatch(&e.toAcquire) {
			if l.phase == due {
				e.setPhase(l, acquiring)
				l.hints = 0
				names = append(names, l.name)
				if r := l.queue.head.item.role; r.Duty != nil {
					obeying = r
				}
			}
		}
	}
	call := &Call{Op: OpAcquire, Names: names}
	if obeying != nil {
		e.checkAfterGrants(call, obeying)
	}
	return call
}

func (e *Engine) acquired(call *Call, reply *Reply) {
	answers, err := reply.Acquire.Answers, reply.Err
	e.acquireLatency = e.now - call.sentAt
	if refusal, ok := errors.AsType[*backend.RecoveringError](err); ok && refusal.Recovery.Remaining > 0 {
		for _, name := range call.Names {
			l := e.leaseByName[name]
			l.err, l.answeredAt = nil, e.nextSerial()
			e.askAgain(l)
		}
		e.waitOut(refusal.Recovery)
		return
	}
	e.noteRecoveryBeforeGrants(reply.Acquire.Recovery)
	if err == nil && len(answers) != len(call.Names) {
		err = fmt.Errorf("the backend gave %d answers for %d names", len(answers), len(call.Names))
	}
	for i, name := range call.Names {
		l := e.leaseByName[name]
		l.err, l.answeredAt = nil, e.nextSerial()
		if err != nil {
			e.acquireFailed(l, err)
		} else {
			e.answered(l, call, answers[i])
		}
		if reply.Err != nil {
			e.askAgain(l) // the lane pauses
		} else if l.err != nil {
			e.retryLater(l)
		}
		if e.wait.isSet() {
			e.refuseTries(l, everyBid)
		}
	}
}

func (e *Engine) answered(l *lease, call *Call, answer backend.Answer) {
	switch outcome := answer.Outcome; {
	case outcome == backend.Held:
		l.holder, l.takenAt, l.contended = sight(answer.Holder), e.nextSerial(), true
		// A TryAcquire that began after this call was sent gets a call of its own: its
		// caller may have seen the holder release the name in between.
		e.refuseTries(l, func(b *bid) bool { return b.serial < call.serial })
		if e.hasQueues() {
			e.moveToLine(l)
		}
		if l.tries > 0 || l.hints > 0 {
			e.askAgain(l)
		} else {
			e.waitFor(l, answer.Holder)
		}
	case outcome == backend.Busy:
		l.holder, l.takenAt = sighting{}, e.nextSerial()
		e.refuseTries(l, func(b *bid) bool { b.busy++; return b.busy > maxBusyRetries })
		e.retryLater(l)
	case outcome == backend.Failed && answer.Err != nil:
		e.acquireFailed(l, answer.Err)
	case answer.Token <= 0 || outcome != backend.Granted && outcome != backend.AlreadyGranted:
		e.acquireFailed(l, fmt.Errorf("the backend answered outcome %d with token %d", outcome, answer.Token))
	case l.queue.length == 0:
		e.takeGrant(l, call, answer, nil)
	default:
		e.takeGrant(l, call, answer, l.queue.head.item)
	}
}

// takeGrant gives a grant to a bid, which may be nil. If that cannot be, it gives the
// grant back, and reports false.
func (e *Engine) takeGrant(l *lease, call *Call, answer backend.Answer, b *bid) bool {
	ln := e.lineByName[l.name]
	switch {
	case b == nil, ln != nil && ln.shares > 0:
	case answer.Outcome == backend.AlreadyGranted || answer.Token == l.token:
		// An earlier grant may be that of an ended term, whose release the store
		// lost. Nothing is kept of past terms, so none is adopted.
	case e.predatesLoss(call):
	case b.role.Duty != nil && (!e.isChecked(call) || e.declines(b, l.holder.session)):
	default:
		if answer.Token <= l.lastToken {
			e.publish(Event{Kind: TokenFell, Name: b.name(), Role: b.role.Kind, Token: answer.Token,
				Err: fmt.Errorf("token %d was granted after token %d: the store has lost data", answer.Token, l.lastToken)})
		}
		l.token, l.lastToken, l.backoff = answer.Token, answer.Token, 0
		e.setPhase(l, granted)
		e.adopt(l, b)
		if l.queue.length > 0 || ln != nil {
			e.review(l)
		}
		return true
	}
	l.token = answer.Token
	e.release(l)
	return false
}

func (e *Engine) acquireFailed(l *lease, err error) {
	l.err = err
	if l.queue.length > 0 {
		first := l.queue.head.item
		e.publish(Event{Kind: AcquireFailed, Name: first.name(), Role: first.role.Kind, Err: err})
	}
	e.refuseTries(l, everyBid)
}

// release gives l.token back. It carries the token, so a late copy frees nothing.
func (e *Engine) release(l *lease) {
	e.setPhase(l, releasing)
	if l.share != nil {
		e.dropTicket(l.share)
		return
	}
	l.hints = 0
	e.toRelease = append(e.toRelease, l)
}

func (e *Engine) nextRelease() *Call {
	batch := takeBatch(&e.toRelease)
	if len(batch) == 0 {
		return nil
	}
	call := &Call{Op: OpRelease, Leases: make([]backend.Lease, len(batch))}
	for i, l := range batch {
		call.Leases[i] = backend.Lease{Name: l.name, Token: l.token}
	}
	return call
}

func (e *Engine) released(call *Call, reply *Reply) {
	slices.Sort(reply.Release.Busy)
	slices.Sort(reply.Release.Lost)
	for _, given := range call.Leases {
		l := e.leaseByName[given.Name]
		l.err, l.answeredAt = reply.Err, e.nextSerial()
		if _, lost := slices.BinarySearch(reply.Release.Lost, l.name); lost && reply.Err == nil {
			// After the term's deadline, a lease that is no longer renewed may simply have run out.
			if b := l.releasedBy; b != nil && e.now < b.lastDeadline && e.lostBeforeRelease(l, TakenOver) {
				e.checkLastToken(l, reply.Release.LastTokens, b.adoptedAt)
			}
		}
		if reply.Err != nil {
			e.refuseTriesForRelease(l)
			e.release(l)
		} else if _, busy := slices.BinarySearch(reply.Release.Busy, l.name); busy {
			l.takenAt = e.nextSerial()
			e.refuseTriesForRelease(l)
			e.after(&l.timer, e.nextBackoff(l), func() { e.release(l) })
		} else {
			e.mayHaveChanged(l.name)
			e.yield(l, reply.Release.Waiters[l.name])
			e.releaseOver(l)
		}
	}
}

// refuseTriesForRelease is for a release that must be repeated, which no try waits for.
func (e *Engine) refuseTriesForRelease(l *lease) {
	e.refuseTries(l, everyBid)
	if ln := e.lineByName[l.name]; ln != nil {
		for _, t := range ln.tries.items() {
			if t.bid != nil {
				e.refuseFor(t.bid, WaitCause{Err: l.err, Holder: l.holder.inFull()})
			}
		}
	}
}

// lostBeforeRelease corrects the reason of a term that was thought to have ended in
// good order, and reports false for one that was known to be lost.
func (e *Engine) lostBeforeRelease(l *lease, reason Reason) bool {
	t := l.releasedBy.term
	if t.Reason().IsLoss() {
		return false
	}
	t.reason.Store(int32(reason))
	e.publishTerm(LossFoundAtRelease, t)
	return true
}

func (e *Engine) releaseOver(l *lease) {
	if b := l.releasedBy; b != nil {
		l.releasedBy = nil
		b.role.releasing--
		e.reviewRole(b.role)
	}
}

// namesToRenew includes the names in flight: their grants may be older than
// the keep-alive, and would then end before the deadline that it gives.
func (e *Engine) namesToRenew() []string {
	var names []string
	for l := range e.allLeases.all {
		if l.share == nil && (l.phase == granted || l.phase == acquiring) {
			names = append(names, l.name)
		}
	}
	return names
}

// reconcileLeases compares what the store says the session holds with what the
// engine believes. The list says nothing of a name answered after it was asked for.
func (e *Engine) reconcileLeases(keepAlive *Call, stored *backend.KeepAliveResult) {
	tokens := make(map[string]int64, len(stored.Leases))
	for _, each := range stored.Leases {
		tokens[each.Name] = each.Token
		l := e.lease(each.Name)
		// The store lists a lease that no term has, as when an acquire's reply was lost.
		// Release it, unless that reply may still be on its way.
		if l.answeredAt < keepAlive.serial && (l.phase == idle || l.phase == due || l.phase == waiting) {
			l.token = each.Token
			e.release(l)
		}
	}
	for _, each := range stored.Reserved {
		switch l := e.leaseByName[each.Name]; {
		case l == nil:
		case l.phase == acquiring:
			l.token = each.Token // so that the grant is not adopted when its answer comes
		case l.phase == granted && l.token == each.Token:
			e.lose(l.owner, TakenOver)
		}
	}
	for _, l := range e.allLeases.items() {
		if l.share == nil && l.phase == granted && l.answeredAt < keepAlive.serial && tokens[l.name] != l.token {
			if !l.owner.revoked {
				e.checkLastToken(l, stored.LastTokens, l.owner.adoptedAt)
			}
			e.lose(l.owner, TakenOver)
		}
	}
}

// resetLeases ends every term of a session that is gone. Bids keep waiting.
func (e *Engine) resetLeases(reason Reason) {
	e.toAcquire, e.toRelease = nil, nil
	all := e.allLeases.items()
	for _, l := range all {
		e.setPhase(l, idle)
		l.token, l.err, l.takenAt, l.waitState = 0, nil, 0, waitState{lastToken: l.lastToken}
	}
	for _, l := range all {
		if b := l.owner; b != nil && !b.revoked {
			e.lose(b, reason)
			// The lease is not released, so nobody else gets the name any sooner.
			b.term.aloneUntil = b.lastDeadline
		}
		if l.releasedBy != nil && reason == SessionExpired {
			e.lostBeforeRelease(l, reason)
		}
		e.refuseTries(l, everyBid)
		e.releaseOver(l)
		e.review(l)
	}
}

// nextBackoff is the pause before the next try of a name whose record is
// locked, damaged or held.
func (e *Engine) nextBackoff(l *lease) time.Duration {
	l.backoff = doubled(l.backoff, firstLookDelay, e.cfg.poll())
	return e.jitter(l.backoff)
}
