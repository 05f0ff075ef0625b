package simba

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/simba-go/simba/internal/engine"
)

// Lock is mutual exclusion on a name, among clients and among the goroutines of
// one client. Waiters are served in the order in which they came. It is not reentrant.
// The handle is cheap and keeps nothing, so names may come from data.
type Lock struct {
	client   *Client
	name     string
	settings roleSettings
	shared   bool
	limit    int
	invalid  error
}

// Lock returns a handle, and does not acquire. A bad name is reported by the
// handle's methods.
func (c *Client) Lock(name string, opts ...LockOption) *Lock {
	return &Lock{client: c, name: name, settings: applyOptions(c.roleSettings(), opts)}
}

// Acquire waits for the lock. The context limits the wait, not the lock: that
// is held until it is released or lost, and a lost lock is not acquired again.
//
// If the wait ends first, the error matches the context's and also [ErrHeld] or
// [ErrUnavailable], so that a busy lock is not mistaken for a failed store.
func (l *Lock) Acquire(ctx context.Context, opts ...AcquireOption) (*LockTerm, error) {
	return l.acquire(ctx, applyOptions(l.settings, opts), nil)
}

// TryAcquire makes one attempt, and returns [ErrHeld] or [ErrUnavailable] if it
// fails. It passes nobody who waits. On a new client it first waits, within ctx, for one attempt to open a session.
func (l *Lock) TryAcquire(ctx context.Context, opts ...AcquireOption) (*LockTerm, error) {
	s := applyOptions(l.settings, opts)
	s.try = true
	return l.acquire(ctx, s, nil)
}

// Do acquires the lock, runs work, and releases it. The work's context also ends
// with ctx; [MaxWait] limits the wait alone.
//
// It returns the work's error. If the lock was lost meanwhile, the error matches
// [ErrTermExpired], even if the work returned nil. If the work outlasts the end
// of its context by the drain timeout, Do leaves it running and returns
// [ErrDrainTimeout]. If the work panics, Do releases the lock and panics too.
func (l *Lock) Do(ctx context.Context, work Work, opts ...AcquireOption) error {
	if work == nil {
		return named(l.name, errNilWork)
	}
	return l.do(ctx, applyOptions(l.settings, opts), func(ctx context.Context, t *Term) error {
		_, err := t.perform(ctx, 0, work)
		return err
	})
}

func (l *Lock) do(ctx context.Context, s roleSettings, work Work) error {
	result := make(chan error, 1)
	held, err := l.acquire(ctx, s, func(ctx context.Context, t *Term) { result <- work(ctx, t) })
	if err != nil {
		return err
	}
	r := held.role
	drained := l.client.await(&r.end.drained)
	select {
	case <-ctx.Done():
		r.stop()
		<-drained
	case <-drained:
	}
	if err := r.wait(); err != nil {
		return errors.Join(err, held.loss())
	}
	err = <-result
	if panicked, ok := errors.AsType[*panicError](err); ok {
		panic(panicked.value)
	}
	if lost := held.loss(); lost != nil && !errors.Is(err, ErrTermExpired) {
		return errors.Join(lost, err)
	}
	return err
}

// acquire waits for a term. If there is work, it runs under the term from the
// moment of the grant.
func (l *Lock) acquire(ctx context.Context, s roleSettings, work func(context.Context, *Term)) (_ *LockTerm, err error) {
	if err := cmp.Or(ValidateName(l.name), l.invalid, named(l.name, s.validate())); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, named(l.name, ctx.Err())
	}
	l.warnOfReentry(ctx)
	_, end := l.client.begin(ctx, Activity{Type: ActivityWait, Name: l.name, Kind: KindLock, Shared: l.shared})
	began := l.client.clock.Now()
	defer func() {
		if end("", err); err != nil {
			l.client.events.publish(Event{
				Type: EventWaitAbandoned, Name: l.name, Kind: KindLock, Shared: l.shared, Duration: l.client.clock.Now() - began, Err: err,
			})
		}
	}()
	spec := engine.Role{
		Kind: engine.Lock, Style: engine.Handle, Name: l.name, Shared: l.shared, Limit: l.limit,
		DrainTimeout: s.drain, Try: s.try, WaitEnds: l.client.endOfWait(ctx, s.maxWait),
	}
	if work != nil {
		spec.Style = engine.Work
	}
	r := l.client.newRole(ctx, spec)
	if s.once != nil {
		r.giveDuty(s, s.once)
	}
	if work != nil {
		r.begin = func(t *Term) { r.launch(ctx, t, func(ctx context.Context) { work(ctx, t) }) }
	}
	decided := r.decided.done()
	if err := r.start(); err != nil {
		return nil, err
	}

	wait := ctx
	if s.maxWait > 0 {
		var cancel context.CancelFunc
		wait, cancel = context.WithTimeout(ctx, s.maxWait)
		defer cancel()
	}
	select {
	case <-decided:
	case <-wait.Done():
		if err := r.giveUp(wait.Err()); err != nil {
			return nil, err
		}
	}
	switch {
	case r.held.Term != nil:
		return &r.held, nil
	case r.fatal != nil:
		return nil, r.fatal
	}
	return nil, named(l.name, ErrClosed)
}

// endOfWait is on the client's clock. It is not positive if there is no end, or none that fits.
func (c *Client) endOfWait(ctx context.Context, maxWait time.Duration) engine.Time {
	if deadline, ok := ctx.Deadline(); ok {
		if left := time.Until(deadline); maxWait <= 0 || left < maxWait {
			maxWait = left
		}
	}
	if maxWait <= 0 {
		return 0
	}
	return c.clock.Now() + maxWait
}

// giveUp ends a wait for a lock, and returns nil if that was over already.
func (r *role) giveUp(waitErr error) (err error) {
	r.client.step(func() {
		if cause, waiting := r.client.engine.GiveUp(&r.Role); waiting {
			err = outOfTime(r.waitError(cause), waitErr)
		}
	})
	return err
}

// waitError needs the client's lock.
func (r *role) waitError(cause engine.WaitCause) error {
	switch {
	case cause.Mismatch:
		return &LimitError{Name: r.Name, Limit: r.Limit, InUse: cause.Limit}
	case errors.Is(cause.Err, errors.ErrUnsupported):
		return named(r.Name, cause.Err) // no outage, so trying again does not help
	case cause.Err != nil:
		return &UnavailableError{Name: r.Name, Err: cause.Err}
	}
	holder := holderOf(cause.Holder, r.client.engine.Session().ID)
	holder.Self = holder.Self || cause.Own
	return &HeldError{Name: r.Name, Holder: holder}
}

// LockTerm is the term of an acquired lock. It must be released, from any
// goroutine, and may be released any number of times.
type LockTerm struct{ *Term }

// Release ends the term at once, and waits until the store has freed the lease.
// The context only limits that wait: the release goes on behind it.
//
// If the lock had been lost, even since the last keep-alive, the error matches
// [ErrTermExpired].
func (t *LockTerm) Release(ctx context.Context) error {
	finished := t.startRelease()
	select {
	case <-finished:
	case <-ctx.Done():
		if !isClosed(finished) {
			return errors.Join(t.loss(), named(t.Name(), ctx.Err()))
		}
	}
	return t.loss()
}

// Close is like [LockTerm.Release], but waits for the store one second at most,
// and does not count that as an error. On a nil term it does nothing.
func (t *LockTerm) Close() error {
	if t == nil {
		return nil
	}
	awaitStore(context.Background(), t.startRelease())
	return t.loss()
}

func (t *LockTerm) startRelease() (finished <-chan struct{}) {
	t.client.step(func() {
		t.client.engine.WorkDone(t.core)
		finished = t.role.end.finished.done()
	})
	return finished
}
