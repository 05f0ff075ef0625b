package engine

import (
	"errors"
	"time"

	"github.com/simba-go/simba/internal/names"
)

// The errors of [Engine.Start].
var (
	ErrAlreadyStarted = errors.New("already started")
	ErrClosed         = errors.New("client is closed")
)

// Kind is what a role contends for.
type Kind uint8

// The kinds of role. A lock has one term at most; the others contend again after each.
const (
	Election Kind = iota + 1
	Lock
	Group
)

// Style is how a role uses its terms.
type Style uint8

const (
	// Work is drained under a valid term, and keeps the name until it returns.
	Work Style = iota
	// Callbacks are told of the end after it, and keep the name until they return.
	Callbacks
	// Handle is drained like Work, but keeps nothing past the deadline of a lost term.
	Handle
)

// Role is one run of an election, lock or group. The caller sets the exported
// fields, and does not change them after [Engine.Start].
type Role struct {
	Runner Runner
	Name   string
	// DrainTimeout limits the wait for work after a term is given up or lost.
	// Zero means no limit.
	DrainTimeout time.Duration
	// WaitEnds is when a lock's caller will give up, or zero.
	WaitEnds Time
	// Duty may be nil. An election or a group then gets a plain one.
	Duty *Duty
	// Partitions is a group's count.
	Partitions int
	// Shared makes a lock one that up to Limit holders share, or any number for 0.
	Limit  int
	Shared bool
	// Even asks for the even spread of the partitions.
	Even  bool
	Kind  Kind
	Style Style
	// Try limits a lock to one attempt.
	Try bool

	stage    stage
	timedOut bool
	link     link[*Role]
	current  []*bid // by partition: the bid that waits or holds, if any
	single   [1]*bid
	group    *group

	ending    int32 // bids that are no longer current and whose work has not returned yet
	releasing int32 // leases that the store has yet to free
	rest      *rest // nil until the role first steps down
}

// rest is a role's cooldown.
type rest struct {
	on      bool
	aside   bool // see stepAside
	length  time.Duration
	penalty time.Duration // the rest that followed the last failure
	over    timer
}

func (r *Role) resting() bool { return r.rest != nil && r.rest.on }

type stage uint8

const (
	running stage = iota
	stopping
	drained
	finished
)

// maxPenalty is the longest rest after failed work. After a term that lasts longer,
// the next failure counts as the first.
const maxPenalty = time.Minute

type roleKey struct {
	kind Kind
	name string
}

// roles is the engine's state about roles.
type roles struct {
	allRoles  chain[*Role]
	duties    chain[*Role]      // those that have one
	named     map[roleKey]*Role // the running elections and groups
	undrained int
	locksHeld int
	shutdown  *Notice // to send once all is drained
}

// Start makes a role contend.
func (e *Engine) Start(r *Role) error {
	if e.shutdown != nil {
		return ErrClosed
	}
	if r.Kind != Lock {
		key := roleKey{r.Kind, r.Name}
		if e.named[key] != nil {
			return ErrAlreadyStarted
		}
		e.named[key] = r
	}
	e.allRoles.push(&r.link, r)
	e.undrained++
	r.current = r.single[:]
	e.addDuty(r)
	if r.Kind == Group {
		e.addGroup(r)
	}
	e.updateBids(r, Stopped)
	return nil
}

// Running finds the election or group of that name, unless it has been stopped.
func (e *Engine) Running(kind Kind, name string) *Role {
	return e.named[roleKey{kind, name}]
}

// Stop drains a role and ends it. A second call does nothing.
func (e *Engine) Stop(r *Role) {
	if r.Duty != nil {
		r.Duty.patient = false
	}
	if r.stage == running {
		e.stop(r)
	} else {
		e.shortenFinish(r)
	}
}

func (e *Engine) stop(r *Role) {
	r.stage = stopping
	delete(e.named, roleKey{r.Kind, r.Name})
	if r.resting() {
		e.timers.stop(&r.rest.over)
	}
	if r.Duty != nil && r.Duty.set != nil {
		e.removeFromSet(r)
	}
	e.shortenFinish(r)
	e.updateBids(r, Stopped)
}

// StepDown drains a role, which contends again a cooldown after the drain.
func (e *Engine) StepDown(r *Role, cooldown time.Duration) {
	if r.stage != running {
		return
	}
	rest := r.ownRest()
	if rest.over.isSet() {
		rest.length = rest.over.at - e.now
		e.timers.stop(&rest.over)
	}
	rest.on, rest.aside, rest.length = true, false, max(rest.length, cooldown)
	e.shortenFinish(r)
	e.updateBids(r, SteppedDown)
}

// WorkFailed makes a broken leader step down, for longer each time.
func (e *Engine) WorkFailed(t *Term) {
	b, r := t.bid, t.bid.role
	if !b.isCurrent() {
		return
	}
	rest := r.ownRest()
	if e.now-b.adoptedAt > maxPenalty {
		rest.penalty = 0
	}
	// Two polls, so that another node is sure to see the name free.
	first := 2 * e.cfg.poll()
	rest.penalty = doubled(rest.penalty, first, max(first, maxPenalty))
	e.StepDown(r, rest.penalty)
}

func (e *Engine) endRest(r *Role) {
	e.timers.stop(&r.rest.over)
	r.rest.on, r.rest.length = false, 0
	e.updateBids(r, SteppedDown)
}

func (r *Role) ownRest() *rest {
	if r.rest == nil {
		r.rest = &rest{}
	}
	return r.rest
}

// Shutdown stops every role, then tells runner that all is Drained and closes
// the session. A second call does nothing.
func (e *Engine) Shutdown(runner Runner) {
	if e.shutdown != nil {
		return
	}
	e.shutdown = &Notice{To: runner, Kind: Drained}
	e.undrained++
	for _, r := range e.allRoles.items() {
		e.Stop(r)
	}
	e.countDrained()
}

func (e *Engine) countDrained() {
	e.undrained--
	if e.undrained == 0 && e.shutdown != nil {
		e.notify(*e.shutdown)
		e.closeForGood()
	}
}

// termName is the user's name for a partition's lease, or for the role's only one.
func (r *Role) termName(partition int) string {
	if r.Kind == Group {
		return names.Partition(r.Name, partition)
	}
	return r.Name
}

func (r *Role) leaseName(partition int) string { return names.Stored(r.termName(partition)) }

func (r *Role) active() bool { return r.stage == running && !r.resting() }

// updateBids makes a role's bids match what it wants now.
func (e *Engine) updateBids(r *Role, reason Reason) {
	if r.Kind == Group {
		e.reviewMembership(r)
	}
	if r.Kind != Lock {
		e.updateMemberships(r)
	}
	r.ending++ // so that the role does not look drained half way through
	for partition := range r.current {
		e.updateBid(r, partition, reason)
	}
	r.ending--
	e.reviewRole(r)
}

func (e *Engine) updateBid(r *Role, partition int, reason Reason) {
	b := r.current[partition]
	wanted := r.active() && (r.Kind != Group || r.group.assigned(partition)) && (b != nil && b.term != nil || e.mayBegin(r))
	switch {
	case wanted && b == nil:
		e.addBid(r, partition)
	case !wanted && b != nil:
		e.withdraw(b, reason)
	}
}

// reviewRole takes the steps that wait for a role's drain or release.
func (e *Engine) reviewRole(r *Role) {
	if r.ending > 0 {
		return
	}
	if r.stage == running && r.resting() && !r.rest.over.isSet() {
		e.after(&r.rest.over, r.rest.length, func() { e.endRest(r) })
	}
	if r.stage == stopping {
		r.stage = drained
		e.notify(Notice{To: r.Runner, Kind: Drained, TimedOut: r.timedOut})
		e.countDrained()
	}
	if r.stage == drained && r.releasing == 0 && (r.Duty == nil || r.Duty.leaving == 0) {
		r.stage = finished
		e.allRoles.remove(&r.link)
		if r.Kind == Group {
			e.removeGroup(r)
		}
		if r.Duty != nil {
			e.removeDuty(r)
		}
		e.notify(Notice{To: r.Runner, Kind: Finished})
	}
}
