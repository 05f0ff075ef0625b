package simba

import (
	"errors"
	"fmt"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/fencing"
)

// Errors to test for with [errors.Is]. Those returned also carry the name that
// they concern.
var (
	// ErrTermExpired means that a term has ended. See [TermExpiredError].
	ErrTermExpired = fencing.ErrTermExpired
	// ErrHeld means that someone else has the lock. See [HeldError].
	ErrHeld = errors.New("held")
	// ErrUnavailable means that the store failed or did not answer. See
	// [UnavailableError].
	ErrUnavailable = errors.New("store unavailable")
	// ErrRefused comes with ErrUnavailable, and means that trying again will not help until
	// a person has acted: the login is wrong, a right is missing, or a record is damaged.
	ErrRefused = backend.ErrRefused
	// ErrRecovering comes with ErrUnavailable, and means that the store grants nothing
	// for a while because it may have lost writes. See [RecoveringError].
	ErrRecovering = backend.ErrRecovering
	// ErrInvalidName means that a name breaks the rule of [ValidateName].
	ErrInvalidName = names.ErrInvalid
	// ErrAlreadyStarted means that this client already runs that election or group.
	ErrAlreadyStarted = engine.ErrAlreadyStarted
	// ErrClosed means that the client has been closed, or is closing.
	ErrClosed = engine.ErrClosed
	// ErrDraining is the [context.Cause] of work that is asked to return because
	// of a stop, a step-down or a rebalance. Its term is still valid.
	ErrDraining = errors.New("draining")
	// ErrDrainTimeout means that some work had not returned by the drain timeout.
	// Its term has ended and its lease is given up all the same.
	ErrDrainTimeout = errors.New("the work did not return within the drain timeout")
	// ErrLimitMismatch means that others share a name under another limit. See [LimitError].
	ErrLimitMismatch = errors.New("the limits disagree")
	// ErrSharedTerm means that a call needs a name to itself, and was made under a shared
	// lock or a semaphore.
	ErrSharedTerm = fencing.ErrSharedTerm
	// ErrNoTick means that [Lock.Once] was called too far from any tick.
	ErrNoTick = calendar.ErrNoTick
	// ErrTickInDoubt means that the store lost writes after a tick was due, so that
	// the tick may have run although the run record does not show it.
	ErrTickInDoubt = calendar.ErrInDoubt
	// ErrUnknownJob means that the store has no record of a name, and that no node stands for it.
	ErrUnknownJob = errors.New("no such job")
	// ErrNotObeyed means that nobody would act on a request: the holder is a node of the JVM or of an
	// older release, or the name is not of the kind that the request is for.
	ErrNotObeyed = errors.New("the request would be ignored")
	// ErrPaused means that a run did not start because of [Job.Pause].
	ErrPaused = calendar.ErrPaused
	// ErrRunFailed means that a run which [WaitForRun] waited for did not complete.
	ErrRunFailed = errors.New("the run did not complete")
	// ErrInUse means that [Job.Forget] found the name held, or a node that stands for it.
	ErrInUse = errors.New("in use")
	// ErrNoStandby means that [Election.Handover] found no node to take over.
	ErrNoStandby = errors.New("no standby")
	// ErrStateAhead means that a name's checkpoint or run record was stored under a
	// higher token than the store now grants. No term can replace it until an operator
	// has mended that: see simba doctor.
	ErrStateAhead = calendar.ErrStampAhead
)

// RecoveringError matches [ErrRecovering], and says why and for how long.
type RecoveringError = backend.RecoveringError

// TermExpiredError matches [ErrTermExpired].
type TermExpiredError struct {
	Name  string
	Token int64
	// Reason is empty if [Term.EnsureValid] found the term valid, but with less
	// time than was asked for.
	Reason Reason
	// Remaining is that time.
	Remaining time.Duration
}

func (e *TermExpiredError) Error() string {
	if e.Reason == "" {
		return fmt.Sprintf("simba: term %d of %q has only %v left", e.Token, e.Name, e.Remaining.Round(time.Millisecond))
	}
	return fmt.Sprintf("simba: term %d of %q has ended: %s", e.Token, e.Name, e.Reason)
}

// Is matches [ErrTermExpired].
func (e *TermExpiredError) Is(target error) bool { return target == ErrTermExpired }

// HeldError matches [ErrHeld].
type HeldError struct {
	Name string
	// Holder was the last one seen. It is zero if the lock was changing hands,
	// and may lack the metadata, which [Lock.Holders] reads.
	Holder Holder
	// LaterTick is set instead if [Lock.Once] found that tick claimed, which is later
	// than its own.
	LaterTick time.Time
}

func (e *HeldError) Error() string {
	if !e.LaterTick.IsZero() {
		return fmt.Sprintf("simba: %q is held for the later tick at %s, which was claimed", e.Name, e.LaterTick.Format(time.RFC3339))
	}
	switch {
	case e.Holder.Self:
		return fmt.Sprintf("simba: %q is held by this client; a lock is not reentrant", e.Name)
	case e.Holder.Shared:
		return fmt.Sprintf("simba: %q is held by shared holders", e.Name)
	case e.Holder.Session == "":
		return fmt.Sprintf("simba: %q is held or changing hands, or others wait for it", e.Name)
	}
	return fmt.Sprintf("simba: %q is held by session %q with token %d", e.Name, e.Holder.Session, e.Holder.Token)
}

// Is matches [ErrHeld].
func (e *HeldError) Is(target error) bool { return target == ErrHeld }

// UnavailableError matches [ErrUnavailable], and wraps the store's error.
type UnavailableError struct {
	// Name is empty if the call concerned the whole client.
	Name string
	Err  error
}

func (e *UnavailableError) Error() string {
	if e.Name == "" {
		return fmt.Sprintf("simba: %v: %v", ErrUnavailable, e.Err)
	}
	return fmt.Sprintf("simba: %q: %v: %v", e.Name, ErrUnavailable, e.Err)
}

// Is matches [ErrUnavailable].
func (e *UnavailableError) Is(target error) bool { return target == ErrUnavailable }

// Unwrap returns the store's error.
func (e *UnavailableError) Unwrap() error { return e.Err }

func named(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("simba: %q: %w", name, err)
}

// outOfTime says both that a wait ended and what it was waiting for.
func outOfTime(cause, contextErr error) error {
	return fmt.Errorf("%w (%w)", cause, contextErr)
}

var errNilWork = errors.New("the work function is nil")
