package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

// SessionState is how the client stands with the store.
type SessionState uint8

// The states of the session.
const (
	Opening SessionState = iota
	Live
	Suspended
	Closed
)

var (
	errOpenedTooLate  = errors.New("the session was opened too late to be trusted")
	errDeadlinePassed = errors.New("no keep-alive was confirmed before the deadline")
)

// sessions is the engine's state about its session.
type sessions struct {
	session      *session // nil unless Live or Suspended
	state        SessionState
	storeErr     error // why the state is not Live
	notLiveSince Time
	renewTimer   timer
	abandoned    []*session // given up, and yet to be closed
}

type session struct {
	handle    backend.Session
	abilities backend.Abilities
	id        string
	deadline  deadline
	// trustedUntil is the deadline's last value, which stays when it has passed.
	trustedUntil Time
	confirmedAt  Time  // when the latest confirmed keep-alive was sent
	expires      Time  // when the store's time runs out, with no drift or margin
	timer        timer // the deadline, then the closing
	renew        time.Duration
	fullBatch    int
	pollPerName  time.Duration
	hinting      bool
	// noQueuesUntil is when to ask again a store that has no place for tickets.
	noQueuesUntil Time
	pending       *Call  // the latest keep-alive, until one is confirmed
	verified      uint64 // the serial of the latest confirmed keep-alive
}

func (e *Engine) nextOpen() *Call {
	if e.shutdown != nil {
		return nil
	}
	return &Call{Op: OpOpen, Loss: e.lossToReport()}
}

func (e *Engine) opened(call *Call, reply *Reply) {
	s, err := call.session, reply.Err
	until := call.sentAt + e.cfg.trusted(reply.Open.Remaining)
	if err == nil {
		s.handle, s.abilities, s.id = reply.Open.Session, reply.Open.Offered(), reply.SessionID
		if until <= e.now {
			err = errOpenedTooLate
		}
	}
	current := e.freeLane(call, err)
	if reply.Err == nil && (err != nil || !current) {
		e.closeSession(s)
	}
	if !current {
		return
	}
	if err != nil {
		e.blame(err)
		e.publish(Event{Kind: SessionFailed, Err: err})
		for _, l := range e.allLeases.items() {
			e.refuseTries(l, everyBid)
		}
		e.lookAtAllLines()
		return
	}
	s.deadline.at.Store(int64(until))
	s.renew, s.fullBatch, s.pollPerName = e.cfg.Renew, reply.Open.FullBatch, reply.Open.PollPerName
	if limit := reply.Open.MaxRenewInterval; limit > 0 {
		s.renew = min(s.renew, limit)
	}
	e.session, e.storeRecovers = s, reply.Open.Recovers
	e.confirmed(call, reply.Open.Remaining)
	e.publish(Event{Kind: SessionOpened, Latency: e.now - call.sentAt})
	e.groupsChanged, e.controlsDue = true, true
	e.heardOfRecovery(call, reply.Open.Recovery)
	e.reviewAll()
}

// keepAlive sends a keep-alive, and another if this one is slow. The earlier
// one still counts if it is answered in time.
func (e *Engine) keepAlive() {
	s := e.session
	call := &Call{Op: OpKeepAlive, Timeout: e.shareOfTimeLeft(2), Names: e.namesToRenew(), Groups: e.groupsToRenew(), Tickets: e.ticketsToRenew(), Loss: e.lossToReport()}
	e.send(s, call)
	s.pending = call
	e.after(&e.renewTimer, e.shareOfTimeLeft(4), func() {
		e.suspend(ErrNoAnswer)
		e.keepAlive()
	})
}

// shareOfTimeLeft makes retries come faster as the deadline nears.
func (e *Engine) shareOfTimeLeft(parts time.Duration) time.Duration {
	return max(e.session.deadline.remaining(e.now)/parts, e.cfg.minRenewDelay())
}

func (e *Engine) keptAlive(call *Call, reply *Reply) {
	s := e.session
	if call.serial < s.verified {
		return
	}
	if reply.Err != nil {
		e.suspend(reply.Err)
		if s.pending == call {
			e.after(&e.renewTimer, e.shareOfTimeLeft(8), e.keepAlive)
		}
		return
	}
	// End the terms that this answer shows to be lost before moving the deadline, or
	// they would look valid for longer.
	e.reconcileTickets(call, &reply.KeepAlive)
	if e.session == s {
		e.reconcileLeases(call, &reply.KeepAlive)
	}
	if e.session != s {
		return // the last loss completed a shutdown
	}
	e.reconcileMemberships(call, reply.KeepAlive.Groups)
	if e.mayMissLostTerm(call, reply.KeepAlive.Recovery) {
		e.keepAlive()
		e.heardOfRecovery(call, reply.KeepAlive.Recovery)
		return
	}
	// The store began to count at some moment after the call was sent, so counting from
	// the sending ends our trust before the store ends the session.
	if !s.deadline.extend(call.sentAt + e.cfg.trusted(reply.KeepAlive.Remaining)) {
		e.checkDeadline()
		return
	}
	e.confirmed(call, reply.KeepAlive.Remaining)
	e.publish(Event{Kind: SessionRenewed, Latency: e.now - call.sentAt})
	e.heardOfRecovery(call, reply.KeepAlive.Recovery)
}

func (e *Engine) confirmed(call *Call, remaining time.Duration) {
	s := e.session
	s.pending, s.verified, s.confirmedAt = nil, call.serial, call.sentAt
	s.trustedUntil = max(s.trustedUntil, call.sentAt+e.cfg.trusted(remaining))
	s.expires = max(s.expires, call.sentAt+remaining)
	e.state, e.storeErr = Live, nil
	e.after(&s.timer, s.deadline.remaining(e.now), e.checkDeadline)
	// A store that confirms less than a lease needs the next keep-alive sooner.
	e.after(&e.renewTimer, min(call.sentAt+s.renew-e.now, 3*e.shareOfTimeLeft(4)), e.keepAlive)
}

func (e *Engine) suspend(err error) {
	if e.state == Live {
		e.leaveState(Suspended)
		e.publish(Event{Kind: SessionSuspended, Err: err})
	}
	e.blame(err)
}

// blame records why the session is not live. Silence does not hide a reason
// that the store gave earlier.
func (e *Engine) blame(err error) {
	if e.storeErr == nil || !errors.Is(err, ErrNoAnswer) {
		e.storeErr = err
	}
}

func (e *Engine) leaveState(next SessionState) {
	if e.state == Live {
		e.notLiveSince = e.now
	}
	e.state = next
}

func (e *Engine) checkDeadline() {
	if e.session == nil || e.session.deadline.remaining(e.now) > 0 {
		return
	}
	err := e.storeErr
	if err == nil {
		err = errDeadlinePassed
	}
	e.loseSession(DeadlinePassed, err)
}

func (e *Engine) loseSession(reason Reason, err error) {
	s := e.session
	e.publish(Event{Kind: SessionEnded, Reason: reason, Err: err})
	e.storeErr = err
	e.leaveState(Opening)
	if reason == SessionExpired {
		// The deadline has not passed, so the store should still have had the session.
		e.FoundLoss(s.confirmedAt)
	}
	// Closing frees the leases. Drift and margin are the time that stopped work
	// has to come to rest, so do not free them sooner than the store would.
	e.abandoned = append(e.abandoned, s)
	e.timers.set(&s.timer, s.expires, func() { e.closeSession(s) })
	e.dropSession(reason)
}

// dropSession forgets all that the store knew of the session.
func (e *Engine) dropSession(reason Reason) {
	e.session = nil
	e.timers.stop(&e.renewTimer)
	e.resetLanes()
	e.resetWaiters()
	e.resetObservers()
	e.resetLines()
	e.resetLeases(reason)
	e.lookAtAllLines()
	e.resetGroups()
	e.resetMemberships()
	e.resetControls()
}

func (e *Engine) closeSession(s *session) {
	e.timers.stop(&s.timer)
	e.abandoned = slices.DeleteFunc(e.abandoned, func(each *session) bool { return each == s })
	e.send(s, &Call{Op: OpClose, Timeout: e.cfg.callTimeout()})
}

// closeForGood ends a shutdown, once no term is left.
func (e *Engine) closeForGood() {
	e.publish(Event{Kind: SessionClosed})
	e.leaveState(Closed)
	e.timers.stop(&e.wait)
	if e.session != nil {
		e.closeSession(e.session)
	}
	for len(e.abandoned) > 0 {
		e.closeSession(e.abandoned[0])
	}
	e.dropSession(Stopped)
}
