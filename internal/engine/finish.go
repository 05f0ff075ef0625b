package engine

import "time"

// A scheduled term that the node gives up of its own will first finishes: it claims no new
// tick, and a run in progress is left alone. Only then comes the drain.

// finishTime is how long a role's runs may finish if they are told to now.
func (e *Engine) finishTime(r *Role) time.Duration {
	switch d := r.Duty; {
	case d == nil || !d.Scheduled || d.hurried:
		return 0
	case d.patient || e.hostDrained && r.active():
		return forever
	default:
		return d.FinishTimeout
	}
}

// askToReturn tells the work of a bid that was withdrawn to finish, or to drain.
func (e *Engine) askToReturn(b *bid) {
	limit := e.finishTime(b.role)
	if limit == 0 {
		e.notify(Notice{To: b.role.Runner, Kind: Draining, Term: b.term})
		return
	}
	b.finishing = true
	b.role.Duty.finishing.push(&b.link, b)
	e.notify(Notice{To: b.role.Runner, Kind: Finishing, Term: b.term})
	e.after(&b.timer, limit, func() { e.drainAfterFinish(b) })
}

func (e *Engine) endFinish(b *bid) {
	if b.finishing {
		b.finishing = false
		b.role.Duty.finishing.remove(&b.link)
		e.timers.stop(&b.timer)
	}
}

func (e *Engine) drainAfterFinish(b *bid) {
	if e.endFinish(b); !b.revoked {
		e.notify(Notice{To: b.role.Runner, Kind: Draining, Term: b.term})
	}
	e.limitDrain(b)
}

// shortenFinish is for a role that has less time now than when its runs were told to finish.
func (e *Engine) shortenFinish(r *Role) {
	if r.Duty == nil {
		return
	}
	limit := e.finishTime(r)
	for _, b := range r.Duty.finishing.items() {
		if limit == 0 {
			e.drainAfterFinish(b)
		} else if b.timer.at-e.now > limit {
			e.after(&b.timer, limit, func() { e.drainAfterFinish(b) })
		}
	}
}

// Retire is [Engine.Stop] for a role that another replaces. Its run may take however long, until it is stopped.
func (e *Engine) Retire(r *Role) {
	if r.stage == running {
		r.Duty.patient = true
		e.stop(r)
	}
}

// Hurry ends the finish timeout of a role that has been stopped, so that its drain begins.
func (e *Engine) Hurry(r *Role) {
	if r.Duty != nil {
		r.Duty.hurried = true
		e.shortenFinish(r)
	}
}

// HurryAll is [Engine.Hurry] for a shutdown.
func (e *Engine) HurryAll() {
	for _, r := range e.duties.items() {
		e.Hurry(r)
	}
}
