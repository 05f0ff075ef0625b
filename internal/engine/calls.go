package engine

import (
	"cmp"
	"errors"
	"time"

	"github.com/simba-go/simba/backend"
)

// ErrNoAnswer stands in for the store's error when it has given none.
var ErrNoAnswer = errors.New("no answer from the store")

// Op is a method of the backend contract.
type Op uint8

// The operations. OpWatch stands for Unwatch followed by Watch. OpStandbys is
// OpMembers, and OpPartitions and OpObserve are OpHolders, for other ends.
const (
	OpOpen Op = iota + 1
	OpKeepAlive
	OpAcquire
	OpRelease
	OpHolders
	OpMembers
	OpJoin
	OpLeave
	OpWatch
	OpClose
	OpQueue
	OpDequeue
	OpReadControls
	OpWriteControl
	OpStandbys
	OpPartitions
	OpObserve
)

// Call is a request to the store. Its fields do not change.
type Call struct {
	Op Op
	// Timeout is when to cancel the call. The engine does not rely on that.
	Timeout time.Duration
	Names   []string
	Groups  []string
	Leases  []backend.Lease
	Queue   []backend.TicketRequest
	// Tickets are those to renew or to dequeue.
	Tickets []backend.Ticket
	Unwatch backend.WatchRequest
	Loss    *backend.Loss
	// Sessions makes OpMembers describe the members too.
	Sessions bool
	// ThenControls makes OpAcquire or OpQueue read the controls afterwards, if it grants anything.
	ThenControls bool
	// WatchControls is for OpWatch.
	WatchControls bool
	// Unless is the revision of the controls that is known.
	Unless  string
	Control *backend.WriteControlRequest

	roles       []*Role // that wait for the reply
	observation *Observation
	version     int64 // of the control that OpPartitions follows
	session     *session
	sentAt      Time
	serial      uint64
	tickets     []*ticket // of OpQueue and OpDequeue
}

// Session is the session to make the call on. OpOpen has none.
func (c *Call) Session() backend.Session { return c.session.handle }

// Watcher is for OpWatch.
func (c *Call) Watcher() backend.Watcher { return c.session.abilities.Watcher }

// Queuer is for OpQueue and OpDequeue.
func (c *Call) Queuer() backend.Queuer { return c.session.abilities.Queuer }

// ControlStore is for the controls.
func (c *Call) ControlStore() backend.ControlStore { return c.session.abilities.ControlStore }

// BatchSize is how many leases or tickets the call asks for or gives back.
func (c *Call) BatchSize() int {
	if c.Op == OpAcquire {
		return len(c.Names)
	}
	return len(c.Leases) + len(c.tickets)
}

// Reply is the outcome of a [Call]: an error, or the result of its operation.
type Reply struct {
	Err       error
	Open      backend.OpenResult
	SessionID string
	KeepAlive backend.KeepAliveResult
	Acquire   backend.AcquireResult
	Release   backend.ReleaseResult
	Queue     backend.QueueResult
	Dequeue   backend.DequeueResult
	Holders   backend.HoldersResult
	Members   backend.MembersResult

	// ReadControls says that the controls were asked for. Unless Err, ControlsErr or NoControls
	// is set, Controls has them, and the best time that is known.
	ReadControls bool
	Controls     backend.ReadControlsResult
	// ControlsErr is the failure of a read that followed grants.
	ControlsErr error
	// NoControls says that the store has no place for them.
	NoControls bool
}

func (e *Engine) send(s *session, call *Call) {
	call.session, call.sentAt, call.serial = s, e.now, e.nextSerial()
	e.effects.Calls = append(e.effects.Calls, call)
}

// Reply takes the outcome of a call, at most once and however late.
func (e *Engine) Reply(call *Call, reply *Reply) {
	switch {
	case call.Op == OpOpen:
		e.opened(call, reply)
	case call.session != e.session:
		// Whatever it got ends with its session.
	case errors.Is(reply.Err, backend.ErrSessionExpired):
		e.loseSession(SessionExpired, reply.Err)
	case call.Op == OpKeepAlive:
		e.keptAlive(call, reply)
	case !e.freeLane(call, cmp.Or(reply.Err, reply.ControlsErr)):
		// The call had timed out, so its answer is ignored. If it did get a lease, the
		// next keep-alive lists that, and reconcileLeases releases it.
	case call.Op == OpAcquire:
		e.grantsChecked(call, reply)
		e.acquired(call, reply)
	case call.Op == OpRelease:
		e.released(call, reply)
	case call.Op == OpQueue:
		e.grantsChecked(call, reply)
		e.queueAnswered(call, reply)
	case call.Op == OpDequeue:
		e.dequeued(call, reply)
	case call.Op == OpHolders:
		e.polled(call, reply)
	case call.Op == OpMembers:
		e.membersRead(call, reply)
	case call.Op == OpJoin || call.Op == OpLeave:
		e.membershipChanged(call, reply)
	case call.Op == OpReadControls:
		e.controlsRead(call, reply)
	case call.Op == OpWriteControl:
		e.controlWritten(call, reply)
	case call.Op == OpObserve:
		e.observed(call, reply)
	case call.Op == OpStandbys:
		e.standbysRead(call, reply)
	case call.Op == OpPartitions:
		e.partitionsRead(call, reply)
	}
}
