package faultlink

import (
	"context"
	"errors"

	"github.com/simba-go/simba/backend"
)

var errNeverLanded = errors.New("faultlink: the fault returned nil for a call that did not land")

func through[Request, Result any](ctx context.Context, l *Link, method string, call func(context.Context, Request) (Result, error), req Request) (Result, error) {
	l.mu.Lock()
	l.counts[method]++
	fault := l.fault
	l.mu.Unlock()
	if fault == nil {
		return call(ctx, req)
	}
	var none Result
	first := make(chan Result, 1)
	if err := fault(ctx, method, func() error {
		result, err := call(context.WithoutCancel(ctx), req)
		select {
		case first <- result:
		default:
		}
		return err
	}); err != nil {
		return none, err
	}
	select {
	case result := <-first:
		return result, nil
	default:
		return none, errNeverLanded
	}
}

func throughWithoutResult[Request any](ctx context.Context, l *Link, method string, call func(context.Context, Request) error, req Request) error {
	_, err := through(ctx, l, method, func(ctx context.Context, req Request) (struct{}, error) { return struct{}{}, call(ctx, req) }, req)
	return err
}

// Validate implements backend.Validator.
func (l *Link) Validate() error {
	if validator, ok := l.store.(backend.Validator); ok {
		return validator.Validate()
	}
	return nil
}

// OpenSession implements backend.Backend.
func (l *Link) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	notify := req.Notify
	req.Notify = func(hint backend.Hint) {
		l.mu.Lock()
		muted := l.muted
		l.mu.Unlock()
		if !muted && notify != nil {
			notify(hint)
		}
	}
	res, err := through(ctx, l, "OpenSession", l.store.OpenSession, req)
	if err != nil {
		return res, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.notify, res.Abilities, res.Session = notify, res.Offered(), session{res.Session, l}
	if queues := res.Abilities.Queuer; queues != nil {
		res.Abilities.Queuer = queuer{queues, l}
	}
	if controls := res.Abilities.ControlStore; controls != nil {
		res.Abilities.ControlStore = controlStore{controls, l}
	}
	switch states := res.Abilities.StateStore.(type) {
	case backend.StateBatcher:
		res.Abilities.StateStore = stateBatcher{stateStore{states, l}, states}
	case backend.StateStore:
		res.Abilities.StateStore = stateStore{states, l}
	}
	return res, nil
}

// Holders implements backend.Backend.
func (l *Link) Holders(ctx context.Context, req backend.HoldersRequest) (backend.HoldersResult, error) {
	return through(ctx, l, "Holders", l.store.Holders, req)
}

// Members implements backend.Backend.
func (l *Link) Members(ctx context.Context, req backend.MembersRequest) (backend.MembersResult, error) {
	return through(ctx, l, "Members", l.store.Members, req)
}

type session struct {
	inner backend.Session
	link  *Link
}

func (s session) ID() string { return s.inner.ID() }

func (s session) KeepAlive(ctx context.Context, req backend.KeepAliveRequest) (backend.KeepAliveResult, error) {
	return through(ctx, s.link, "KeepAlive", s.inner.KeepAlive, req)
}

func (s session) Acquire(ctx context.Context, req backend.AcquireRequest) (backend.AcquireResult, error) {
	return through(ctx, s.link, "Acquire", s.inner.Acquire, req)
}

func (s session) Release(ctx context.Context, req backend.ReleaseRequest) (backend.ReleaseResult, error) {
	return through(ctx, s.link, "Release", s.inner.Release, req)
}

func (s session) Join(ctx context.Context, req backend.MembershipRequest) error {
	return throughWithoutResult(ctx, s.link, "Join", s.inner.Join, req)
}

func (s session) Leave(ctx context.Context, req backend.MembershipRequest) error {
	return throughWithoutResult(ctx, s.link, "Leave", s.inner.Leave, req)
}

func (s session) Close(ctx context.Context) error {
	return throughWithoutResult(ctx, s.link, "Close", func(ctx context.Context, _ struct{}) error { return s.inner.Close(ctx) }, struct{}{})
}

type stateStore struct {
	inner backend.StateStore
	link  *Link
}

func (s stateStore) ReadState(ctx context.Context, req backend.ReadStateRequest) (backend.ReadStateResult, error) {
	return through(ctx, s.link, "ReadState", s.inner.ReadState, req)
}

func (s stateStore) WriteState(ctx context.Context, req backend.WriteStateRequest) error {
	return throughWithoutResult(ctx, s.link, "WriteState", s.inner.WriteState, req)
}

// stateBatcher gives its calls the names of the single ones, so that one fault meets both.
type stateBatcher struct {
	stateStore
	inner backend.StateBatcher
}

func (s stateBatcher) ReadStates(ctx context.Context, req backend.ReadStatesRequest) (backend.ReadStatesResult, error) {
	return through(ctx, s.link, "ReadState", s.inner.ReadStates, req)
}

func (s stateBatcher) WriteStates(ctx context.Context, req backend.WriteStatesRequest) (backend.WriteStatesResult, error) {
	return through(ctx, s.link, "WriteState", s.inner.WriteStates, req)
}

type queuer struct {
	inner backend.Queuer
	link  *Link
}

func (q queuer) Queue(ctx context.Context, req backend.QueueRequest) (backend.QueueResult, error) {
	return through(ctx, q.link, "Queue", q.inner.Queue, req)
}

func (q queuer) Dequeue(ctx context.Context, req backend.DequeueRequest) (backend.DequeueResult, error) {
	return through(ctx, q.link, "Dequeue", q.inner.Dequeue, req)
}

type controlStore struct {
	inner backend.ControlStore
	link  *Link
}

func (c controlStore) ReadControls(ctx context.Context, req backend.ReadControlsRequest) (backend.ReadControlsResult, error) {
	return through(ctx, c.link, "ReadControls", c.inner.ReadControls, req)
}

func (c controlStore) WriteControl(ctx context.Context, req backend.WriteControlRequest) error {
	return throughWithoutResult(ctx, c.link, "WriteControl", c.inner.WriteControl, req)
}

func (c controlStore) DeleteState(ctx context.Context, req backend.DeleteStateRequest) error {
	return throughWithoutResult(ctx, c.link, "DeleteState", c.inner.DeleteState, req)
}
