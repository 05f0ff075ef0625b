package sim

import (
	"fmt"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/calendar"
	"github.com/simba-go/simba/internal/engine"
)

// checker watches safety. It knows only what a program and the store can see.
type checker struct {
	*world
	adopted     map[backend.Lease]bool
	forced      map[backend.Lease]bool // freed by force, which G1 and G2 except
	highest     map[string]int64
	sessionOver map[string]bool
	checkpoints map[string]backend.Stamp // the highest acknowledged
	ticks       map[tickAttempt]bool
	lastTick    time.Time
}

type tickAttempt struct {
	millis  int64
	attempt int
}

func newChecker(w *world) *checker {
	return &checker{
		world: w, adopted: map[backend.Lease]bool{}, forced: map[backend.Lease]bool{}, highest: map[string]int64{},
		sessionOver: map[string]bool{}, checkpoints: map[string]backend.Stamp{}, ticks: map[tickAttempt]bool{},
	}
}

func leaseOf(t *engine.Term) backend.Lease { return backend.Lease{Name: t.Name, Token: t.Token} }

// hearing judges a notice before the role acts on it. w is the term's work.
func (c *checker) hearing(r *role, notice engine.Notice, w *work) {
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
		c.marks[fmt.Sprint("reason ", reason)]++
		if reason <= engine.SteppedDown && r.Style != engine.Callbacks && !w.mayBeLetGo() {
			c.failf("G5: term %d of %s is revoked in its drain", w.term.Token, w.term.Name)
		}
		if reason == engine.TakenOver && !c.forced[leaseOf(w.term)] && c.holders(w.term.Name)[w.term.Name].Token == w.term.Token {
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
		if each.term.Name == t.Name {
			c.failf("G5: node %d runs two works for %s", r.node.id, t.Name)
		}
	}
	if c.forced[lease] {
		return
	}
	if t.Token <= c.highest[t.Name] {
		c.failf("G2: token %d of %s follows %d", t.Token, t.Name, c.highest[t.Name])
	}
	c.highest[t.Name] = t.Token
	for _, n := range c.nodes {
		for _, each := range n.works {
			if each.term.Name == t.Name && !c.forced[leaseOf(each.term)] && each.remaining() > 0 {
				c.failf("G1: terms %d and %d of %s are both valid", each.term.Token, t.Token, t.Name)
			}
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
	case engine.DrainTimedOut:
		c.marks["drain timeout"]++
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
		if left == 0 || c.forced[leaseOf(w.term)] {
			continue
		}
		if holder := c.holders(w.term.Name)[w.term.Name]; holder.Token != w.term.Token || holder.Remaining < left {
			c.failf("G1: term %d of %s is valid for %v, but the store has token %d for %v", w.term.Token, w.term.Name, left, holder.Token, holder.Remaining)
		}
	}
}

func (c *checker) sending(n *node, call *engine.Call) {
	for _, lease := range call.Leases {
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
	if w.remaining() > 0 && !c.forced[leaseOf(w.term)] {
		c.failf("the store refuses a write of the valid term %d of %s", w.term.Token, w.term.Name)
	}
}

func (c *checker) tickStarts(w *work, claim calendar.Record) {
	key := tickAttempt{claim.Tick.UnixMilli(), claim.Attempt}
	if c.ticks[key] {
		c.failf("calendar: attempt %d at %v starts twice", claim.Attempt, claim.Tick)
	}
	c.ticks[key] = true
	c.marks[fmt.Sprint("attempt ", claim.Attempt)]++
	if c.forced[leaseOf(w.term)] {
		return
	}
	if claim.Tick.Before(c.lastTick) {
		c.failf("calendar: %v starts after %v", claim.Tick, c.lastTick)
	}
	c.lastTick = claim.Tick
}
