package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/records/control"
)

const (
	// restPerControl spaces out the reads of many controls that keep changing.
	restPerControl = 50 * time.Microsecond
	sweepInterval  = time.Hour
)

// controls is the engine's view of the store's controls. It is kept up while any role has a
// [Duty], by one read in each renew interval, after each hint, and after each grant to such a
// role. So a term never begins under a view that is older than its grant.
type controls struct {
	view     control.View
	revision string
	// viewChanged is when the revision last did.
	viewChanged uint64
	// hasRead is false until the store has answered. lacksControls says that it has no place for them.
	hasRead, lacksControls bool
	hostDrained            bool
	storeTime              time.Time
	storeTimeAt            Time

	controlsDue     bool
	controlsTimer   timer
	watchesControls bool
	// toWrite has the roles that may have something to write, and written those that wait to
	// read what came of it.
	toWrite, written []*Role
	// spent has the keys of controls to remove.
	spent   []string
	sweepAt Time
	// checked is the latest call after whose grants the controls were read.
	checked *Call
}

func (e *Engine) storeNow() time.Time { return e.storeTime.Add(e.now - e.storeTimeAt) }

func (e *Engine) needsControls() bool { return e.duties.length+e.observedGroups > 0 }

// needControls comes before something that needs them is added, and releaseControls after it is removed.
func (e *Engine) needControls() {
	if !e.needsControls() {
		e.controlsDue, e.hasRead = true, false // Nobody has kept the view up.
	}
}

func (e *Engine) releaseControls() {
	if !e.needsControls() {
		e.timers.stop(&e.controlsTimer)
	}
}

// ControlsChanged says that this client has written a control other than through the engine.
func (e *Engine) ControlsChanged() { e.controlsDue = true }

func (e *Engine) resetControls() {
	e.timers.stop(&e.controlsTimer)
	e.controlsDue, e.watchesControls, e.written = true, false, nil
	for _, r := range e.duties.items() {
		r.Duty.awaitsRead = false
		e.planWrite(r)
	}
}

func (e *Engine) nextControlsRead() *Call {
	if !e.controlsDue {
		return nil
	}
	e.controlsDue = false
	if e.session.abilities.ControlStore == nil {
		e.heardOfNoControls()
		return nil
	}
	e.after(&e.controlsTimer, e.cfg.Renew, func() { e.controlsDue = true })
	call := &Call{Op: OpReadControls, Unless: e.revision, roles: e.written}
	e.written = nil
	return call
}

func (e *Engine) controlsRead(call *Call, reply *Reply) {
	before := e.viewChanged
	if !e.heardOfControls(call, reply) {
		e.controlsDue, e.written = true, append(e.written, call.roles...)
		return
	}
	if e.viewChanged != before && len(e.view) > 100 {
		e.after(&e.lanes[controlsLane].timer, time.Duration(len(e.view))*restPerControl, func() {})
	}
	for _, r := range call.roles {
		r.Duty.awaitsRead = false
		e.planWrite(r)
	}
}

// checkAfterGrants makes a call that may grant a term to r read the controls too.
func (e *Engine) checkAfterGrants(call *Call, r *Role) {
	if r.Duty != nil && e.session.abilities.ControlStore != nil {
		call.ThenControls, call.Unless = true, e.revision
	}
}

// grantsChecked takes the controls that came with a call's grants, before those are adopted.
func (e *Engine) grantsChecked(call *Call, reply *Reply) {
	if reply.ReadControls && e.heardOfControls(call, reply) {
		e.checked = call
	} else if reply.ControlsErr != nil {
		e.publish(Event{Kind: ControlFailed, Err: reply.ControlsErr})
	}
}

// isChecked says that the view is no older than a call's grants.
func (e *Engine) isChecked(call *Call) bool {
	return e.checked == call || e.session.abilities.ControlStore == nil
}

// heardOfControls reports false unless the view is now at least as new as the reply.
func (e *Engine) heardOfControls(call *Call, reply *Reply) bool {
	switch read := &reply.Controls; {
	case reply.NoControls:
		e.heardOfNoControls()
		return true
	case reply.Err != nil || reply.ControlsErr != nil:
		return false
	case read.Revision != e.revision && e.viewChanged > call.serial:
		// Two reads overlapped, and either may be the later.
		e.controlsDue = true
		return false
	default:
		e.storeTime, e.storeTimeAt = read.StoreTime, e.now
		if read.Revision != e.revision {
			e.view, e.revision, e.viewChanged = e.view.Update(read.Controls), read.Revision, e.nextSerial()
		} else if e.hasRead && !e.lacksControls {
			return true
		}
	}
	e.obeyView(false)
	return true
}

// heardOfNoControls keeps what was heard before, since a table may be missing for a moment only.
func (e *Engine) heardOfNoControls() {
	if !e.lacksControls || !e.hasRead {
		e.obeyView(true)
	}
}

func (e *Engine) obeyView(lacksControls bool) {
	drained := e.view.IsDrained(e.cfg.Host)
	concernsAll := !e.hasRead || lacksControls != e.lacksControls || drained != e.hostDrained
	if drained != e.hostDrained {
		e.hostDrained = drained
		e.publish(Event{Kind: map[bool]EventKind{true: HostDrained, false: HostUndrained}[drained]})
		e.placeAfresh()
	}
	e.hasRead, e.lacksControls = true, lacksControls
	e.followCounts()
	for _, r := range e.duties.items() {
		if concernsAll || e.view[r.Duty.key].Version != r.Duty.control.Version {
			e.obey(r)
		}
	}
}

// planWrite has the role's control written, if there is anything to write when its turn comes.
func (e *Engine) planWrite(r *Role) {
	if d := r.Duty; !d.toWrite && !d.awaitsRead {
		d.toWrite, e.toWrite = true, append(e.toWrite, r)
	}
}

func (e *Engine) nextControlWrite() *Call {
	for len(e.toWrite) > 0 {
		r := e.toWrite[0]
		e.toWrite, r.Duty.toWrite = e.toWrite[1:], false
		changed, needed := e.change(r)
		if !needed {
			continue
		}
		write, err := changed.Write(control.Subject{Name: r.Name}, e.storeNow(), control.NewVersion(e.rand.Uint64()))
		if err != nil {
			e.publish(Event{Kind: ControlFailed, Name: r.Name, Role: r.Kind, Err: err})
			continue
		}
		r.Duty.awaitsRead = true
		return &Call{Op: OpWriteControl, Control: &write, roles: []*Role{r}}
	}
	e.toWrite = nil
	return e.nextRemoval()
}

// nextRemoval removes controls that ask nothing any more. Each node looks for them now and then.
func (e *Engine) nextRemoval() *Call {
	if e.now >= e.sweepAt && e.hasRead && !e.lacksControls {
		e.sweepAt, e.spent = e.now+e.jitter(sweepInterval), nil
		for key, c := range e.view {
			if c.IsSpent(e.storeNow()) {
				e.spent = append(e.spent, key)
			}
		}
		slices.Sort(e.spent)
	}
	for len(e.spent) > 0 {
		key := e.spent[0]
		if e.spent = e.spent[1:]; e.view[key].Version != 0 && e.view[key].IsSpent(e.storeNow()) {
			return &Call{Op: OpWriteControl, Control: new(e.view[key].Removal(key, control.NewVersion(e.rand.Uint64())))}
		}
	}
	return nil
}

// controlWritten leaves it to the next read to say what the control now is.
func (e *Engine) controlWritten(call *Call, reply *Reply) {
	if len(call.roles) == 0 {
		return // a removal
	}
	r := call.roles[0]
	if reply.Err != nil && !errors.Is(reply.Err, backend.ErrStaleWrite) {
		e.publish(Event{Kind: ControlFailed, Name: r.Name, Role: r.Kind, Err: reply.Err})
	}
	e.controlsDue, e.written = true, append(e.written, r)
}
