package engine

import (
	"fmt"
	"slices"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/records/control"
)

// A group works with one count of partitions at a time, which its control names. A node with
// another count stays out, and takes over in three steps once no member of the active count lives:
//
//  1. It marks the count as closing. No term begins under a closing count, since each reads the
//     control after its grant. A member of that count that turns up takes the mark away.
//  2. It reads that no partition is held. Any term that began before the mark would show.
//  3. It makes its own count the active one, unless the control has changed since the mark.

// resize is how far a node that stays out has got.
type resize struct {
	// othersGone says that the latest read showed no member of another count.
	othersGone bool
	// freeUnder is the version of the control under which no partition was held.
	freeUnder  int64
	holdersDue bool
	said       bool
}

// ignoresCount is for a group whose control is not to be had. It works as older nodes do.
func (e *Engine) ignoresCount(r *Role) bool {
	c := &r.Duty.control
	return e.lacksControls && c.Count == nil || c.Damage != nil
}

// countIsActive lets a member stay one if the store has lost the control, which it then writes again.
func (e *Engine) countIsActive(r *Role) bool {
	count := r.Duty.control.Count
	return e.hasRead && (e.ignoresCount(r) || count == nil && r.group.member || count != nil && count.Partitions == r.Partitions)
}

func (e *Engine) countIsOpen(r *Role) bool {
	count := r.Duty.control.Count
	return e.ignoresCount(r) || count != nil && count.Partitions == r.Partitions && !count.Closing
}

func (e *Engine) awaitsCount(r *Role) bool {
	return e.hasRead && r.stage == running && !e.hostDrained && !e.countIsActive(r)
}

func (e *Engine) countChanged(r *Role, before *control.Count) {
	now := r.Duty.control.Count
	if before == nil || now == nil || before.Partitions != now.Partitions {
		r.group.resize = resize{}
	}
	e.membersDue = true
}

// rivalGroups are the store's groups that show whether members of another count live.
func (r *Role) rivalGroups() []string {
	if count := r.Duty.control.Count; count != nil {
		return []string{names.CountGroup(r.Name, count.Partitions)}
	}
	return r.group.names[:2]
}

func (e *Engine) rivalsRead(r *Role, read *backend.MembersResult) {
	progress, count := &r.group.resize, r.Duty.control.Count
	rivals := read.Members[r.rivalGroups()[0]]
	if count == nil {
		// Nodes of the first release write no control. Those of the JVM declare no count either.
		agreeing := sortedSessions(read.Members[r.group.names[1]])
		rivals = slices.DeleteFunc(slices.Clone(rivals), func(m backend.Member) bool {
			return slices.Contains(agreeing, m.Session) || isJVM(m.Session, read)
		})
	}
	e.readMembersAtExpiry(rivals)
	progress.othersGone = len(rivals) == 0
	progress.holdersDue = progress.othersGone && count != nil && count.Closing
	if progress.othersGone {
		e.planWrite(r)
	} else if !progress.said {
		progress.said = true
		active := "another count of"
		if count != nil {
			active = fmt.Sprint(count.Partitions)
		}
		e.publish(Event{Kind: GroupMismatch, Name: r.Name, Role: Group, Err: fmt.Errorf(
			"the group works with %s partitions, so this node, which has %d, stays out until those members have gone", active, r.Partitions)})
	}
}

// nextCount is what the role needs the count to become, or nil.
func (e *Engine) nextCount(r *Role) *control.Count {
	progress, c, own := &r.group.resize, &r.Duty.control, &control.Count{Partitions: r.Partitions}
	switch {
	case c.Count == nil && (r.group.member || progress.othersGone):
		return own
	case c.Count == nil:
	case c.Count.Partitions == r.Partitions && c.Count.Closing:
		return own
	case c.Count.Partitions == r.Partitions || !progress.othersGone:
	case !c.Count.Closing:
		return &control.Count{Partitions: c.Count.Partitions, Closing: true}
	case progress.freeUnder == c.Version:
		return own
	}
	return nil
}

// nextPartitionsRead asks whether any partition of a closing count is held.
func (e *Engine) nextPartitionsRead() *Call {
	for _, r := range e.groupRoles {
		c := &r.Duty.control
		if !r.group.resize.holdersDue || c.Count == nil || !c.Count.Closing {
			continue
		}
		r.group.resize.holdersDue = false
		call := &Call{Op: OpPartitions, roles: []*Role{r}, version: c.Version}
		for partition := range min(c.Count.Partitions, names.MaxPartitions) {
			call.Names = append(call.Names, r.leaseName(partition))
		}
		return call
	}
	return nil
}

func (e *Engine) partitionsRead(call *Call, reply *Reply) {
	// After a loss, a term may be going on that the store does not show.
	if r := call.roles[0]; reply.Err == nil && len(reply.Holders.Holders)+len(reply.Holders.Damaged) == 0 && e.mayAcquire() {
		r.group.resize.freeUnder = call.version
		e.planWrite(r)
	}
}
