package engine

import (
	"time"

	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/records/control"
)

// Duty is the part of a [Role] that obeys controls. Each election and group has one, and so
// has a lock under which a tick is to run. The caller sets the exported fields.
type Duty struct {
	// Scheduled says that the work is a series of runs, and returns between two when it is
	// told that its term is [Finishing].
	Scheduled bool
	// FinishTimeout is how long a run is left alone before the drain begins.
	FinishTimeout time.Duration
	// Set names the set of jobs that an election is spread with, if any.
	Set string

	link    link[*Role]
	key     string
	control control.Control
	// toWrite and awaitsRead are the steps of writing the control.
	toWrite, awaitsRead bool
	paused              bool
	terms               int // that have not been revoked
	// joined has the store's groups that the role wants to be in, and leaving counts those that
	// it waits to be out of.
	joined  []string
	leaving int

	finishing chain[*bid]
	patient   bool // a run that is told to finish now may take however long
	hurried   bool
	placement
}

func (e *Engine) addDuty(r *Role) {
	if r.Duty == nil && r.Kind != Lock {
		r.Duty = &Duty{}
	}
	d := r.Duty
	if d == nil {
		return
	}
	e.needControls()
	e.duties.push(&d.link, r)
	d.key = control.Subject{Name: r.Name}.Key()
	d.control = e.view[d.key]
	if d.Set != "" {
		e.addToSet(r)
	}
	if r.Kind == Group {
		e.planWrite(r) // Its count may have been left closing.
	}
}

func (e *Engine) removeDuty(r *Role) {
	if e.duties.remove(&r.Duty.link); e.duties.length == 0 {
		e.timers.stop(&e.placementTimer)
	}
	e.releaseControls()
}

// obey acts on a change of the role's control, or of the host's.
func (e *Engine) obey(r *Role) {
	d, before := r.Duty, r.Duty.control
	d.control = e.view[d.key]
	if r.Kind == Group {
		e.countChanged(r, before.Count)
	}
	if d.Scheduled {
		e.notify(Notice{To: r.Runner, Kind: OrdersChanged})
		e.sayIfPaused(r)
	}
	if r.Kind == Election {
		e.obeyHandover(r)
	}
	if r.Kind != Lock {
		e.updateBids(r, SteppedDown)
	}
	e.planWrite(r)
}

func (e *Engine) sayIfPaused(r *Role) {
	d := r.Duty
	if paused := e.Orders(r).Paused(); paused != d.paused {
		d.paused = paused
		e.publish(Event{Kind: map[bool]EventKind{true: Paused, false: Resumed}[paused], Name: r.Name, Role: r.Kind, Err: d.control.Damage})
	}
}

// Orders is what the node has heard about a role's runs. A pause is acknowledged as soon as
// it shows here, so ask at the last moment before a run starts.
func (e *Engine) Orders(r *Role) control.Orders {
	c := &r.Duty.control
	return control.Orders{Pause: c.Pause, Triggers: c.Triggers, Damage: c.Damage, Now: e.storeNow(), ReadAt: e.storeTime}
}

// change gives the role's control as this node needs it to be.
func (e *Engine) change(r *Role) (c control.Control, needed bool) {
	c = r.Duty.control
	if !e.hasRead || e.lacksControls || c.Damage != nil || r.stage > stopping {
		return c, false
	}
	if hasTerm := r.Duty.terms > 0; hasTerm && c.Pause.Holds(e.storeNow()) && !c.Pause.WasHeardBy(e.session.id) {
		c.Pause, needed = c.Pause.Acknowledged(e.session.id), true
	}
	if t := r.leadingTerm(); t != nil && c.Handover != nil && t.Token > c.Handover.Token {
		c.Handover, needed = nil, true
	}
	if r.Kind == Group && r.stage == running {
		if count := e.nextCount(r); count != nil {
			c.Count, needed = count, true
		}
	}
	return c, needed
}

// leadingTerm is an election's term, unless that is being given up.
func (r *Role) leadingTerm() *Term {
	if r.Kind != Election || r.current[0] == nil {
		return nil
	}
	return r.current[0].term
}

// mayBegin is false while the role is to begin no term, although it may keep those that it has.
func (e *Engine) mayBegin(r *Role) bool {
	switch r.Kind {
	case Election:
		return !e.hostDrained
	case Group:
		return e.countIsOpen(r)
	}
	return true
}

func (e *Engine) dutyAdopted(b *bid) {
	r := b.role
	r.Duty.terms++
	if r.Kind == Election {
		e.electionAdopted(b)
	}
	if c := &r.Duty.control; c.Pause != nil || c.Handover != nil {
		e.planWrite(r)
	}
}

// updateMemberships joins and leaves the store's groups for a role. An election's tell others who stands by.
func (e *Engine) updateMemberships(r *Role) {
	var wanted []string
	switch {
	case r.stage != running:
	case r.Kind == Group && r.group.member:
		wanted = r.group.names
	case r.Kind == Group:
		wanted = r.group.names[1:2] // which keeps its count the active one
	case r.Duty.set != nil && !e.hostDrained:
		wanted = []string{names.StandbyGroup(r.Name), r.Duty.set.group}
	default:
		wanted = []string{names.StandbyGroup(r.Name)}
	}
	e.setMemberships(r, wanted)
}
