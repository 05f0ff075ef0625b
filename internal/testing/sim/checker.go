package sim

import (
	"errors"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine"
)

// checker watches safety. It knows only what a program and the store can see.
type checker struct {
	*world
	adopted     map[backend.Lease]bool
	forced      map[backend.Lease]bool // freed by force, which G1 and G2 except
	highest     map[string]int64
	written     map[string]int64 // the highest exclusive token
	sessionOver map[string]bool
	checkpoints map[string]backend.Stamp // the highest acknowledged
	// lossesAtGrant has how often the store had lost writes when it made a grant.
	lossesAtGrant map[backend.Lease]int
	reserved      map[backend.Lease]bool
	reservations  map[string]reservation
	endedEarly    map[string]bool // by session
	lastCount     int             // of the latest partition to begin a term
	tickRules
}

// reservation is a broken lease whose holder may still be at work.
type reservation struct {
	holder   *work
	deadline time.Duration
}

func newChecker(w *world) *checker {
	return &checker{
		world: w, adopted: map[backend.Lease]bool{}, forced: map[backend.Lease]bool{}, highest: map[string]int64{}, written: map[string]int64{},
		sessionOver: map[string]bool{}, checkpoints: map[string]backend.Stamp{}, lossesAtGrant: map[backend.Lease]int{},
		reserved: map[backend.Lease]bool{}, reservations: map[string]reservation{}, endedEarly: map[string]bool{},
		tickRules: newTickRules(),
	}
}

// mayBeForgotten says that the store has lost writes since it granted the term.
func (c *checker) mayBeForgotten(t *engine.Term) bool { return c.lossesAtGrant[leaseOf(t)] < c.losses }

// mayBeGone says that the store has a reason to refuse a term which is still valid.
func (c *checker) mayBeGone(lease backend.Lease, session string) bool {
	return c.forced[lease] || c.reserved[lease] || c.endedEarly[session] || c.lossesAtGrant[lease] < c.losses
}

func (c *checker) reserving(lease backend.Lease) {
	c.reserved[lease] = true
	if holder := c.leaderOf(lease.Name); holder != nil && leaseOf(holder.term) == lease && !holder.term.Shared {
		c.reservations[lease.Name] = reservation{holder, c.now + holder.trueTime(holder.remaining())}
	}
}

// checkReservation is stricter than G1: it also covers the time that the holder of a
// broken lease takes to stop, after it has heard.
func (c *checker) checkReservation(t *engine.Term) {
	r, reserved := c.reservations[t.Name]
	if !reserved || c.now >= r.deadline {
		return
	}
	old := r.holder
	timedOut := old.told && old.drainTimeout > 0 && old.clock()-old.toldAt >= old.drainTimeout
	lostSession := old.term.Reason() == engine.SessionExpired || old.term.Reason() == engine.DeadlinePassed
	if !old.letGo && !timedOut && !lostSession && !c.forced[leaseOf(old.term)] {
		c.failf("G1: term %d of %s begins before the holder of the broken term %d has let go", t.Token, t.Name, old.term.Token)
	}
	c.marks["reservation let go"]++
}

func leaseOf(t *engine.Term) backend.Lease { return backend.Lease{Name: t.Name, Token: t.Token} }

var reasonMarks = map[engine.Reason]string{
	engine.Stopped: "stopped", engine.SteppedDown: "stepped down",
	engine.DeadlinePassed: "deadline passed", engine.SessionExpired: "session expired", engine.TakenOver: "taken over",
}

// hearing judges a notice before the role acts on it. w is the term's work.
func (c *checker) hearing(r *role, notice engine.Notice, w *work) {
	if notice.Kind == engine.OrdersChanged {
		return
	}
	if r.finished || r.drained != (notice.Kind == engine.Finished) {
		c.failf("G4: %s hears notice %d out of turn", r.Name, notice.Kind)
	}
	switch notice.Kind {
	case engine.Elected:
		c.elected(r, notice.Term)
	case engine.Revoked:
		if w == nil || w.revoked || w.remaining() > 0 {
			c.failf("G4: term %d of %s is revoked twice, or stays valid", notice.Term.Token, r.Name)
		}
		reason := w.term.Reason()
		c.marks[reasonMarks[reason]]++
		if !reason.IsLoss() && r.Style != engine.Callbacks && !w.mayBeLetGo() {
			c.failf("G5: term %d of %s is revoked in its drain", w.term.Token, w.term.Name)
		}
		if reason == engine.TakenOver && !c.mayBeGone(leaseOf(w.term), w.term.SessionID()) {
			c.failf("term %d of %s is said to be taken over, and is not", w.term.Token, w.term.Name)
		}
	case engine.Drained:
		for _, each := range r.node.works {
			if each.role == r && (!each.revoked || !each.mayBeLetGo()) {
				c.failf("G4: %s is drained before term %d is over", r.Name, each.term.Token)
			}
		}
	}
}

func (w *work) mayBeLetGo() bool {
	return w.returned || w.told && w.drainTimeout > 0 && w.clock()-w.toldAt >= w.drainTimeout
}

func (c *checker) elected(r *role, t *engine.Term) {
	lease := leaseOf(t)
	if r.stopped {
		c.failf("G4: %s is elected after its stop", t.Name)
	}
	if c.adopted[lease] {
		c.failf("G3: token %d of %s is adopted twice", t.Token, t.Name)
	}
	c.adopted[lease] = true
	for _, each := range r.node.works {
		if each.term.Name == t.Name && (!t.Shared || !each.term.Shared) {
			c.failf("G5: node %d runs two works for %s", r.node.id, t.Name)
		}
	}
	if c.forced[lease] {
		return
	}
	if t.Token <= c.written[t.Name] || !t.Shared && t.Token <= c.highest[t.Name] {
		c.failf("G2: token %d of %s follows %d", t.Token, t.Name, c.highest[t.Name])
	}
	if c.highest[t.Name] = max(c.highest[t.Name], t.Token); !t.Shared {
		c.written[t.Name] = t.Token
	}
	c.checkReservation(t)
	c.checkPlacement(r, t)
	shares := 1
	for _, n := range c.nodes {
		for _, each := range n.works {
			if each.term.Name != t.Name || c.forced[leaseOf(each.term)] || each.remaining() == 0 {
				continue
			}
			if !t.Shared || !each.term.Shared {
				c.failf("G1: terms %d and %d of %s are both valid", each.term.Token, t.Token, t.Name)
			}
			if shares++; each.role.Limit != r.Limit || r.Limit > 0 && shares > r.Limit {
				c.failf("G8: %s has %d shares, under the limits %d and %d", t.Name, shares, each.role.Limit, r.Limit)
			}
			c.marks["shares at once"]++
		}
	}
}

func (c *checker) observe(n *node, event engine.Event) {
	if c.trace != nil {
		c.logf("node %d: %+v", n.id, event)
	}
	over, known := c.sessionOver[event.Session]
	switch event.Kind {
	case engine.SessionOpened:
		if known {
			c.failf("G3: session %s is opened twice", event.Session)
		}
		c.sessionOver[event.Session] = false
	case engine.SessionEnded, engine.SessionClosed:
		c.sessionOver[event.Session] = true
	case engine.SessionRenewed, engine.TermBegan:
		if over {
			c.failf("G3: session %s is revived", event.Session)
		}
		c.checkBacking(n)
	case engine.KeptWhileDrained:
		c.marks["kept while drained"]++
	case engine.DrainTimedOut:
		c.marks["drain timeout"]++
	case engine.RecoveryBegan:
		if c.losses == 0 && len(c.endedEarly) == 0 {
			c.failf("a store that has lost nothing makes its clients wait: %v", event.Err)
		}
		refusal, _ := errors.AsType[*backend.RecoveringError](event.Err)
		c.marks["wait: "+string(refusal.Recovery.Cause)]++
	case engine.LossFoundAtRelease:
		if !c.mayBeGone(backend.Lease{Name: event.Name, Token: event.Token}, event.Session) {
			c.failf("the release of term %d of %s finds a loss, and there was none", event.Token, event.Name)
		}
		c.marks["loss found at release"]++
	case engine.TokenFell:
		if len(c.forced) == 0 {
			c.failf("a false alarm: %v", event.Err)
		}
	}
}

// checkBacking is G1 before the harm is done: for as long as a term would stay
// valid, the store must keep its lease.
func (c *checker) checkBacking(n *node) {
	if n.down {
		return
	}
	for _, w := range n.works {
		left := n.trueTime(w.remaining())
		if left == 0 || c.forced[leaseOf(w.term)] || c.mayBeForgotten(w.term) {
			continue
		}
		if holder := c.backing(w.term); holder.Token != w.term.Token || holder.Remaining < left {
			c.failf("G1: term %d of %s is valid for %v, but the store has token %d for %v", w.term.Token, w.term.Name, left, holder.Token, holder.Remaining)
		}
	}
}

// backing is the lease or the share that the store has for a term.
func (c *checker) backing(t *engine.Term) backend.Holder {
	for _, entry := range c.queue(t.Name) {
		if t.Shared && entry.Token == t.Token {
			return backend.Holder{Token: entry.Token, Remaining: entry.Remaining}
		}
	}
	if holder := c.holders(t.Name)[t.Name]; !holder.Shared {
		return holder
	}
	return backend.Holder{}
}

func (c *checker) sending(n *node, call *engine.Call) {
	leases := call.Leases
	if call.Op == engine.OpDequeue {
		for _, ticket := range call.Tickets {
			leases = append(leases, backend.Lease{Name: ticket.Name, Token: ticket.Token})
		}
	}
	for _, lease := range leases {
		for _, w := range n.works {
			if leaseOf(w.term) == lease && (!w.revoked || !w.mayBeLetGo()) {
				c.failf("G5: %v is released before its work has returned", lease)
			}
		}
	}
}

func (c *checker) shutDown(n *node) {
	for _, r := range n.roles {
		if !r.drained {
			c.failf("G5: node %d closes its session before %s is drained", n.id, r.Name)
		}
	}
}

func (c *checker) refusedWrite(w *work) {
	if w.remaining() > 0 && !c.mayBeGone(leaseOf(w.term), w.term.SessionID()) {
		c.failf("the store refuses a write of the valid term %d of %s", w.term.Token, w.term.Name)
	}
}
