package simba

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// Work is what runs under a term. Its context ends when the work should return:
// with the cause [ErrDraining] while the term is still valid, or with one that
// matches [ErrTermExpired] when it is not. Returning the context's error then is
// no failure.
type Work = func(ctx context.Context, t *Term) error

// PartitionWork is [Work] for one partition of a [Group], counted from 0.
type PartitionWork = func(ctx context.Context, t *Term, partition int) error

// Outcome is how one run of some work ended.
type Outcome string

// The outcomes.
const (
	// OutcomeCompleted means that the work returned nil.
	OutcomeCompleted Outcome = "completed"
	// OutcomeFailed means that it returned an error, panicked or timed out.
	OutcomeFailed Outcome = "failed"
	// OutcomeCancelled means that it gave up because of a drain or a loss.
	OutcomeCancelled Outcome = "cancelled"
)

type panicError struct {
	value any
	stack []byte
}

func (e *panicError) Error() string { return fmt.Sprintf("panic: %v\n\n%s", e.value, e.stack) }

var errGoexit = errors.New("the work called runtime.Goexit")

// protect runs the user's code, and turns its panic into an error. It uses a
// goroutine of its own, so that even runtime.Goexit comes back as one.
func protect(code func() error) error {
	result := make(chan error, 1)
	go func() {
		err := errGoexit
		defer func() {
			if value := recover(); value != nil {
				err = &panicError{value, debug.Stack()}
			}
			result <- err
		}()
		err = code()
	}()
	return <-result
}

// perform runs work once, and reports how it ended.
func (t *Term) perform(ctx context.Context, timeout time.Duration, work Work) (Outcome, error) {
	event := t.event(EventWorkStarted)
	event.Tick, _ = TickFrom(ctx)
	if t.lead != nil {
		event.runLevel = t.lead.runLevel
	}
	t.client.events.publish(event)
	limited, end := t.client.begin(ctx, Activity{
		Type: ActivityWork, Name: event.Name, Kind: event.Kind, Shared: event.Shared, Group: event.Group, Partition: event.Partition,
		Token: event.Token, Tick: event.Tick,
	})
	if timeout > 0 {
		late := event
		late.Type, late.Duration = EventWorkTimedOut, timeout
		defer time.AfterFunc(timeout, func() { t.client.events.publish(late) }).Stop()
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeoutCause(limited, timeout, fmt.Errorf("the run took more than %v: %w", timeout, context.DeadlineExceeded))
		defer cancel()
	}
	began := time.Now()
	err := protect(func() error { return work(limited, t) })

	outcome := OutcomeFailed
	switch {
	case err == nil:
		outcome = OutcomeCompleted
	case ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))),
		errors.Is(err, ErrTermExpired) && !t.Valid():
		outcome = OutcomeCancelled
	}
	event.Type, event.Outcome, event.Duration, event.Err = EventWorkCompleted, outcome, time.Since(began), err
	end(outcome, err)
	t.client.events.publish(event)
	return outcome, err
}

func timedOut(timeout time.Duration, err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("timed out after %v", timeout)
	}
	return fmt.Errorf("timed out after %v: %w", timeout, err)
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool { return sleepUnless(ctx, d, nil) }

// sleepUnless also reports false if it was nudged.
func sleepUnless(ctx context.Context, d time.Duration, nudged <-chan struct{}) bool {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		case <-nudged:
			return false
		}
	}
	return ctx.Err() == nil
}

// nudge wakes whoever sleeps on a channel with room for one, now or next.
func nudge(sleeper chan<- struct{}) {
	select {
	case sleeper <- struct{}{}:
	default:
	}
}
