package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

const (
	firstLookDelay = 2 * time.Millisecond
	// churnLookDelay is the longest pause between a waiter's looks, on a store without
	// hints, while the name keeps changing hands. Such a name is free only briefly
	// between two holders, so a waiter that went on backing off would never find it free.
	churnLookDelay = 24 * time.Millisecond
	// maxYield bounds the wait for others who turn out not to want the name.
	maxYield       = 250 * time.Millisecond
	maxBusyRetries = 4
	// The last look before a wait ends is at least and at most this long before the end.
	minLastLookLead, maxLastLookLead = 20 * time.Millisecond, time.Second
)

// waitState is what a lease knows about the competition.
type waitState struct {
	lastToken int64
	backoff   time.Duration
	tenure    time.Duration
	hints     int32 // since the last acquire or release was begun
	turns     int32 // the releases to sit out while yielding
	yielding  bool
	watched   bool
	contended bool // another session held the name since our last release
}

// waiters is the engine's state about names that others hold.
type waiters struct {
	pollDue   bool
	pollTimer timer
	// watchers counts the records that watch each name: its lease, and its line.
	watchers     map[string]int
	nameWatches  watchChanges
	groupWatches watchChanges
}

func (e *Engine) resetWaiters() {
	e.timers.stop(&e.pollTimer)
	e.waiters = waiters{}
}

// waitFor waits for a hint, a poll that finds the name free, or the end of the
// holder's time.
func (e *Engine) waitFor(l *lease, holder backend.Holder) {
	e.setPhase(l, waiting)
	if holder.Token != l.lastToken {
		l.backoff = min(l.backoff, churnLookDelay/2)
	}
	l.holder, l.lastToken = sight(holder), holder.Token
	e.review(l)
	if l.phase != waiting {
		return
	}
	e.setWatch(&l.watched, l.name, true)
	e.planLastLooks(l)
	hinted := e.session.hinting && !holder.Silent
	e.schedulePoll(hinted)
	var delay time.Duration
	if holder.Remaining > 0 {
		delay = holder.Remaining + time.Millisecond
	}
	// Without hints, look again soon for a name that should soon be free: a lock is held
	// briefly, and a partition that is assigned to us is being drained by its last owner.
	if l.queue.head.item.role.Kind != Election && !hinted && l.backoff < e.cfg.poll() {
		if look := e.nextBackoff(l); delay == 0 || look < delay {
			delay = look
		}
	}
	if delay > 0 {
		e.after(&l.timer, delay, func() { e.askAgain(l) })
	}
}

// retryLater waits for a record that is locked or damaged.
func (e *Engine) retryLater(l *lease) {
	e.setPhase(l, waiting)
	e.after(&l.timer, e.nextBackoff(l), func() { e.askAgain(l) })
	e.review(l)
}

// hurry asks at once for a new lock bid, rather than after the pause that earlier bids ran up.
func (e *Engine) hurry(l *lease, try bool) {
	if l.phase == waiting && (try || l.queue.length == 1 && !l.yielding) {
		l.backoff = 0
		e.askAgain(l)
	}
}

// planLastLooks is for the bids that have come since the name last had to wait.
func (e *Engine) planLastLooks(l *lease) {
	for each := l.queue.tail; each != nil && !each.item.lookPlanned; each = each.previous {
		b := each.item
		if b.lookPlanned = true; b.role.WaitEnds > e.now {
			e.planLastLook(b)
		}
	}
}

// planLastLook asks once more just before a lock's wait ends, since a release may have sent
// no hint. It leaves the store two round trips, by the latest that is known by then.
func (e *Engine) planLastLook(b *bid) {
	endsAt := b.role.WaitEnds
	e.timers.set(&b.timer, max(endsAt-maxLastLookLead, e.now+(endsAt-e.now)/2), func() {
		e.timers.set(&b.timer, max(e.now, endsAt-2*e.acquireLatency-minLastLookLead), func() {
			if b.ticket != nil {
				e.lookAgain(b.ticket.line)
			} else if b.lease.phase == waiting {
				e.askAgain(b.lease)
			}
		})
	})
}

// yield follows a release. If others wait for the name without tickets, as older nodes
// and elections do, the client lets each have a turn before it asks again, or it would always be the first to ask.
func (e *Engine) yield(l *lease, waiters int) {
	limit := maxYield
	if waiters == 0 && l.contended {
		// The store does not count waiters, but the last holder may be one.
		waiters, limit = 1, churnLookDelay
	}
	// Each release sends a hint, ours included. So more hints than waiters mean that
	// they have all had their turn.
	if l.releasedBy == nil || l.tries > 0 || waiters == 0 || int(l.hints) > waiters || e.lineByName[l.name].isBusy() {
		l.contended = l.contended && l.releasedBy == nil
		e.askAgain(l)
		return
	}
	e.setPhase(l, waiting)
	l.yielding, l.turns, l.contended, l.holder, l.backoff = true, int32(waiters), false, sighting{}, 0
	e.setWatch(&l.watched, l.name, true)
	turn := min(l.tenure, limit)*3/2 + time.Millisecond
	e.after(&l.timer, min(time.Duration(waiters)*turn, limit, e.cfg.poll()), func() { e.askAgain(l) })
}

// Hint takes a hint from the session that the call opened.
func (e *Engine) Hint(open *Call, hint backend.Hint) {
	s := open.session
	if hint.Kind == backend.HintsOn || hint.Kind == backend.HintsOff {
		s.hinting = hint.Kind == backend.HintsOn
	}
	if s != e.session {
		return
	}
	switch hint.Kind {
	case backend.HintsOn, backend.HintsOff:
		e.timers.stop(&e.pollTimer)
		e.pollDue, e.membersDue, e.controlsDue = true, true, true
		e.lookAtAllLines()
	case backend.HintTicket:
		e.ticketHint(hint)
	case backend.HintControls:
		e.controlsDue = true
	case backend.HintGroup:
		e.membersDue = true
	case backend.HintSession:
		if s.pending == nil {
			e.keepAlive()
		}
	case backend.HintLease:
		e.mayHaveChanged(hint.Name)
		if ln := e.lineByName[hint.Name]; ln != nil && ln.watched && ln.known && ln.ahead == 0 {
			e.lookAgain(ln)
		}
		if l := e.leaseByName[hint.Name]; l != nil {
			l.hints++
			if l.phase == waiting && (!l.yielding || l.hints > l.turns) {
				l.contended = l.contended || l.yielding
				e.askAgain(l)
			}
		}
	}
}

func (e *Engine) schedulePoll(hinted bool) {
	interval := e.cfg.poll()
	if hinted {
		interval = max(e.cfg.Renew, time.Duration(e.allLeases.length)*e.session.pollPerName)
	}
	if !e.pollTimer.isSet() || e.pollTimer.at > e.now+interval {
		e.after(&e.pollTimer, interval, func() {
			e.pollDue = true
			e.lookAtAllLines()
		})
	}
}

// nextPoll reads all the names that others hold, in one call.
func (e *Engine) nextPoll() *Call {
	if !e.pollDue {
		return nil
	}
	e.pollDue = false
	var names []string
	for l := range e.allLeases.all {
		if l.polled() {
			names = append(names, l.name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	e.schedulePoll(e.session.hinting)
	return &Call{Op: OpHolders, Names: names}
}

func (l *lease) polled() bool { return l.phase == waiting && !l.yielding }

func (e *Engine) polled(call *Call, reply *Reply) {
	if reply.Err != nil {
		e.pollDue = true
	}
	for _, name := range call.Names {
		l := e.leaseByName[name]
		if l == nil || !l.polled() || l.answeredAt > call.serial {
			continue
		}
		if reply.Err != nil {
			l.err = reply.Err
		} else if holder, held := reply.Holders.Holders[name]; held && holder.Session != e.session.id {
			l.err = nil
			e.waitFor(l, holder)
		} else {
			e.askAgain(l)
		}
	}
}

// setWatch changes one record's flag, and the watch if no other record needs it.
func (e *Engine) setWatch(watched *bool, name string, on bool) {
	if *watched == on {
		return
	}
	if *watched = on; e.watchers == nil {
		e.watchers = map[string]int{}
	}
	switch {
	case on:
		if e.watchers[name]++; e.watchers[name] > 1 {
			return
		}
	case e.watchers[name] > 1:
		e.watchers[name]--
		return
	default:
		delete(e.watchers, name)
	}
	e.changeWatch(&e.nameWatches, name, on)
}

// watchChanges says of each name whether to start or to stop watching it.
type watchChanges map[string]bool

func (e *Engine) changeWatch(changes *watchChanges, name string, on bool) {
	if e.session == nil || e.session.abilities.Watcher == nil {
		return
	}
	if *changes == nil {
		*changes = watchChanges{}
	}
	if was, pending := (*changes)[name]; pending && was != on {
		delete(*changes, name)
	} else {
		(*changes)[name] = on
	}
}

func (changes watchChanges) split() (on, off []string) {
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if changes[name] {
			on = append(on, name)
		} else {
			off = append(off, name)
		}
	}
	return on, off
}

func (e *Engine) nextWatch() *Call {
	needsControls := e.needsControls() && e.session.abilities.Watcher != nil && e.session.abilities.ControlStore != nil
	if len(e.nameWatches)+len(e.groupWatches) == 0 && needsControls == e.watchesControls {
		return nil
	}
	call := &Call{Op: OpWatch, WatchControls: needsControls && !e.watchesControls}
	call.Unwatch.Controls, e.watchesControls = e.watchesControls && !needsControls, needsControls
	call.Names, call.Unwatch.Names = e.nameWatches.split()
	call.Groups, call.Unwatch.Groups = e.groupWatches.split()
	e.nameWatches, e.groupWatches = nil, nil
	return call
}
