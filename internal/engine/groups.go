package engine

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/assign"
)

// PartitionName is the lease of a group's partition.
func PartitionName(group string, partition int) string {
	return group + "." + strconv.Itoa(partition)
}

// group is a group role's view of its members. It decides only who contends:
// each partition's lease gives the exclusion.
type group struct {
	// names are the groups to join: the role's own, the one of those who agree
	// on the count, and perhaps the one of those who ask for the even spread.
	names []string
	// member says whether the node wants to be in the group now.
	member bool

	members []string // sorted
	even    bool
	mine    []bool
	// doubts counts the reads in a row in which a member was missing from one of
	// the other names.
	doubts map[string]int
}

// groups is the engine's state about groups.
type groups struct {
	groupRoles    []*Role
	overdueWorks  map[string]int // by group
	memberships   []*membership
	groupsChanged bool
	membersDue    bool
	membersTimer  timer
}

func (g *group) assigned(partition int) bool { return g.mine != nil && g.mine[partition] }

func (e *Engine) addGroup(r *Role) {
	count := strconv.Itoa(r.Partitions)
	r.group = &group{names: []string{r.Name, r.Name + "@" + count}}
	if r.Even {
		r.group.names = append(r.group.names, r.Name+"+"+count)
	}
	r.current = make([]*claim, r.Partitions)
	e.groupRoles = append(e.groupRoles, r)
}

func (e *Engine) removeGroup(r *Role) {
	e.groupRoles = slices.DeleteFunc(slices.Clone(e.groupRoles), func(each *Role) bool { return each == r })
}

// reviewMembership decides whether the node is in the group. With work that
// outlasts its drain it stays out, or that partition would have no owner.
func (e *Engine) reviewMembership(r *Role) {
	g := r.group
	member := r.active() && e.overdueWorks[r.Name] == 0
	if member != g.member {
		*g = group{names: g.names, member: member}
		e.groupsChanged, e.membersDue = true, true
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
		e.restand(running, SteppedDown)
	}
}

func (e *Engine) resetGroups() {
	e.timers.stop(&e.membersTimer)
	e.memberships = nil
	for _, r := range e.groupRoles {
		*r.group = group{names: r.group.names, member: r.group.member}
		e.restand(r, SteppedDown)
	}
}

func (e *Engine) nextMembersRead() *Call {
	if !e.membersDue {
		return nil
	}
	e.membersDue = false
	var names []string
	for _, m := range e.memberships {
		if m.wanted && m.joinedOnce {
			names = append(names, m.name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	e.timers.stop(&e.membersTimer)
	e.readMembersWithin(e.cfg.poll())
	return &Call{Op: OpMembers, Groups: names}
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
	for _, r := range e.groupRoles {
		unread := func(name string) bool { return !slices.Contains(call.Groups, name) }
		if r.group.member && !slices.ContainsFunc(r.group.names, unread) {
			e.reassign(r, reply.Members.Members)
		}
	}
}

func (e *Engine) reassign(r *Role, lists map[string][]backend.Member) {
	g := r.group
	for _, m := range lists[r.Name] {
		if m.Remaining > 0 {
			e.readMembersWithin(m.Remaining + time.Millisecond)
		}
	}
	members := sortedSessions(lists[r.Name])
	even, settled := e.checkAgreement(r, members, lists)
	if !settled {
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
	e.restand(r, SteppedDown)
}

// checkAgreement finds whether every member asks for the even spread, and
// reports members with another count. The lists are not read in one step, so a
// member that is joining or leaving may be in only some: a difference is
// settled when it shows twice.
func (e *Engine) checkAgreement(r *Role, members []string, lists map[string][]backend.Member) (even, settled bool) {
	g := r.group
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
		if doubts[id] == 2 && !sameCount {
			e.publish(Event{Kind: GroupMismatch, Name: r.Name, Role: Group,
				Err: fmt.Errorf("member %q does not declare %d partitions: it is a JVM node, or has another count", id, r.Partitions)})
		}
	}
	g.doubts = doubts
	return even, settled
}

func sortedSessions(members []backend.Member) []string {
	ids := make([]string, len(members))
	for i, m := range members {
		ids[i] = m.Session
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
