package engine

import (
	"time"

	"github.com/simba-go/simba/backend"
)

// maxHeadStart is how long after a recovery an election is left to its last leader.
const maxHeadStart = 250 * time.Millisecond

// recovery is the engine's state about a store that may have lost writes.
//
// Whoever finds a write gone tells the store with the next call that opens or renews
// a session, and asks for no name until that is answered. The store then refuses
// every client's acquires for a while. The engine only notes how long, so as not to
// ask in vain.
type recovery struct {
	unreported *foundLoss
	lossSerial uint64 // when the latest loss was found
	// storeRecovers is false for a backend that ignores a report.
	storeRecovers bool

	wait       timer // set while the store grants nothing
	waitingOut backend.Recovery
	waitSerial uint64 // when the engine last heard of the wait
	waitEnded  uint64 // when the latest wait ended
	termSerial uint64 // when the latest term began
	// beforeGrants is the recovery that the latest grants followed. Their terms share it.
	beforeGrants *backend.Recovery
}

type foundLoss struct {
	wholeAt Time // when the store was last known to have the write
	foundAt Time
	sent    bool
}

// FoundLoss says that the store no longer has a write that it had at wholeAt.
func (e *Engine) FoundLoss(wholeAt Time) {
	if e.unreported != nil {
		wholeAt = max(wholeAt, e.unreported.wholeAt)
	}
	e.unreported, e.lossSerial = &foundLoss{wholeAt: wholeAt, foundAt: e.now}, e.nextSerial()
}

// checkLastToken tells a grant that the store forgot from one that was taken by force.
func (e *Engine) checkLastToken(l *lease, last backend.LastTokens, adoptedAt Time) {
	if token, known := last[l.name]; known && token < l.token {
		e.FoundLoss(max(adoptedAt, e.session.confirmedAt))
	}
}

// lossToReport is for a call that opens or renews a session.
func (e *Engine) lossToReport() *backend.Loss {
	if e.unreported == nil {
		return nil
	}
	e.unreported.sent = true
	return &backend.Loss{Within: e.cfg.atLeast(e.now - e.unreported.wholeAt)}
}

func (e *Engine) mayAcquire() bool { return e.unreported == nil && !e.wait.isSet() }

// predatesLoss says that the engine has learnt of a loss since a call left. A grant in its reply is
// given back. The store may have made it before it knew of the loss. Or it may have forgotten it,
// and a keep-alive has since moved the session's deadline past the end of the wait.
func (e *Engine) predatesLoss(call *Call) bool { return call.serial < max(e.lossSerial, e.waitSerial) }

// mayMissLostTerm says that a keep-alive must not move the deadline. The store has lost writes, and
// the answer cannot show whether a term that began after the call left was among them.
func (e *Engine) mayMissLostTerm(keepAlive *Call, r backend.Recovery) bool {
	return r.Remaining > 0 && keepAlive.serial < e.termSerial
}

// heardOfRecovery takes the store's answer to a call that opened or renewed a session.
func (e *Engine) heardOfRecovery(call *Call, r backend.Recovery) {
	reported := e.unreported
	if reported != nil && call.serial > e.lossSerial {
		e.unreported = nil
		if !e.storeRecovers {
			r = backend.Recovery{Cause: backend.CauseWritesLost, Remaining: reported.foundAt + e.cfg.Lease - e.now}
		}
	}
	switch {
	case r.Remaining > 0:
		e.waitOut(r)
	case e.wait.isSet() && e.storeRecovers && call.serial > e.waitSerial:
		e.endWait()
	case reported != nil:
		e.reviewAll()
	}
}

func (e *Engine) waitOut(r backend.Recovery) {
	if !e.wait.isSet() {
		e.publish(Event{Kind: RecoveryBegan, Latency: r.Remaining, Err: &backend.RecoveringError{Recovery: r}})
	}
	e.waitingOut, e.waitSerial = r, e.nextSerial()
	e.after(&e.wait, e.cfg.atMost(r.Remaining)+time.Millisecond, e.endWait)
	for _, l := range e.allLeases.items() {
		if l.phase != acquiring {
			e.refuseTries(l, everyBid)
		}
	}
	for _, ln := range e.allLines.items() {
		e.reviewLine(ln)
	}
}

// endWait lets each election's last leader ask first. If the store has lost a job's
// run record, that node alone knows which ticks have run.
func (e *Engine) endWait() {
	e.timers.stop(&e.wait)
	e.waitEnded = e.nextSerial()
	e.publish(Event{Kind: RecoveryEnded})
	for _, l := range e.allLeases.items() {
		e.review(l)
		if l.phase == due && !l.lostOurTerm && l.queue.head.item.role.Kind == Election {
			e.setPhase(l, waiting)
			e.after(&l.timer, min(maxHeadStart, e.cfg.poll()), func() { e.askAgain(l) })
		}
		l.lostOurTerm = false
	}
	e.lookAtAllLines()
}

// currentRecovery is zero unless the store grants nothing now.
func (e *Engine) currentRecovery() backend.Recovery {
	if !e.wait.isSet() {
		return backend.Recovery{}
	}
	return e.latestRecovery()
}

func (e *Engine) latestRecovery() backend.Recovery {
	r := e.waitingOut
	r.Remaining = max(e.wait.at-e.now, time.Millisecond)
	return r
}

func (e *Engine) noteRecoveryBeforeGrants(r backend.Recovery) {
	if r.Cause == "" {
		e.beforeGrants = nil
	} else if e.beforeGrants == nil || *e.beforeGrants != r {
		e.beforeGrants = &r
	}
}
