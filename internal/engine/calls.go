package engine

import (
	"errors"
	"time"

	"github.com/simba-go/simba/backend"
)

// ErrNoAnswer stands in for the store's error when it has given none.
var ErrNoAnswer = errors.New("no answer from the store")

// Op is a method of the backend contract.
type Op uint8

// The operations. OpWatch stands for Unwatch followed by Watch.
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
)

// Call is a request to the store. Its fields do not change.
type Call struct {
	Op Op
	// Timeout is when to cancel the call. The engine does not rely on that.
	Timeout time.Duration
	Names   []string
	Groups  []string
	Leases  []backend.Lease
	Unwatch backend.WatchRequest

	session *session
	sentAt  Time
	serial  uint64
}

// Session is the session to make the call on. OpOpen has none.
func (c *Call) Session() backend.Session { return c.session.handle }

// BatchSize is how many leases the call acquires or releases.
func (c *Call) BatchSize() int {
	if c.Op == OpAcquire {
		return len(c.Names)
	}
	return len(c.Leases)
}

// Reply is the outcome of a [Call]: an error, or the result of its operation.
type Reply struct {
	Err       error
	Open      backend.OpenResult
	SessionID string
	KeepAlive backend.KeepAliveResult
	Acquire   backend.AcquireResult
	Release   backend.ReleaseResult
	Holders   backend.HoldersResult
	Members   backend.MembersResult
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
	case !e.freeLane(call, reply.Err):
		// Only the current attempt counts. A keep-alive finds what this one left.
	case call.Op == OpAcquire:
		e.acquired(call, reply)
	case call.Op == OpRelease:
		e.released(call, reply)
	case call.Op == OpHolders:
		e.polled(call, reply)
	case call.Op == OpMembers:
		e.membersRead(call, reply)
	case call.Op == OpJoin || call.Op == OpLeave:
		e.membershipChanged(call, reply)
	}
}
