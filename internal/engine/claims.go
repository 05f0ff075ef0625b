package engine

import "github.com/simba-go/simba/backend"

// claim is a role's bid for one term of one name. It waits in the lease's
// queue, then owns the name locally until its work has returned.
type claim struct {
	role      *Role
	partition int
	lease     *lease
	link      link[*claim]
	serial    uint64

	term      *Term
	adoptedAt Time
	working   bool
	revoked   bool
	overdue   bool   // the drain timed out, and the work still runs
	busy      uint8  // how often the one attempt found the record locked
	giveUp    Reason // why the claim was withdrawn
	drainOver timer
}

func (c *claim) isCurrent() bool { return c.role.current[c.partition] == c }

func (e *Engine) addClaim(r *Role, partition int) {
	l := e.lease(r.leaseName(partition))
	c := &claim{role: r, partition: partition, lease: l, serial: e.nextSerial()}
	r.current[partition] = c
	l.queue.push(&c.link, c)
	if r.Try {
		l.tries++
		if l.owner != nil || e.session == nil && e.everOpened {
			e.refuse(c)
			return
		}
	}
	if r.Kind == Lock {
		e.hurry(l, r.Try)
	}
	e.review(l)
}

func (c *claim) dequeue() {
	c.lease.queue.remove(&c.link)
	if c.role.Try {
		c.lease.tries--
	}
}

// refuse ends the one attempt of a waiting claim.
func (e *Engine) refuse(c *claim) {
	obstacle := e.obstacle(c)
	e.notify(Notice{To: c.role.Party, Kind: Refused, Obstacle: &obstacle})
	e.Stop(c.role)
}

// refuseTries ends the one attempt of those claims that failed picks.
func (e *Engine) refuseTries(l *lease, failed func(*claim) bool) {
	if l.tries == 0 {
		return
	}
	for _, c := range l.queue.items() {
		if c.role.Try && failed(c) {
			e.refuse(c)
		}
	}
}

func everyClaim(*claim) bool { return true }

// GiveUp stops a lock if it is still waiting, and says what it was waiting for.
func (e *Engine) GiveUp(r *Role) (why Obstacle, wasWaiting bool) {
	c := r.current[0]
	if c == nil || c.term != nil {
		return Obstacle{}, false
	}
	why = e.obstacle(c)
	e.Stop(r)
	return why, true
}

func (e *Engine) obstacle(c *claim) Obstacle {
	switch l := c.lease; {
	case l.owner != nil:
		return Obstacle{Holder: l.holder}
	case l.err != nil:
		return Obstacle{Err: l.err}
	case l.takenAt > c.serial && c.role.Try:
		return Obstacle{Holder: l.holder}
	case e.storeErr != nil:
		return Obstacle{Err: e.storeErr}
	case l.takenAt > c.serial || l.phase == waiting:
		return Obstacle{Holder: l.holder}
	}
	return Obstacle{Err: ErrNoAnswer}
}

// adopt gives a fresh grant to the first claim in the queue.
func (e *Engine) adopt(l *lease) {
	c := l.queue.head.item
	r := c.role
	c.dequeue()
	c.term = &Term{Name: l.name, Token: l.token, Kind: r.Kind, Partition: c.partition, session: e.session, claim: c}
	c.working, c.adoptedAt = true, e.now
	l.owner, l.holder = c, backend.Holder{Session: e.session.id, Token: l.token}
	if r.Kind == Lock {
		e.locksHeld++
	}
	e.notify(Notice{To: r.Party, Kind: Elected, Term: c.term})
	e.publishTerm(TermBegan, c.term)
	e.refuseTries(l, everyClaim)
}

// withdraw gives a claim up of the node's own will. A drain is not a loss: the
// term stays valid until the work returns.
func (e *Engine) withdraw(c *claim, reason Reason) {
	if c.term == nil {
		c.role.current[c.partition] = nil
		c.dequeue()
		e.review(c.lease)
		return
	}
	c.giveUp = reason
	if c.role.Style == Callbacks {
		e.revoke(c, reason)
	} else if c.working && !c.revoked {
		e.notify(Notice{To: c.role.Party, Kind: Draining, Term: c.term})
	}
	e.retire(c)
}

// lose ends a term that the store no longer backs, be it draining or not.
func (e *Engine) lose(c *claim, reason Reason) {
	if c.revoked {
		return
	}
	e.revoke(c, reason)
	switch r := c.role; {
	case !c.isCurrent():
		if !c.working {
			e.vacate(c)
		}
	case r.Kind == Lock:
		e.Stop(r)
	default:
		// The new claim queues behind this one, until its work has returned.
		e.addClaim(r, c.partition)
		e.retire(c)
	}
}

// Disown ends a term that the store has refused to act for.
func (e *Engine) Disown(t *Term, sessionExpired bool) {
	if sessionExpired && t.session == e.session {
		e.loseSession(SessionExpired, backend.ErrSessionExpired)
	}
	e.lose(t.claim, TakenOver)
}

func (e *Engine) revoke(c *claim, reason Reason) {
	if c.revoked {
		return
	}
	c.revoked = true
	c.term.end(reason)
	if c.role.Style == Handle {
		c.working = false
	}
	if c.role.Kind == Lock {
		e.locksHeld--
	}
	e.notify(Notice{To: c.role.Party, Kind: Revoked, Term: c.term})
	e.publishTerm(TermEnded, c.term)
}

// retire waits for the work of a claim that is over, up to the drain timeout.
func (e *Engine) retire(c *claim) {
	r := c.role
	if c.isCurrent() {
		r.current[c.partition] = nil
	}
	r.ending++
	if !c.working {
		e.vacate(c)
	} else if r.DrainTimeout > 0 {
		e.after(&c.drainOver, r.DrainTimeout, func() { e.drainTimedOut(c) })
	}
}

// WorkDone says that a term's work has returned; for Callbacks, that the last
// one has; for a Handle, that it was released. A second call does nothing.
func (e *Engine) WorkDone(t *Term) {
	c := t.claim
	if !c.working {
		return
	}
	c.working = false
	if !c.isCurrent() {
		e.vacate(c)
	} else if c.role.Kind == Lock {
		e.Stop(c.role)
	}
}

func (e *Engine) drainTimedOut(c *claim) {
	r := c.role
	e.revoke(c, c.giveUp)
	e.publishTerm(DrainTimedOut, c.term)
	if r.stage == stopping {
		r.timedOut = true
	}
	if e.shutdown != nil {
		e.shutdown.TimedOut = true
	}
	if !c.working {
		e.vacate(c)
		return
	}
	c.overdue = true
	e.countOverdue(r, +1)
	e.letGo(c)
	e.reviewRole(r)
}

// vacate hands the name on locally, once a retired claim's work has returned.
func (e *Engine) vacate(c *claim) {
	l := c.lease
	e.timers.stop(&c.drainOver)
	l.owner, l.takenAt = nil, e.nextSerial()
	if c.overdue {
		e.review(l)
		e.countOverdue(c.role, -1)
		return
	}
	e.letGo(c)
	e.review(l)
	e.reviewRole(c.role)
}

// letGo ends a retired claim's term, and only then frees its lease.
func (e *Engine) letGo(c *claim) {
	e.revoke(c, c.giveUp)
	c.role.ending--
	if l := c.lease; l.phase == granted {
		l.releasedBy, l.tenure = c.role, e.now-c.adoptedAt
		c.role.releasing++
		e.release(l)
	}
}
