package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine/assign"
	"github.com/simba-go/simba/internal/names"
)

// group is a group role's view of its members. It decides only who contends:
// each partition's lease gives the exclusion.
type group struct {
	// names are the groups to join: the role's own, the one of those who agree
	// on the count, and perhaps the one of those who ask for the even spread.
	names []string
	// member says whether the node wants to be in the group now.
	member bool
	resize resize
	// relieved says that the host is drained, and another member can take its partitions.
	relieved, saidKept bool

	members []string // sorted
	even    bool
	mine    []bool
	// doubts counts the reads in a row in which a member was missing from one of
	// the other names.
	doubts map[string]int
	// unsettled says that some doubt has shown only once.
	unsettled bool
}

// groups is the engine's state about groups.
type groups struct {
	groupRoles   []*Role
	overdueWorks map[string]int // by group
	membersDue   bool
	membersTimer timer
}

func (g *group) assigned(partition int) bool { return g.mine != nil && g.mine[partition] }

func (e *Engine) addGroup(r *Role) {
	r.group = &group{names: []string{names.StoredGroup(r.Name), names.CountGroup(r.Name, r.Partitions)}}
	if r.Even {
		r.group.names = append(r.group.names, names.EvenGroup(r.Name, r.Partitions))
	}
	r.current = make([]*bid, r.Partitions)
	e.groupRoles, e.membersDue = append(e.groupRoles, r), true
}

func (e *Engine) removeGroup(r *Role) {
	e.groupRoles = slices.DeleteFunc(slices.Clone(e.groupRoles), func(each *Role) bool { return each == r })
}

// reviewMembership decides whether the node is in the group. With work that
// outlasts its drain it stays out, or that partition would have no owner.
func (e *Engine) reviewMembership(r *Role) {
	g := r.group
	member := r.active() && e.overdueWorks[r.Name] == 0 && e.countIsActive(r) && (!e.hostDrained || g.member && !g.relieved)
	if member != g.member {
		*g = group{names: g.names, member: member}
		e.membersDue = true
	}
}

func (e *Engine) countOverdue(r *Role, change int) {
	if r.Kind != Group {
		return
	}
	if e.overdueWorks[r.Name] += change; e.overdueWorks[r.Name] == 0 {
		delete(e.overdueWorks, r.Name)
	}
	if running := e.Running(Group, r.Name); running != nil && running.group.member != (e.overdueWorks[r.Name] == 0) {
		e.updateBids(running, SteppedDown)
	}
}

func (e *Engine) resetGroups() {
	e.timers.stop(&e.membersTimer)
	for _, r := range e.groupRoles {
		*r.group = group{names: r.group.names, member: r.group.member}
		e.updateBids(r, SteppedDown)
	}
}

func (e *Engine) nextMembersRead() *Call {
	if !e.membersDue {
		return nil
	}
	e.membersDue = false
	call := &Call{Op: OpMembers}
	for _, r := range e.groupRoles {
		switch g := r.group; {
		case g.member && !slices.ContainsFunc(g.names, func(name string) bool { return !e.hasJoined(name) }):
			call.Groups, call.Sessions = append(call.Groups, g.names...), call.Sessions || g.unsettled || e.hostDrained
		case e.awaitsCount(r):
			call.Groups, call.Sessions = append(call.Groups, r.rivalGroups()...), call.Sessions || r.Duty.control.Count == nil
		}
	}
	for _, s := range e.sets {
		if e.hasJoined(s.group) {
			call.Groups = append(call.Groups, s.group)
		}
	}
	if len(call.Groups) == 0 {
		return nil
	}
	slices.Sort(call.Groups)
	call.Groups = slices.Compact(call.Groups)
	e.timers.stop(&e.membersTimer)
	e.readMembersWithin(e.cfg.poll())
	return call
}

func (e *Engine) readMembersAtExpiry(members []backend.Member) {
	for _, m := range members {
		if m.Remaining > 0 {
			e.readMembersWithin(m.Remaining + time.Millisecond)
		}
	}
}

func (e *Engine) readMembersWithin(delay time.Duration) {
	if !e.membersTimer.isSet() || e.membersTimer.at > e.now+delay {
		e.after(&e.membersTimer, delay, func() { e.membersDue = true })
	}
}

func (e *Engine) membersRead(call *Call, reply *Reply) {
	if reply.Err != nil {
		e.membersDue = true
		return
	}
	read := &reply.Members
	wereRead := func(groups ...string) bool {
		return !slices.ContainsFunc(groups, func(name string) bool { _, found := slices.BinarySearch(call.Groups, name); return !found })
	}
	for _, r := range e.groupRoles {
		switch g := r.group; {
		case g.member && wereRead(g.names...) && e.hostDrained && call.Sessions:
			e.leaveDrainedGroup(r, read)
		case g.member && wereRead(g.names...):
			e.reassign(r, read)
		case e.awaitsCount(r) && wereRead(r.rivalGroups()...):
			e.rivalsRead(r, read)
		}
	}
	for _, s := range e.sets {
		if wereRead(s.group) {
			e.readMembersAtExpiry(read.Members[s.group])
			e.setMembersRead(s, read.Members[s.group])
		}
	}
}

// leaveDrainedGroup keeps a drained node a member only while nobody else can take its partitions.
func (e *Engine) leaveDrainedGroup(r *Role, read *backend.MembersResult) {
	g := r.group
	if g.relieved = e.someoneCanTakeOver(read.Members[g.names[0]], read); g.relieved {
		e.updateBids(r, SteppedDown)
		return
	}
	if !g.saidKept {
		g.saidKept = true
		e.publish(Event{Kind: KeptWhileDrained, Name: r.Name, Role: Group})
	}
	e.reassign(r, read)
}

func (e *Engine) reassign(r *Role, read *backend.MembersResult) {
	g, lists := r.group, read.Members
	e.readMembersAtExpiry(lists[g.names[0]])
	members := sortedSessions(lists[g.names[0]])
	even, settled := e.checkAgreement(r, members, read)
	if g.unsettled = !settled; g.unsettled {
		e.readMembersWithin(e.cfg.poll() / 4)
		return
	}
	if even == g.even && slices.Equal(members, g.members) {
		return
	}
	g.members, g.even, g.mine = members, even, make([]bool, r.Partitions)
	if self, found := slices.BinarySearch(members, e.session.id); found {
		spread := assign.Plain
		if even {
			spread = assign.Even
		}
		for partition, owner := range spread(r.Partitions, members) {
			g.mine[partition] = owner == self
		}
	}
	e.updateBids(r, SteppedDown)
}

// checkAgreement finds whether every member asks for the even spread, and
// reports members with another count. The lists are not read in one step, so a
// member that is joining or leaving may be in only some: a difference is
// settled when it shows twice.
func (e *Engine) checkAgreement(r *Role, members []string, read *backend.MembersResult) (even, settled bool) {
	g, lists := r.group, read.Members
	counted, spread := sortedSessions(lists[g.names[1]]), members
	if r.Even {
		spread = sortedSessions(lists[g.names[2]])
	}
	even, settled = r.Even, true
	doubts := map[string]int{}
	for _, id := range members {
		_, sameCount := slices.BinarySearch(counted, id)
		_, sameSpread := slices.BinarySearch(spread, id)
		if sameCount && sameSpread {
			continue
		}
		doubts[id] = g.doubts[id] + 1
		even, settled = false, settled && doubts[id] > 1
		if doubts[id] == 2 && !sameCount && !isJVM(id, read) {
			e.publish(Event{Kind: GroupMismatch, Name: r.Name, Role: Group,
				Err: fmt.Errorf("member %q has another count than %d partitions", id, r.Partitions)})
		}
	}
	g.doubts = doubts
	return even, settled
}

// isJVM knows a JVM node, which cannot declare a count, by its lack of metadata.
func isJVM(session string, read *backend.MembersResult) bool {
	return read.Sessions != nil && len(read.Sessions[session].Metadata) == 0
}

func sortedSessions(members []backend.Member) []string {
	ids := make([]string, len(members))
	for i, m := range members {
		ids[i] = m.Session
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
