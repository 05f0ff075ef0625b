package simba

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/internal/engine"
	"github.com/simba-go/simba/internal/store/fencing"
)

// Reason is why a term ended.
type Reason string

// The reasons. The first two are this node's own choice; the others are losses.
const (
	// ReasonStopped follows a stop, a release or a shutdown.
	ReasonStopped Reason = "stopped"
	// ReasonSteppedDown follows a step-down, a rebalance or failed work.
	ReasonSteppedDown Reason = "stepped_down"
	// ReasonDeadlinePassed means that no keep-alive was confirmed in time.
	ReasonDeadlinePassed Reason = "deadline_passed"
	// ReasonSessionExpired means that the store no longer knows the session.
	ReasonSessionExpired Reason = "session_expired"
	// ReasonTakenOver means that the session lives but the lease is not its own
	// any more, as after a release by force.
	ReasonTakenOver Reason = "taken_over"
)

var reasons = [...]Reason{
	engine.Stopped:        ReasonStopped,
	engine.SteppedDown:    ReasonSteppedDown,
	engine.DeadlinePassed: ReasonDeadlinePassed,
	engine.SessionExpired: ReasonSessionExpired,
	engine.TakenOver:      ReasonTakenOver,
}

// Kind is what a term was won in.
type Kind string

// The kinds of term.
const (
	KindElection Kind = "election"
	KindLock     Kind = "lock"
	KindGroup    Kind = "group"
)

var kinds = [...]Kind{engine.Election: KindElection, engine.Lock: KindLock, engine.Group: KindGroup}

// Term is one unbroken tenure of a name by this client. Once it has ended it is
// never valid again: a later tenure is another Term, with a higher token. It is
// safe for concurrent use.
type Term struct {
	core   *engine.Term
	client *Client
	role   *role
	life   atomic.Pointer[life] // made on first use, which most locks never come to
	writes atomic.Pointer[stateWrites]
	lead   *lead // nil unless it keeps a journal

	// The client's lock guards these.
	stopWork context.CancelCauseFunc // nil if no work runs under it
	revoked  bool
}

// life is the context of a term.
type life struct {
	ctx context.Context
	end context.CancelCauseFunc
}

// Name is the name of the lease. For a partition it is "GROUP.PARTITION".
func (t *Term) Name() string { return t.core.Name }

// Token is the fencing token: positive, and higher than that of every earlier
// term of the name, unless both are [Term.Shared]. A resource that refuses tokens below the highest it has
// seen is safe from a holder that was paused.
func (t *Term) Token() int64 { return t.core.Token }

// Partitions is the count of partitions that the term's group works with, and 0 for any other term.
func (t *Term) Partitions() int { return t.core.Role().Partitions }

// Valid says whether the term holds at this instant. It reads the clock, so it
// is right even just after a pause, and it is cheap enough for a tight loop.
func (t *Term) Valid() bool { return t.Remaining() > 0 }

// Remaining is how long the term stays valid without another keep-alive, or
// zero if it has ended.
func (t *Term) Remaining() time.Duration { return t.core.Remaining(t.client.clock.Now()) }

// EnsureValid returns an error that matches [ErrTermExpired] unless the term is
// valid for at least d more. Just before a keep-alive a healthy term has about
// the lease duration less the renew interval left, so ask for less than that.
func (t *Term) EnsureValid(d time.Duration) error {
	if left := t.Remaining(); left == 0 || left < d {
		return t.expired(left)
	}
	return nil
}

// Context ends when the term does and not before, so it outlasts the context of
// work that is draining. Its cause matches [ErrTermExpired].
func (t *Term) Context() context.Context {
	if l := t.life.Load(); l != nil {
		return l.ctx
	}
	t.client.mu.Lock()
	defer t.client.mu.Unlock()
	if t.life.Load() == nil {
		ctx, end := context.WithCancelCause(fencing.With(t.heldIn(t.role.values()), fenceable{t}))
		if t.revoked {
			end(t.expired(0))
		}
		t.life.Store(&life{ctx, end})
	}
	return t.life.Load().ctx
}

// Done is closed when the term has ended. After a pause it may lag behind
// [Term.Valid] for a moment.
func (t *Term) Done() <-chan struct{} { return t.Context().Done() }

// Forfeit ends the term at once as a loss, with [ReasonDeadlinePassed]. It is for a
// holder that has stopped its work because too little time was left, and does
// nothing to a term that has ended.
func (t *Term) Forfeit() { t.client.step(func() { t.client.engine.Forfeit(t.core) }) }

// Reason is why the term ended, or empty while it is valid. It becomes a loss if the
// release finds that the lease had been lost since the last keep-alive.
func (t *Term) Reason() Reason {
	if t.Valid() {
		return ""
	}
	return reasons[t.core.Reason()]
}

func (t *Term) expired(left time.Duration) *TermExpiredError {
	return &TermExpiredError{Name: t.Name(), Token: t.Token(), Reason: reasons[t.core.Reason()], Remaining: left}
}

// loss is the error of a term that ended against this node's will, or else nil.
func (t *Term) loss() error {
	if !t.core.Reason().IsLoss() {
		return nil
	}
	return t.expired(0)
}

func (t *Term) drain() {
	if t.stopWork != nil {
		t.stopWork(ErrDraining)
	}
}

func (t *Term) revoke() {
	t.revoked = true
	if l := t.life.Load(); l != nil {
		l.end(t.expired(0))
	}
	if t.stopWork != nil {
		t.stopWork(t.expired(0))
	}
}

func (t *Term) event(of EventType) Event {
	event := Event{Type: of, Session: t.core.SessionID(), Name: t.Name(), Kind: kinds[t.core.Kind], Token: t.Token(), Shared: t.Shared()}
	if t.core.Kind == engine.Group {
		event.Group, event.Partition = t.core.Role().Name, t.core.Partition()
	}
	return event
}
