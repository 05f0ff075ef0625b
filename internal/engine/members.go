package engine

import "slices"

// membership is the session's standing in one of the store's groups. It exists
// while it is wanted, or until the store has confirmed that it is over.
type membership struct {
	name       string
	wanted     bool
	stored     storedMembership
	joinedOnce bool
	answeredAt uint64
}

type storedMembership uint8

const (
	outside storedMembership = iota
	inside
	unsure // a join or leave is in flight, or has failed
)

func (e *Engine) findMembership(name string) *membership {
	if i := slices.IndexFunc(e.memberships, func(m *membership) bool { return m.name == name }); i >= 0 {
		return e.memberships[i]
	}
	return nil
}

func (e *Engine) membership(name string) *membership {
	m := e.findMembership(name)
	if m == nil {
		m = &membership{name: name}
		e.memberships = append(e.memberships, m)
	}
	return m
}

func (e *Engine) wantsMembership(name string) bool {
	return slices.ContainsFunc(e.groupRoles, func(r *Role) bool {
		return r.group.member && slices.Contains(r.group.names, name)
	})
}

// hasLeft says whether the store is rid of a stopped role's memberships.
func (e *Engine) hasLeft(r *Role) bool {
	return !slices.ContainsFunc(r.group.names, func(name string) bool {
		m := e.findMembership(name)
		return m != nil && m.stored != outside && !e.wantsMembership(name)
	})
}

// nextMembershipChange makes the store's groups match what the roles want.
func (e *Engine) nextMembershipChange() *Call {
	if !e.groupsChanged {
		return nil
	}
	for _, r := range e.groupRoles {
		for _, name := range r.group.names {
			e.membership(name)
		}
		e.reviewRole(r)
	}
	var join, leave []string
	for _, m := range e.memberships {
		if wanted := e.wantsMembership(m.name); wanted != m.wanted {
			m.wanted = wanted
			e.changeWatch(&e.groupWatches, m.name, wanted)
		}
		if m.wanted && m.stored != inside {
			join = append(join, m.name)
		} else if !m.wanted && m.stored != outside {
			leave = append(leave, m.name)
		}
	}
	e.memberships = slices.DeleteFunc(e.memberships, func(m *membership) bool { return !m.wanted && m.stored == outside })
	call := &Call{Op: OpLeave, Groups: leave}
	if len(leave) == 0 {
		call = &Call{Op: OpJoin, Groups: join}
	}
	if len(call.Groups) == 0 {
		e.groupsChanged = false
		return nil
	}
	for _, name := range call.Groups {
		e.membership(name).stored = unsure
	}
	return call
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

func (e *Engine) groupsToRenew() []string {
	var names []string
	for _, m := range e.memberships {
		if m.wanted {
			names = append(names, m.name)
		}
	}
	return names
}

// reconcileMemberships undoes joins and leaves that landed late.
func (e *Engine) reconcileMemberships(keepAlive *Call, stored []string) {
	for _, name := range stored {
		e.membership(name)
	}
	for _, m := range e.memberships {
		if m.stored == unsure || m.answeredAt > keepAlive.serial {
			continue
		}
		if slices.Contains(stored, m.name) != (m.stored == inside) {
			m.stored, e.groupsChanged = unsure, true
		}
	}
}
