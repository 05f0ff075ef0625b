package engine

import (
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
)

// Elections move for a handover, off a drained host, and to spread a set of jobs. In each case the
// leader steps aside, and a node that should not succeed it gives its grant back and steps
// aside too. Both stand again after a while, so if the intended node has died, anyone leads.

// maxPlacementDelay is the longest time between two looks at who else stands, while that matters.
const maxPlacementDelay = time.Minute

// placement is what an election remembers of its moves.
type placement struct {
	set   *set
	inSet link[*Role]
	// gaveWayTo is the token of the latest handover that the role has stepped aside for.
	gaveWayTo int64
	// placed is the token of a term that a handover gave it, which balance does not undo.
	placed int64
	// shedIn and declinedIn are the set's rounds in which it last gave its term or a grant away.
	shedIn, declinedIn uint64
	// keptTerm is the latest term of which it has said that nobody else can take it.
	keptTerm int64
}

// placements is the engine's state about where elections should be led.
type placements struct {
	sets           []*set
	placementDue   bool
	placementTimer timer
	placementDelay time.Duration
}

// handoverWait lets a standby that gets no hints hear of a handover, and find the name free.
func (c Config) handoverWait() time.Duration { return c.Renew + 2*c.poll() }

// stepAside is a step-down that may end early, as the node's own does not.
func (e *Engine) stepAside(r *Role, wait time.Duration) {
	aside := !r.resting() || r.rest.aside
	if e.StepDown(r, wait); r.resting() {
		r.rest.aside = aside
	}
}

func (e *Engine) obeyHandover(r *Role) {
	d, t := r.Duty, r.leadingTerm()
	switch h := d.control.Handover; {
	case h == nil || r.stage != running:
	case t != nil && t.Token == h.Token:
		d.gaveWayTo = h.Token
		e.publishTerm(HandoverAsked, t)
		e.stepAside(r, e.cfg.handoverWait())
	case h.To == e.session.id && r.resting():
		e.endRest(r)
	}
}

// declines says whether a grant should go to another node, and if so steps aside for it.
func (e *Engine) declines(b *bid, lastHolder string) bool {
	r := b.role
	if r.Kind != Election {
		return false
	}
	d, h := r.Duty, r.Duty.control.Handover
	switch {
	case h != nil && h.To == e.session.id:
		return false
	case h != nil && h.Token != d.gaveWayTo && e.storeNow().Before(h.Until):
		d.gaveWayTo = h.Token
		e.stepAside(r, e.cfg.handoverWait())
	case d.set != nil && d.Scheduled && d.declinedIn != d.set.round && d.set.isFullAndSteady(lastHolder, e.session.id):
		// The last holder may just have left the set, which would end the wait.
		d.declinedIn, e.membersDue = d.set.round, true
		e.stepAside(r, 2*e.cfg.poll())
	default:
		return false
	}
	return true
}

func (e *Engine) electionAdopted(b *bid) {
	d := b.role.Duty
	if h := d.control.Handover; h != nil && h.To == e.session.id {
		d.placed = b.term.Token
	}
	if d.set != nil {
		d.set.held++
		e.placeLater()
	}
}

// placeAfresh follows a change that may well call for moves.
func (e *Engine) placeAfresh() {
	e.timers.stop(&e.placementTimer)
	e.placementDue, e.placementDelay = true, 0
}

func (e *Engine) placeLater() {
	if e.placementTimer.isSet() || !e.hostDrained && !slices.ContainsFunc(e.sets, (*set).mayBeUneven) {
		return
	}
	limit := maxPlacementDelay
	if e.hostDrained {
		limit = e.cfg.poll()
	}
	e.placementDelay = doubled(e.placementDelay, e.cfg.poll()/2, limit)
	e.after(&e.placementTimer, e.placementDelay, func() { e.placementDue = true })
}

// nextStandbysRead asks who else stands for the elections that may have to move.
func (e *Engine) nextStandbysRead() *Call {
	if !e.placementDue {
		return nil
	}
	e.placementDue = false
	var roles []*Role
	if e.hostDrained {
		roles = slices.DeleteFunc(e.duties.items(), func(r *Role) bool { return r.leadingTerm() == nil })
	}
	for _, s := range e.sets {
		if !e.hostDrained && s.mayBeUneven() {
			roles = append(roles, s.jobs.items()...)
		}
	}
	if len(roles) == 0 {
		return nil
	}
	call := &Call{Op: OpStandbys, Sessions: e.hostDrained, roles: roles}
	for _, r := range roles {
		call.Groups = append(call.Groups, names.StandbyGroup(r.Name))
	}
	return call
}

func (e *Engine) standbysRead(call *Call, reply *Reply) {
	if reply.Err != nil {
		e.placementDue = true
		return
	}
	standbys := make(map[*Role][]backend.Member, len(call.roles))
	for i, r := range call.roles {
		standbys[r] = reply.Members.Members[call.Groups[i]]
	}
	switch {
	case e.hostDrained && call.Sessions:
		for _, r := range call.roles {
			e.leaveDrainedHost(r, e.someoneCanTakeOver(standbys[r], &reply.Members))
		}
	case !e.hostDrained:
		for _, s := range e.sets {
			e.balance(s, standbys)
		}
	}
	e.placeLater()
}

// someoneCanTakeOver says whether another of the members is on a host that is not drained.
func (e *Engine) someoneCanTakeOver(members []backend.Member, read *backend.MembersResult) bool {
	return slices.ContainsFunc(members, func(m backend.Member) bool {
		return m.Session != e.session.id && !e.view.IsDrained(read.Sessions[m.Session].Metadata["host"])
	})
}

func (e *Engine) leaveDrainedHost(r *Role, canBeTaken bool) {
	switch t := r.leadingTerm(); {
	case t == nil:
	case canBeTaken:
		e.withdraw(t.bid, SteppedDown)
	case r.Duty.keptTerm != t.Token:
		r.Duty.keptTerm = t.Token
		e.publishTerm(KeptWhileDrained, t)
	}
}
