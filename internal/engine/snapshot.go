package engine

import (
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

// SessionView is the session as the engine sees it.
type SessionView struct {
	// StateStore is nil if there is no session, or it keeps no state.
	StateStore backend.StateStore
	// ControlStore is likewise.
	ControlStore backend.ControlStore
	// Drained says that the node's host is.
	Drained  bool
	ID       string
	State    SessionState
	ValidFor time.Duration
	// NotLiveFor and Err are set unless the state is Live.
	NotLiveFor time.Duration
	Err        error
	// Recovery is set while the store grants nothing.
	Recovery backend.Recovery
}

// Session describes the session.
func (e *Engine) Session() SessionView {
	view := SessionView{State: e.state, Err: e.storeErr, Recovery: e.currentRecovery(), Drained: e.hostDrained}
	if s := e.session; s != nil {
		view.StateStore, view.ID, view.ValidFor = s.abilities.StateStore, s.id, s.deadline.remaining(e.now)
		view.ControlStore = s.abilities.ControlStore
	}
	if e.state != Live {
		view.NotLiveFor = e.now - e.notLiveSince
	}
	return view
}

// Status is what an election or group is doing.
type Status uint8

// The statuses.
const (
	Candidate Status = iota
	Leader
	Handover
	Cooldown
)

// RoleView is an election or a group as the engine sees it.
type RoleView struct {
	Role   *Role
	Status Status
	// Terms has those that have not been revoked, draining or not, by partition.
	Terms []*Term
	// Leaving says of each whether it is being given up.
	Leaving []bool
	Members []string
}

// Roles describes the elections and groups that run or are still draining.
func (e *Engine) Roles() []RoleView {
	var views []RoleView
	for r := range e.allRoles.all {
		if r.Kind == Lock || r.stage > stopping {
			continue
		}
		view := RoleView{Role: r}
		for partition := range r.current {
			if t := e.term(r, partition); t != nil {
				view.Terms, view.Leaving = append(view.Terms, t), append(view.Leaving, !t.bid.isCurrent())
			}
		}
		switch {
		case slices.Contains(view.Leaving, false):
			view.Status = Leader
		case r.ending > 0:
			view.Status = Handover
		case r.resting() && !r.rest.aside:
			view.Status = Cooldown
		}
		if r.Kind == Group {
			view.Members = slices.Clone(r.group.members)
		}
		views = append(views, view)
	}
	return views
}

// term is the role's term for a partition, if it has one that is not revoked.
func (e *Engine) term(r *Role, partition int) *Term {
	l := e.leaseByName[r.leaseName(partition)]
	if l == nil || l.owner == nil || l.owner.role != r || l.owner.revoked {
		return nil
	}
	return l.owner.term
}

// LockTerms gives up to limit of the terms of locks, the oldest request first.
func (e *Engine) LockTerms(limit int) (terms []*Term) {
	for each := e.allRoles.head; each != nil && len(terms) < min(limit, e.locksHeld); each = each.next {
		if r := each.item; r.Kind == Lock && r.current[0] != nil && r.current[0].term != nil {
			terms = append(terms, r.current[0].term)
		}
	}
	return terms
}

// LocksHeld counts the terms of locks.
func (e *Engine) LocksHeld() int { return e.locksHeld }

// Tracked counts the names, memberships and roles that take up memory.
func (e *Engine) Tracked() int {
	return e.allLeases.length + e.allLines.length + e.allTickets.length + e.allMemberships.length + e.allRoles.length
}
