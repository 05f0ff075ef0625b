package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

// phase is where a name stands with the store. A name is in one phase at a
// time, so its acquires and releases never overlap.
type phase uint8

const (
	idle      phase = iota
	due             // to be asked for in the next batch
	acquiring       // asked for
	waiting         // for another holder, or for others to go first
	granted         // held for its owner
	releasing       // given back, until the store confirms
)

// lease is the record of a name. It exists while the name is wanted or held.
type lease struct {
	name  string
	link  link[*lease]
	queue chain[*claim]
	tries int    // claims in the queue that make one attempt
	owner *claim // the claim whose term or work has the name

	phase      phase
	token      int64  // the session's latest grant
	answeredAt uint64 // when the store last answered an acquire or release
	releasedBy *Role
	timer      timer

	err     error          // why the last call failed
	holder  backend.Holder // the last one seen
	takenAt uint64         // when the name was last known to be taken
	waitState
}

// leases is the engine's state about names.
type leases struct {
	leaseByName map[string]*lease
	mostLeases  int
	allLeases   chain[*lease]
	toAcquire   []*lease
	toRelease   []*lease
}

func (e *Engine) lease(name string) *lease {
	l := e.leaseByName[name]
	if l == nil {
		l = &lease{name: name}
		e.leaseByName[name] = l
		e.allLeases.push(&l.link, l)
		e.mostLeases = max(e.mostLeases, e.allLeases.length)
	}
	return l
}

func (e *Engine) setPhase(l *lease, next phase) {
	if l.phase == waiting {
		l.takenAt = e.nextSerial()
	}
	l.phase, l.yielding = next, false
	e.timers.stop(&l.timer)
}

// review asks for a name that has become wanted, and forgets one that is over.
func (e *Engine) review(l *lease) {
	wanted := l.owner == nil && l.queue.length > 0
	switch {
	case wanted && l.phase == idle && e.session != nil:
		e.setPhase(l, due)
		e.toAcquire = append(e.toAcquire, l)
	case !wanted && (l.phase == due || l.phase == waiting && !l.yielding):
		e.setPhase(l, idle)
	}
	if l.phase == idle && l.owner == nil && l.queue.length == 0 && e.leaseByName[l.name] == l {
		e.forget(l)
	}
}

// askAgain ends whatever a name was waiting for.
func (e *Engine) askAgain(l *lease) {
	e.setPhase(l, idle)
	e.review(l)
}

func (e *Engine) forget(l *lease) {
	e.unwatch(l)
	e.allLeases.remove(&l.link)
	delete(e.leaseByName, l.name)
	// A map keeps the room of its largest size.
	if e.mostLeases > maxBatch && e.allLeases.length < e.mostLeases/4 {
		e.leaseByName, e.mostLeases = maps.Collect(maps.All(e.leaseByName)), e.allLeases.length
	}
}

// takeBatch cuts the next batch off a queue. It is good until the queue grows.
func takeBatch(queue *[]*lease) []*lease {
	batch := (*queue)[:min(len(*queue), maxBatch)]
	if len(batch) == len(*queue) {
		*queue = reuse(*queue)
	} else {
		*queue = (*queue)[len(batch):]
	}
	return batch
}

func (e *Engine) nextAcquire() *Call {
	var names []string
	for len(names) == 0 {
		if len(e.toAcquire) == 0 {
			return nil
		}
		for _, l := range takeBatch(&e.toAcquire) {
			if l.phase == due {
				e.setPhase(l, acquiring)
				l.hints = 0
				names = append(names, l.name)
			}
		}
	}
	return &Call{Op: OpAcquire, Names: names}
}

func (e *Engine) acquired(call *Call, reply *Reply) {
	answers, err := reply.Acquire.Answers, reply.Err
	if err == nil && len(answers) != len(call.Names) {
		err = fmt.Errorf("the backend gave %d answers for %d names", len(answers), len(call.Names))
	}
	for i, name := range call.Names {
		l := e.leaseByName[name]
		l.err, l.answeredAt = nil, e.nextSerial()
		if err != nil {
			e.acquireFailed(l, err)
		} else {
			e.answered(l, call, answers[i])
		}
		if reply.Err != nil {
			e.askAgain(l) // the lane pauses
		} else if l.err != nil {
			e.retryLater(l)
		}
	}
}

func (e *Engine) answered(l *lease, call *Call, answer backend.Answer) {
	switch outcome := answer.Outcome; {
	case outcome == backend.Held:
		l.holder, l.takenAt, l.contended = answer.Holder, e.nextSerial(), true
		// A later attempt may know of a release that this answer does not.
		e.refuseTries(l, func(c *claim) bool { return c.serial < call.serial })
		if l.tries > 0 || l.hints > 0 {
			e.askAgain(l)
		} else {
			e.waitFor(l, answer.Holder)
		}
	case outcome == backend.Busy:
		l.holder, l.takenAt = backend.Holder{}, e.nextSerial()
		e.refuseTries(l, func(c *claim) bool { c.busy++; return c.busy > maxBusyRetries })
		e.retryLater(l)
	case outcome == backend.Failed && answer.Err != nil:
		e.acquireFailed(l, answer.Err)
	case answer.Token <= 0 || outcome != backend.Granted && outcome != backend.AlreadyGranted:
		e.acquireFailed(l, fmt.Errorf("the backend answered outcome %d with token %d", outcome, answer.Token))
	case outcome == backend.AlreadyGranted || answer.Token == l.token || l.queue.length == 0:
		// An earlier grant may be that of an ended term, whose release the store
		// lost. Nothing is kept of past terms, so none is adopted.
		l.token = answer.Token
		e.release(l)
	default:
		if answer.Token <= l.lastToken {
			e.publish(Event{Kind: TokenFell, Name: l.name, Role: l.queue.head.item.role.Kind, Token: answer.Token,
				Err: fmt.Errorf("token %d was granted after token %d: the store has lost data", answer.Token, l.lastToken)})
		}
		l.token, l.lastToken, l.backoff = answer.Token, answer.Token, 0
		e.setPhase(l, granted)
		e.adopt(l)
	}
}

func (e *Engine) acquireFailed(l *lease, err error) {
	l.err = err
	if l.queue.length > 0 {
		e.publish(Event{Kind: AcquireFailed, Name: l.name, Role: l.queue.head.item.role.Kind, Err: err})
	}
	e.refuseTries(l, everyClaim)
}

// release gives l.token back. It carries the token, so a late copy frees nothing.
func (e *Engine) release(l *lease) {
	e.setPhase(l, releasing)
	l.hints = 0
	e.toRelease = append(e.toRelease, l)
}

func (e *Engine) nextRelease() *Call {
	batch := takeBatch(&e.toRelease)
	if len(batch) == 0 {
		return nil
	}
	call := &Call{Op: OpRelease, Leases: make([]backend.Lease, len(batch))}
	for i, l := range batch {
		call.Leases[i] = backend.Lease{Name: l.name, Token: l.token}
	}
	return call
}

func (e *Engine) released(call *Call, reply *Reply) {
	slices.Sort(reply.Release.Busy)
	for _, given := range call.Leases {
		l := e.leaseByName[given.Name]
		l.err, l.answeredAt = reply.Err, e.nextSerial()
		if reply.Err != nil {
			e.refuseTries(l, everyClaim)
			e.release(l)
		} else if _, busy := slices.BinarySearch(reply.Release.Busy, l.name); busy {
			l.takenAt = e.nextSerial()
			e.refuseTries(l, everyClaim)
			e.after(&l.timer, e.nextBackoff(l), func() { e.release(l) })
		} else {
			e.yield(l, reply.Release.Waiters[l.name])
			e.releaseOver(l)
		}
	}
}

func (e *Engine) releaseOver(l *lease) {
	if r := l.releasedBy; r != nil {
		l.releasedBy = nil
		r.releasing--
		e.reviewRole(r)
	}
}

// namesToRenew includes the names in flight: their grants may be older than
// the keep-alive, and would then end before the deadline that it gives.
func (e *Engine) namesToRenew() []string {
	var names []string
	for _, l := range e.allLeases.items() {
		if l.phase == granted || l.phase == acquiring {
			names = append(names, l.name)
		}
	}
	return names
}

// reconcileLeases compares what the store says the session holds with what the
// engine believes. The list says nothing of a name answered after it was asked for.
func (e *Engine) reconcileLeases(keepAlive *Call, stored []backend.Lease) {
	tokens := make(map[string]int64, len(stored))
	for _, each := range stored {
		tokens[each.Name] = each.Token
		l := e.lease(each.Name)
		// A grant in flight is no orphan: its answer may be about to be adopted.
		if l.answeredAt < keepAlive.serial && (l.phase == idle || l.phase == due || l.phase == waiting) {
			l.token = each.Token
			e.release(l)
		}
	}
	for _, l := range e.allLeases.items() {
		if l.phase == granted && l.answeredAt < keepAlive.serial && tokens[l.name] != l.token {
			e.lose(l.owner, TakenOver)
		}
	}
}

// resetLeases ends every term of a session that is gone. Claims keep waiting.
func (e *Engine) resetLeases(reason Reason) {
	e.toAcquire, e.toRelease = nil, nil
	all := e.allLeases.items()
	for _, l := range all {
		e.setPhase(l, idle)
		l.token, l.err, l.takenAt, l.waitState = 0, nil, 0, waitState{lastToken: l.lastToken}
	}
	for _, l := range all {
		if l.owner != nil {
			e.lose(l.owner, reason)
		}
		e.refuseTries(l, everyClaim)
		e.releaseOver(l)
		e.review(l)
	}
}

// nextBackoff is the pause before the next try of a name whose record is
// locked, damaged or held.
func (e *Engine) nextBackoff(l *lease) time.Duration {
	l.backoff = doubled(l.backoff, firstLookDelay, e.cfg.poll())
	return e.jitter(l.backoff)
}
