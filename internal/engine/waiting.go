package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

const (
	firstLookDelay = 2 * time.Millisecond
	// churnLookDelay is the slowest pace of a lock waiter, without hints, while
	// the name keeps changing hands. It is free only for moments then.
	churnLookDelay = 24 * time.Millisecond
	// maxYield bounds the wait for others who turn out not to want the name.
	maxYield       = 250 * time.Millisecond
	maxBusyRetries = 4
)

// waitState is what a lease knows about the competition.
type waitState struct {
	lastToken int64
	backoff   time.Duration
	tenure    time.Duration
	hints     int // since the last acquire or release was begun
	turns     int // the releases to sit out while yielding
	yielding  bool
	watched   bool
	contended bool // another session held the name since our last release
}

// waiters is the engine's state about names that others hold.
type waiters struct {
	pollDue      bool
	pollTimer    timer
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
	l.holder, l.lastToken = holder, holder.Token
	e.review(l)
	if l.phase != waiting {
		return
	}
	e.watch(l)
	e.schedulePoll()
	var delay time.Duration
	if holder.Remaining > 0 {
		delay = holder.Remaining + time.Millisecond
	}
	// A lock is held briefly, and a partition's last owner is about to drain it.
	if l.queue.head.item.role.Kind != Election && !e.session.hinting && l.backoff < e.cfg.poll() {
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

// hurry gives a new lock claim a fast start on a name that is being waited for.
func (e *Engine) hurry(l *lease, try bool) {
	if l.phase == waiting && (try || l.queue.length == 1 && !l.yielding) {
		l.backoff = 0
		e.askAgain(l)
	}
}

// yield follows a release. If others wait for the name, the client lets each
// have a turn before it asks again, or it would always be the first to ask.
func (e *Engine) yield(l *lease, waiters int) {
	limit := maxYield
	if waiters == 0 && l.contended {
		// The store does not count waiters, but the last holder may be one.
		waiters, limit = 1, churnLookDelay
	}
	// Our own release sends a hint too.
	if l.releasedBy == nil || l.tries > 0 || waiters == 0 || l.hints > waiters {
		l.contended = l.contended && l.releasedBy == nil
		e.askAgain(l)
		return
	}
	e.setPhase(l, waiting)
	l.yielding, l.turns, l.contended, l.holder, l.backoff = true, waiters, false, backend.Holder{}, 0
	e.watch(l)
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
		e.pollDue, e.membersDue = true, true
	case backend.HintGroup:
		e.membersDue = true
	case backend.HintSession:
		if s.pending == nil {
			e.keepAlive()
		}
	case backend.HintLease:
		if l := e.leaseByName[hint.Name]; l != nil {
			l.hints++
			if l.phase == waiting && (!l.yielding || l.hints > l.turns) {
				l.contended = l.contended || l.yielding
				e.askAgain(l)
			}
		}
	}
}

func (e *Engine) schedulePoll() {
	if e.pollTimer.isSet() {
		return
	}
	interval := e.cfg.poll()
	if e.session.hinting {
		interval = e.cfg.Renew
	}
	e.after(&e.pollTimer, interval, func() { e.pollDue = true })
}

// nextPoll reads all the names that others hold, in one call.
func (e *Engine) nextPoll() *Call {
	if !e.pollDue {
		return nil
	}
	e.pollDue = false
	var names []string
	for _, l := range e.allLeases.items() {
		if l.polled() {
			names = append(names, l.name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	e.schedulePoll()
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

func (e *Engine) watch(l *lease) {
	if !l.watched {
		l.watched = true
		e.changeWatch(&e.nameWatches, l.name, true)
	}
}

func (e *Engine) unwatch(l *lease) {
	if l.watched {
		e.changeWatch(&e.nameWatches, l.name, false)
	}
}

// watchChanges says of each name whether to start or to stop watching it.
type watchChanges map[string]bool

func (e *Engine) changeWatch(changes *watchChanges, name string, on bool) {
	if e.session == nil {
		return
	}
	if _, watches := e.session.handle.(backend.Watcher); !watches {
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
	if len(e.nameWatches)+len(e.groupWatches) == 0 {
		return nil
	}
	call := &Call{Op: OpWatch}
	call.Names, call.Unwatch.Names = e.nameWatches.split()
	call.Groups, call.Unwatch.Groups = e.groupWatches.split()
	e.nameWatches, e.groupWatches = nil, nil
	return call
}
