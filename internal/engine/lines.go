package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/simba-go/simba/backend"
)

// linger is how long a name that had a queue is thought to have one still. Its next bid
// then takes a ticket at once, rather than after an acquire that would be refused.
const linger = 250 * time.Millisecond

var errNoQueues = fmt.Errorf("this backend keeps no queues, which shared locks and semaphores need: %w", errors.ErrUnsupported)

// line is this client's part in a name's queue. A lock's bid first tries a plain acquire,
// and moves to the line if it has to wait. A shared one begins there.
//
// The store has the tickets in the line's order, so only those at the front are asked for.
type line struct {
	name string
	link link[*line]
	// waiting ends with the tickets that the store is not known to have.
	waiting chain[*ticket]
	// parked has the bids that must wait for this client's own earlier work, which may never
	// return. They have no place in the store's queue meanwhile, or they would block it.
	parked  chain[*ticket]
	tries   chain[*ticket] // those of waiting whose bids make one attempt
	leaving int            // tickets that the store has yet to remove
	shares  int            // that are held, still at work or being given back
	// staleShares counts those whose terms are over and whose work still runs.
	staleShares int

	look     bool // the front is to be asked for
	listed   bool // in toQueue
	inFlight bool
	lingers  bool
	paused   bool // after a record was locked or damaged
	backoff  time.Duration
	refusing bool // all its tries are being refused
	// reach is how many shared tickets the next call asks for.
	reach   int
	watched bool
	timer   timer

	lastSeen
	progress
}

// lines is the engine's state about queues.
type lines struct {
	lineByName map[string]*line
	allLines   chain[*line]
	ticketByID map[int64]*ticket
	allTickets chain[*ticket] // those that the store may have
	toQueue    []*line
	toDequeue  []*ticket
}

func (e *Engine) line(name string) *line {
	ln := e.lineByName[name]
	if ln == nil {
		ln = &line{name: name, reach: maxTaken}
		e.lineByName[name] = ln
		e.allLines.push(&ln.link, ln)
	}
	return ln
}

// hasQueues is false for a while after the store said that it has no place for them.
func (e *Engine) hasQueues() bool {
	return e.session != nil && e.session.abilities.Queuer != nil && e.now >= e.session.noQueuesUntil
}

// isBusy says that a new bid would not be the only one to wait.
func (ln *line) isBusy() bool {
	return ln != nil && (ln.waiting.length+ln.parked.length > 0 || ln.lingers)
}

// allowsAcquire is false while a plain acquire would be refused for this client's own old
// ticket, or would start work beside that of a share.
func (ln *line) allowsAcquire() bool { return ln == nil || ln.leaving+ln.shares == 0 }

// mustQueue says that the locks which wait for a lease should do so with tickets.
func (e *Engine) mustQueue(l *lease) bool {
	switch {
	case !e.hasQueues(), l.phase == due, l.phase == acquiring && !l.byTicket:
		return false
	case l.phase == idle && l.owner == nil:
		ln := e.lineByName[l.name]
		return ln.isBusy() || ln != nil && ln.shares > 0
	}
	return true
}

func (e *Engine) moveToLine(l *lease) {
	for _, b := range l.queue.items() {
		if b.role.Kind != Lock || b.role.Try {
			continue
		}
		e.dequeue(b)
		ln := e.line(l.name)
		if ln.waiting.length == 0 && l.takenAt > b.serial {
			ln.holder, ln.takenAt = l.holder, l.takenAt
		}
		e.joinLine(ln, b)
	}
}

// addSharedBid first lines up the locks that have no ticket yet, or it would pass them.
func (e *Engine) addSharedBid(b *bid, name string) {
	if l := e.leaseByName[name]; l != nil && (e.session == nil || e.hasQueues()) {
		e.moveToLine(l)
	}
	ln := e.line(name)
	e.joinLine(ln, b)
	e.reviewName(ln)
}

// joinLine leaves the review of the line to its caller.
func (e *Engine) joinLine(ln *line, b *bid) {
	b.lease, b.ticket = nil, e.newTicket(ln, b)
	if b.role.Try {
		ln.look = true
	} else if b.role.WaitEnds > e.now {
		e.planLastLook(b)
	}
}

// isBarred says that the bid's work would run beside earlier work that has outlived its term.
func (e *Engine) isBarred(t *ticket) bool {
	l := e.leaseByName[t.Name]
	return l != nil && l.owner != nil && l.owner.revoked || !t.Shared && t.line.staleShares > 0
}

// mayTake says whether the store could grant a ticket, as far as this client knows.
func (e *Engine) mayTake(t *ticket) bool {
	if !t.Shared && t.line.shares > 0 {
		return false
	}
	l := e.leaseByName[t.Name]
	return l == nil || l.owner == nil && !l.yielding && (l.phase == idle || l.phase == due || l.phase == waiting)
}

// reviewLine asks for what has become due, and forgets a line that is over.
func (e *Engine) reviewLine(ln *line) {
	if ln == nil || e.lineByName[ln.name] != ln {
		return
	}
	if e.session != nil && e.session.abilities.Queuer == nil {
		e.leaveLine(ln, errNoQueues)
	}
	e.reviewParked(ln)
	if ln.tries.length > 0 && !ln.refusing && e.triesAreHopeless(ln) {
		ln.refusing = true
		e.refuseTicketTries(ln, everyBid)
		ln.refusing = false
	}
	if e.lineByName[ln.name] != ln {
		return // Refusing a bid reviews the line too.
	}
	if ln.waiting.length == 0 {
		e.reviewEmptyLine(ln)
		return
	}
	front, last := ln.waiting.head.item, ln.waiting.tail.item
	if (last.state != queued || ln.look && e.mayTake(front)) && !ln.listed && !ln.inFlight && !ln.paused {
		ln.listed, e.toQueue = true, append(e.toQueue, ln)
	}
}

func (e *Engine) reviewParked(ln *line) {
	for ln.parked.length > 0 && !e.isBarred(ln.parked.head.item) {
		e.reissue(ln.parked.head.item)
	}
	for ln.waiting.length > 0 && e.isBarred(ln.waiting.head.item) {
		if b := ln.waiting.head.item.bid; b.role.Try {
			e.refuse(b)
		} else {
			e.park(b)
		}
	}
}

func (e *Engine) triesAreHopeless(ln *line) bool {
	l := e.leaseByName[ln.name]
	return l != nil && l.owner != nil || !ln.waiting.head.item.Shared || e.cannotTry() && !ln.inFlight
}

func (e *Engine) refuseTicketTries(ln *line, failed func(*bid) bool) {
	for _, t := range ln.tries.items() {
		// Refusing one reviews the line, which may refuse the others.
		if b := t.bid; b != nil && failed(b) {
			e.refuse(b)
		}
	}
}

func (e *Engine) reviewEmptyLine(ln *line) {
	ln.lastSeen = lastSeen{}
	l := e.leaseByName[ln.name]
	switch {
	case ln.lingers && (ln.shares > 0 || l != nil && (l.owner != nil || l.phase == releasing)):
		e.timers.stop(&ln.timer)
	case ln.lingers && !ln.timer.isSet():
		e.after(&ln.timer, linger, func() {
			ln.lingers = false
			e.reviewLine(ln)
		})
	case !ln.lingers && ln.parked.length+ln.leaving+ln.shares == 0 && !ln.inFlight:
		e.timers.stop(&ln.timer)
		e.setWatch(&ln.watched, ln.name, false)
		e.allLines.remove(&ln.link)
		delete(e.lineByName, ln.name)
		if e.allLines.length == 0 && e.allTickets.length == 0 {
			e.lineByName, e.ticketByID = map[string]*line{}, map[int64]*ticket{} // Go never shrinks a map.
		}
	}
}

// reviewName is for a change in a line that may let a plain acquire go ahead.
func (e *Engine) reviewName(ln *line) {
	if l := e.leaseByName[ln.name]; l != nil {
		e.review(l)
	} else {
		e.reviewLine(ln)
	}
}

// leaveLine is for a store without queues. There exclusive bids race, and shared ones fail.
func (e *Engine) leaveLine(ln *line, err error) {
	ln.lingers = false
	var racing *lease
	var shared []*bid
	for _, t := range append(ln.parked.items(), ln.waiting.items()...) {
		b := t.bid
		e.forgetTicket(t)
		if e.dequeue(b); t.Shared {
			shared = append(shared, b)
			b.role.current[0] = nil
			continue
		}
		racing = e.lease(ln.name)
		b.lease, b.lookPlanned = racing, false
		racing.queue.push(&b.link, b)
	}
	for _, b := range shared {
		e.refuseFor(b, WaitCause{Err: err})
	}
	if racing != nil {
		e.review(racing)
	}
}

// lookAgain asks for the front of a line, if that can be granted.
func (e *Engine) lookAgain(ln *line) {
	ln.look = true
	e.reviewLine(ln)
}

func (e *Engine) lookAtAllLines() {
	for _, ln := range e.allLines.items() {
		e.lookAgain(ln)
	}
}

// resetLines forgets the tickets of a session that is gone. Bids keep their order.
func (e *Engine) resetLines() {
	e.toQueue, e.toDequeue = nil, nil
	for _, t := range e.allTickets.items() {
		e.forgetTicket(t)
		t.inFlight = false
	}
	for _, ln := range e.allLines.items() {
		e.timers.stop(&ln.timer)
		ln.leaving, ln.lastSeen, ln.progress = 0, lastSeen{}, progress{}
		ln.look, ln.listed, ln.inFlight, ln.lingers, ln.watched, ln.paused = true, false, false, false, false, false
	}
}

func (e *Engine) ticketHint(hint backend.Hint) {
	if hint.Ticket != 0 && e.ticketByID[hint.Ticket] == nil {
		e.dropOrphan(backend.Ticket{Name: hint.Name, ID: hint.Ticket})
		return
	}
	if ln := e.lineByName[hint.Name]; ln != nil {
		e.lookAgain(ln)
	}
	if l := e.leaseByName[hint.Name]; l != nil && l.yielding {
		e.askAgain(l)
	}
}
