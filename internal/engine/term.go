package engine

import (
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/backend"
)

// Reason is why a term ended. It is zero while the term lasts.
type Reason int32

// The reasons. The first two are voluntary.
const (
	Stopped Reason = iota + 1
	SteppedDown
	DeadlinePassed
	SessionExpired
	TakenOver
)

// IsLoss says that the term ended against the node's will.
func (r Reason) IsLoss() bool { return r > SteppedDown }

// Term is one tenure of a name. It is safe for concurrent use, and takes no lock.
type Term struct {
	Name  string
	Token int64
	// Recovery is the store's latest before the grant, or nil.
	Recovery *backend.Recovery
	Kind     Kind
	Shared   bool

	reason     atomic.Int32
	aloneUntil Time
	session    *session
	bid        *bid
}

// Remaining is how long the term is valid from now. Once it has answered zero,
// it always does.
func (t *Term) Remaining(now Time) time.Duration {
	if t.reason.Load() != 0 {
		return 0
	}
	left := t.session.deadline.remaining(now)
	if left == 0 {
		t.end(DeadlinePassed)
	}
	return left
}

// Reason is why the term is known to have ended. It changes once more if the
// release finds that the lease had been lost.
func (t *Term) Reason() Reason { return Reason(t.reason.Load()) }

// AloneUntil is a time before which no other node had a later term of the name,
// unless it was freed by force. It is for a term that has been revoked, and unlike
// the other methods it needs the engine's lock.
func (t *Term) AloneUntil() Time { return t.aloneUntil }

// Role is the one that the term was granted to.
func (t *Term) Role() *Role { return t.bid.role }

// Partition is 0 outside a group.
func (t *Term) Partition() int { return int(t.bid.partition) }

// StateStore belongs to the session that the term was granted to, and may be nil.
func (t *Term) StateStore() backend.StateStore { return t.session.abilities.StateStore }

// ControlStore does too.
func (t *Term) ControlStore() backend.ControlStore { return t.session.abilities.ControlStore }

// SessionID is that session's id.
func (t *Term) SessionID() string { return t.session.id }

// end keeps the first reason.
func (t *Term) end(reason Reason) { t.reason.CompareAndSwap(0, int32(reason)) }

// deadline is the time until which a session is trusted. Whoever sees it pass
// sets it to zero for good, so an extension that was under way cannot undo an
// answer that has been given.
type deadline struct{ at atomic.Int64 }

func (d *deadline) remaining(now Time) time.Duration {
	for {
		at := d.at.Load()
		if Time(at) > now {
			return Time(at) - now
		}
		if d.at.CompareAndSwap(at, 0) {
			return 0
		}
	}
}

// extend never shortens the deadline, and reports false if it has passed.
func (d *deadline) extend(to Time) bool {
	at := d.at.Load()
	return at != 0 && d.at.CompareAndSwap(at, max(at, int64(to)))
}
