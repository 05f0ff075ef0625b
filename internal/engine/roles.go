package engine

import (
	"errors"
	"time"
)

// The errors of [Engine.Start].
var (
	ErrAlreadyStarted = errors.New("already started")
	ErrClosed         = errors.New("client is closed")
)

// Kind is what a role contends for.
type Kind uint8

// The kinds of role. A lock has one term at most; the others stand again.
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
	// Handle is drained like Work, but keeps nothing once its term has ended.
	Handle
)

// Role is one run of an election, lock or group. The caller sets the exported
// fields, and does not change them after [Engine.Start].
type Role struct {
	Party Party
	Name  string
	// DrainTimeout limits the wait for work after a term is given up or lost.
	// Zero means no limit.
	DrainTimeout time.Duration
	// Partitions and Even describe a group.
	Partitions int
	Even       bool
	Kind       Kind
	Style      Style
	// Try limits a lock to one attempt.
	Try bool

	stage    stage
	timedOut bool
	link     link[*Role]
	current  []*claim // by partition: the claim that waits or holds, if any
	single   [1]*claim
	group    *group

	ending    int32 // claims that are no longer current and have not let go yet
	releasing int32 // leases that the store has yet to free
	rest      *rest // nil until the role first steps down
}

// rest is a role's cooldown.
type rest struct {
	on      bool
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

// maxPenalty is the longest rest after failed work. A term that outlasts it
// wipes the slate.
const maxPenalty = time.Minute

type roleKey struct {
	kind Kind
	name string
}

// roles is the engine's state about roles.
type roles struct {
	allRoles  chain[*Role]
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
	if r.Kind == Group {
		e.addGroup(r)
	}
	e.restand(r, Stopped)
	return nil
}

// Running finds the election or group of that name, unless it has been stopped.
func (e *Engine) Running(kind Kind, name string) *Role {
	return e.named[roleKey{kind, name}]
}

// Stop drains a role and ends it. A second call does nothing.
func (e *Engine) Stop(r *Role) {
	if r.stage != running {
		return
	}
	r.stage = stopping
	delete(e.named, roleKey{r.Kind, r.Name})
	if r.resting() {
		e.timers.stop(&r.rest.over)
	}
	e.restand(r, Stopped)
}

// StepDown drains a role, which stands again a cooldown after the drain.
func (e *Engine) StepDown(r *Role, cooldown time.Duration) {
	if r.stage != running {
		return
	}
	rest := r.ownRest()
	if rest.over.isSet() {
		rest.length = rest.over.at - e.now
		e.timers.stop(&rest.over)
	}
	rest.on, rest.length = true, max(rest.length, cooldown)
	e.restand(r, SteppedDown)
}

// WorkFailed makes a broken leader step down, for longer each time.
func (e *Engine) WorkFailed(t *Term) {
	c, r := t.claim, t.claim.role
	if !c.isCurrent() {
		return
	}
	rest := r.ownRest()
	if e.now-c.adoptedAt > maxPenalty {
		rest.penalty = 0
	}
	// Two polls, so that another node is sure to see the name free.
	first := 2 * e.cfg.poll()
	rest.penalty = doubled(rest.penalty, first, max(first, maxPenalty))
	e.StepDown(r, rest.penalty)
}

func (r *Role) ownRest() *rest {
	if r.rest == nil {
		r.rest = &rest{}
	}
	return r.rest
}

// Shutdown stops every role, then tells party that all is Drained and closes
// the session. A second call does nothing.
func (e *Engine) Shutdown(party Party) {
	if e.shutdown != nil {
		return
	}
	e.shutdown = &Notice{To: party, Kind: Drained}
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

func (r *Role) leaseName(partition int) string {
	if r.Kind == Group {
		return PartitionName(r.Name, partition)
	}
	return r.Name
}

func (r *Role) active() bool { return r.stage == running && !r.resting() }

// restand makes a role's claims match what it wants now.
func (e *Engine) restand(r *Role, reason Reason) {
	if r.Kind == Group {
		e.reviewMembership(r)
	}
	r.ending++ // so that the role does not look drained half way through
	for partition := range r.current {
		e.restandFor(r, partition, reason)
	}
	r.ending--
	e.reviewRole(r)
}

func (e *Engine) restandFor(r *Role, partition int, reason Reason) {
	wanted := r.active() && (r.Kind != Group || r.group.assigned(partition))
	switch c := r.current[partition]; {
	case wanted && c == nil:
		e.addClaim(r, partition)
	case !wanted && c != nil:
		e.withdraw(c, reason)
	}
}

// reviewRole takes the steps that wait for a role's drain or release.
func (e *Engine) reviewRole(r *Role) {
	if r.ending > 0 {
		return
	}
	if r.stage == running && r.resting() && !r.rest.over.isSet() {
		e.after(&r.rest.over, r.rest.length, func() {
			r.rest.on, r.rest.length = false, 0
			e.restand(r, SteppedDown)
		})
	}
	if r.stage == stopping {
		r.stage = drained
		e.notify(Notice{To: r.Party, Kind: Drained, TimedOut: r.timedOut})
		e.countDrained()
	}
	if r.stage == drained && r.releasing == 0 && (r.Kind != Group || e.hasLeft(r)) {
		r.stage = finished
		e.allRoles.remove(&r.link)
		if r.Kind == Group {
			e.removeGroup(r)
		}
		e.notify(Notice{To: r.Party, Kind: Finished})
	}
}
