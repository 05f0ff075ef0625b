package engine

import (
	"slices"

	"github.com/simba-go/simba/internal/names"
)

// membership is the session's standing in one of the store's groups. It exists
// while it is wanted, or until the store has confirmed that it is over.
type membership struct {
	name string
	link link[*membership]
	// wants counts the roles that want it, and leavers has those that wait for its end.
	wants   int
	leavers []*Role

	stored     storedMembership
	joinedOnce bool
	watched    bool
	answeredAt uint64
}

type storedMembership uint8

const (
	outside storedMembership = iota
	inside
	unsure // a join or leave is in flight, or has failed
)

// memberships is the engine's state about the store's groups.
type memberships struct {
	membershipByName map[string]*membership
	allMemberships   chain[*membership]
	groupsChanged    bool
}

func (e *Engine) membership(name string) *membership {
	m := e.membershipByName[name]
	if m == nil {
		m = &membership{name: name}
		e.membershipByName[name] = m
		e.allMemberships.push(&m.link, m)
	}
	return m
}

func (e *Engine) hasJoined(name string) bool {
	m := e.membershipByName[name]
	return m != nil && m.wants > 0 && m.joinedOnce
}

func (e *Engine) setMemberships(r *Role, wanted []string) {
	d := r.Duty
	if slices.Equal(wanted, d.joined) {
		return
	}
	for _, name := range wanted {
		e.membership(name).wants++
	}
	for _, name := range d.joined {
		m := e.membership(name)
		if m.wants--; m.wants == 0 && m.stored != outside {
			m.leavers = append(m.leavers, r)
			d.leaving++
		}
	}
	d.joined, e.groupsChanged = wanted, true
}

// dismissLeavers is for a membership that is over, or that another role wants.
func (e *Engine) dismissLeavers(m *membership) {
	leavers := m.leavers
	m.leavers = nil
	for _, r := range leavers {
		r.Duty.leaving--
		e.reviewRole(r)
	}
}

// nextMembershipChange makes the store's groups match what the roles want. Leaving a group or a set
// comes first and apart, since others wait for it, and standbys may be thousands.
func (e *Engine) nextMembershipChange() *Call {
	if !e.groupsChanged {
		return nil
	}
	var leave, join, retire []string
	for _, m := range e.allMemberships.items() {
		wanted, isStandby := m.wants > 0, names.IsStandbyGroup(m.name)
		if wanted != m.watched && !isStandby {
			m.watched = wanted
			e.changeWatch(&e.groupWatches, m.name, wanted)
		}
		if wanted || m.stored == outside {
			e.dismissLeavers(m)
		}
		switch {
		case wanted && m.stored != inside:
			join = append(join, m.name)
		case wanted:
		case m.stored == outside:
			e.allMemberships.remove(&m.link)
			delete(e.membershipByName, m.name)
		case isStandby:
			retire = append(retire, m.name)
		default:
			leave = append(leave, m.name)
		}
	}
	for _, call := range []Call{{Op: OpLeave, Groups: leave}, {Op: OpJoin, Groups: join}, {Op: OpLeave, Groups: retire}} {
		if call.Groups = call.Groups[:min(len(call.Groups), maxBatch)]; len(call.Groups) > 0 {
			for _, name := range call.Groups {
				e.membership(name).stored = unsure
			}
			return new(call)
		}
	}
	e.groupsChanged = false
	return nil
}

func (e *Engine) membershipChanged(call *Call, reply *Reply) {
	if reply.Err != nil {
		return
	}
	for _, name := range call.Groups {
		m := e.membership(name)
		m.stored, m.answeredAt = outside, e.nextSerial()
		if call.Op == OpJoin {
			m.stored, m.joinedOnce, e.membersDue = inside, true, true
		}
	}
}

func (e *Engine) groupsToRenew() (groups []string) {
	for m := range e.allMemberships.all {
		if m.wants > 0 {
			groups = append(groups, m.name)
		}
	}
	return groups
}

// reconcileMemberships undoes joins and leaves that landed late.
func (e *Engine) reconcileMemberships(keepAlive *Call, stored []string) {
	isStored := make(map[*membership]bool, len(stored))
	for _, name := range stored {
		isStored[e.membership(name)] = true
	}
	for m := range e.allMemberships.all {
		if m.stored != unsure && m.answeredAt < keepAlive.serial && isStored[m] != (m.stored == inside) {
			m.stored, e.groupsChanged = unsure, true
		}
	}
}

// resetMemberships forgets those of a session that is gone.
func (e *Engine) resetMemberships() {
	for _, m := range e.allMemberships.items() {
		m.stored, m.joinedOnce, m.watched = outside, false, false
		if e.dismissLeavers(m); m.wants == 0 {
			e.allMemberships.remove(&m.link)
			delete(e.membershipByName, m.name)
		}
	}
}
