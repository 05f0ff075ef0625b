package engine

import (
	"slices"

	"github.com/simba-go/simba/backend"
)

// ticket is a bid's place in a queue. A bid that loses its place gets another ticket.
type ticket struct {
	backend.Ticket
	line *line
	// bid is nil once the ticket no longer waits.
	bid *bid
	// share is the record of a shared ticket that was granted.
	share *lease

	inLine, inTries, inAll link[*ticket]
	state                  ticketState
	parked                 bool
	inFlight               bool
	hadToWait              bool
	answeredAt             uint64
}

type ticketState uint8

const (
	unsent  ticketState = iota
	sent                // the store may have it
	queued              // the store has it
	leaving             // given up, until the store confirms
)

func (e *Engine) newTicket(ln *line, b *bid) *ticket {
	t := &ticket{Ticket: backend.Ticket{Name: ln.name, ID: int64(e.nextSerial()), Shared: b.role.Shared, Limit: b.role.Limit}, line: ln, bid: b}
	if ln.waiting.push(&t.inLine, t); ln.waiting.length == 1 {
		e.frontChanged(ln)
	}
	if b.role.Try {
		ln.tries.push(&t.inTries, t)
	}
	return t
}

func (e *Engine) frontChanged(ln *line) {
	e.timers.stop(&ln.timer)
	ln.look, ln.paused, ln.progress = true, false, progress{}
}

// unlink takes a ticket out of its line, and from its bid.
func (e *Engine) unlink(t *ticket) {
	ln := t.line
	if t.parked {
		ln.parked.remove(&t.inLine)
	} else {
		if ln.waiting.head.item == t {
			e.frontChanged(ln)
		}
		if ln.waiting.remove(&t.inLine); t.bid.role.Try {
			ln.tries.remove(&t.inTries)
		}
	}
	t.bid.ticket, t.bid = nil, nil
}

// dropTicket gives a place up. One that is being asked for is left to the reply, which may grant it.
func (e *Engine) dropTicket(t *ticket) {
	if t.state == unsent || t.state == leaving {
		return
	}
	t.state = leaving
	if t.line.leaving++; !t.inFlight {
		e.toDequeue = append(e.toDequeue, t)
	}
}

// reissue sends a bid to the end of the line, so that the store's order stays the line's.
func (e *Engine) reissue(t *ticket) {
	b := t.bid
	e.unlink(t)
	e.dropTicket(t)
	b.ticket = e.newTicket(t.line, b)
}

func (e *Engine) park(b *bid) {
	e.reissue(b.ticket)
	t, ln := b.ticket, b.ticket.line
	e.unlink(t)
	t.bid, b.ticket, t.parked = b, t, true
	ln.parked.push(&t.inLine, t)
}

func (e *Engine) trackTicket(t *ticket) {
	t.state, e.ticketByID[t.ID] = sent, t
	e.allTickets.push(&t.inAll, t)
}

// forgetTicket is for one that the store does not have.
func (e *Engine) forgetTicket(t *ticket) {
	if t.state == unsent {
		return
	}
	if t.state == leaving {
		t.line.leaving--
	}
	t.state = unsent
	delete(e.ticketByID, t.ID)
	e.allTickets.remove(&t.inAll)
}

// dropOrphan removes a ticket that no bid has, as after a request that landed late.
func (e *Engine) dropOrphan(stored backend.Ticket) {
	t := &ticket{Ticket: backend.Ticket{Name: stored.Name, ID: stored.ID}, line: e.line(stored.Name)}
	e.trackTicket(t)
	e.dropTicket(t)
}

func (e *Engine) nextDequeue() *Call {
	batch := takeBatch(&e.toDequeue)
	if len(batch) == 0 {
		return nil
	}
	call := &Call{Op: OpDequeue, tickets: slices.Clone(batch)}
	for _, t := range batch {
		call.Tickets = append(call.Tickets, t.Ticket)
	}
	return call
}

func (e *Engine) dequeued(call *Call, reply *Reply) {
	for _, t := range call.tickets {
		if t.state != leaving {
			continue // An earlier one of these ended a shutdown.
		}
		if reply.Err != nil {
			e.toDequeue = append(e.toDequeue, t)
			if l := e.leaseByName[t.Name]; l != nil && l.phase == idle {
				l.err = reply.Err
				e.refuseTries(l, everyBid)
			}
			continue
		}
		e.forgetTicket(t)
		if t.share != nil {
			e.shareGivenBack(t.share, slices.Contains(reply.Dequeue.Revoked, t.ID))
		}
		e.reviewName(t.line)
	}
}

// ticketsToRenew includes those in flight, for the reason given at namesToRenew.
func (e *Engine) ticketsToRenew() (tickets []backend.Ticket) {
	for t := range e.allTickets.all {
		if t.state != leaving {
			tickets = append(tickets, t.Ticket)
		}
	}
	return tickets
}

// reconcileTickets is reconcileLeases for tickets.
func (e *Engine) reconcileTickets(keepAlive *Call, res *backend.KeepAliveResult) {
	stored := make(map[int64]backend.Ticket, len(res.Tickets))
	for _, each := range res.Tickets {
		if stored[each.ID] = each; e.ticketByID[each.ID] == nil {
			e.dropOrphan(each)
		}
	}
	for _, t := range e.allTickets.items() {
		found, present := stored[t.ID]
		switch known := t.state == queued && t.answeredAt < keepAlive.serial; {
		case t.share != nil && t.state == queued:
			if known && found.Token != t.Token && !t.share.owner.revoked {
				e.checkLastToken(t.share, res.LastTokens, t.share.owner.adoptedAt)
			}
			if found.Revoked || known && found.Token != t.Token {
				e.lose(t.share.owner, TakenOver)
			}
		case known && !present && !t.inFlight:
			e.reissue(t)
			e.reviewLine(t.line)
		}
	}
}
