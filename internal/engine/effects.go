package engine

import (
	"time"

	"github.com/simba-go/simba/backend"
)

// Effects is what the caller must do after a step.
type Effects struct {
	// Notices must be delivered in order, before the calls are made and before
	// the next step.
	Notices []Notice
	// Calls may run in any order and at the same time.
	Calls  []*Call
	Events []Event
}

// Runner is whoever runs a role. The engine only addresses notices to it.
type Runner interface {
	Notify(Notice)
}

// Notice tells a runner about its role.
type Notice struct {
	To   Runner
	Kind NoticeKind
	// Term is set for Elected, Finishing, Draining and Revoked.
	Term *Term
	// WaitCause is set for Refused.
	WaitCause *WaitCause
	// TimedOut is set for Drained if some work was not waited for.
	TimedOut bool
}

// NoticeKind classifies a [Notice].
type NoticeKind uint8

const (
	// Elected starts a term's work. The runner answers with [Engine.WorkDone].
	Elected NoticeKind = iota + 1
	// Finishing asks scheduled work to return once no run is in progress.
	Finishing
	// Draining asks the work to return, while its term stays valid.
	Draining
	// Revoked says that a term has ended.
	Revoked
	// Refused says that the one attempt of a role failed.
	Refused
	// Drained says that a stopped role has no term left.
	Drained
	// Finished follows Drained once the store has nothing left of the role, or
	// the session is gone.
	Finished
	// OrdersChanged tells scheduled work to look at [Engine.Orders].
	OrdersChanged
	// Observed says that an [Observation] has changed.
	Observed
	// Outdated says that it has been emptied.
	Outdated
)

// WaitCause is why a bid has no term.
type WaitCause struct {
	// Err is set if the store is at fault. Otherwise the name is taken.
	Err error
	// Holder is zero if it is not known.
	Holder backend.Holder
	// Own says that this client holds the name, or a share of it.
	Own bool
	// Mismatch says instead that others share the name under another Limit.
	Mismatch bool
	Limit    int
}

// Event is something that an observer may want to know.
type Event struct {
	Kind    EventKind
	Session string
	// Name and Role are set if the event concerns a lease or a group.
	Name    string
	Role    Kind
	Token   int64
	Shared  bool
	Reason  Reason
	Latency time.Duration
	Err     error
}

// EventKind classifies an [Event].
type EventKind uint8

// The kinds of event.
const (
	SessionOpened EventKind = iota + 1
	SessionFailed
	SessionRenewed
	SessionSuspended
	SessionEnded
	SessionClosed
	TermBegan
	TermEnded
	AcquireFailed
	DrainTimedOut
	TokenFell
	GroupMismatch
	RecoveryBegan
	RecoveryEnded
	LossFoundAtRelease
	Paused
	Resumed
	HandoverAsked
	HostDrained
	HostUndrained
	KeptWhileDrained
	ControlFailed
)

func (e *Engine) notify(n Notice) {
	e.effects.Notices = append(e.effects.Notices, n)
}

func (e *Engine) publish(event Event) {
	if e.session != nil {
		event.Session = e.session.id
	}
	e.effects.Events = append(e.effects.Events, event)
}

func (e *Engine) publishTerm(kind EventKind, t *Term) {
	event := Event{Kind: kind, Session: t.session.id, Name: t.Name, Role: t.Kind, Token: t.Token, Shared: t.Shared, Reason: t.Reason()}
	if kind == TermBegan && t.Kind == Lock {
		event.Latency = e.now - t.bid.madeAt
	}
	e.effects.Events = append(e.effects.Events, event)
}
