package simba

import (
	"errors"
	"fmt"
	"time"

	"github.com/simba-go/simba/internal/engine"
)

// Errors to test for with [errors.Is]. Those returned also carry the name that
// they concern.
var (
	// ErrTermExpired means that a term has ended. See [TermExpiredError].
	ErrTermExpired = errors.New("term expired")
	// ErrHeld means that someone else has the lock. See [HeldError].
	ErrHeld = errors.New("held")
	// ErrUnavailable means that the store failed or did not answer. See
	// [UnavailableError].
	ErrUnavailable = errors.New("store unavailable")
	// ErrInvalidName means that a name breaks the rule of [ValidateName].
	ErrInvalidName = errors.New("invalid name")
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
	// ErrNoTick means that [Lock.Once] was called too far from any tick.
	ErrNoTick = errors.New("no tick is due")
)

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
	// and may lack the metadata, which [Election.Leader] reads.
	Holder Holder
}

func (e *HeldError) Error() string {
	if e.Holder.Session == "" {
		return fmt.Sprintf("simba: %q is held or changing hands", e.Name)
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
func outOfTime(obstacle, contextErr error) error {
	return fmt.Errorf("%w (%w)", obstacle, contextErr)
}

var errNilWork = errors.New("the work function is nil")
