package simba_test

import (
	"context"
	"sync"
	"time"

	"github.com/simba-go/simba/backend"
)

// link stands between one client and the store. It counts the calls, by the
// contract's method names, and passes each through the current fault.
type link struct {
	store backend.Backend

	mu     sync.Mutex
	fault  fault
	healed chan struct{}
	counts map[string]int
}

// fault decides what becomes of a call. It calls land to let it reach the store.
type fault func(ctx context.Context, method string, land func() error) error

func newLink(store backend.Backend) *link {
	return &link{store: store, healed: make(chan struct{}), counts: map[string]int{}}
}

func (l *link) set(f fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fault = f
}

// on applies a fault to one method alone.
func (l *link) on(method string, f func(land func() error) error) {
	l.set(func(_ context.Context, called string, land func() error) error {
		if called != method {
			return land()
		}
		return f(land)
	})
}

// once applies a fault to the next call of one method.
func (l *link) once(method string, f func(land func() error) error) {
	l.on(method, func(land func() error) error {
		l.set(nil)
		return f(land)
	})
}

func (l *link) fail() {
	l.set(func(context.Context, string, func() error) error { return errStoreDown })
}

// silence holds every call until heal, as a driver that ignores its context does.
func (l *link) silence() {
	l.mu.Lock()
	healed := l.healed
	l.mu.Unlock()
	l.set(func(context.Context, string, func() error) error {
		<-healed
		return errStoreDown
	})
}

// delay makes each call take d on the way there, and d on the way back.
func (l *link) delay(d time.Duration) {
	l.set(func(_ context.Context, _ string, land func() error) error {
		time.Sleep(d)
		defer time.Sleep(d)
		return land()
	})
}

func (l *link) heal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.healed)
	l.fault, l.healed = nil, make(chan struct{})
}

func (l *link) count(method string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts[method]
}

// loseReply lets a call land, and fails it all the same.
func loseReply(land func() error) error {
	_ = land()
	return errStoreDown
}

func through[Request, Result any](ctx context.Context, l *link, method string, call func(context.Context, Request) (Result, error), req Request) (Result, error) {
	l.mu.Lock()
	l.counts[method]++
	f := l.fault
	l.mu.Unlock()
	if f == nil {
		return call(ctx, req)
	}
	results := make(chan Result, 1)
	var none Result
	if err := f(ctx, method, func() error {
		result, err := call(context.WithoutCancel(ctx), req)
		select {
		case results <- result:
		default:
		}
		return err
	}); err != nil {
		return none, err
	}
	return <-results, nil
}

func throughWithoutResult[Request any](ctx context.Context, l *link, method string, call func(context.Context, Request) error, req Request) error {
	_, err := through(ctx, l, method, func(ctx context.Context, req Request) (struct{}, error) { return struct{}{}, call(ctx, req) }, req)
	return err
}

func (l *link) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	res, err := through(ctx, l, "OpenSession", l.store.OpenSession, req)
	if err == nil {
		res.Session = linkedSession{res.Session, l}
	}
	return res, err
}

func (l *link) Holders(ctx context.Context, req backend.HoldersRequest) (backend.HoldersResult, error) {
	return through(ctx, l, "Holders", l.store.Holders, req)
}

func (l *link) Members(ctx context.Context, req backend.MembersRequest) (backend.MembersResult, error) {
	return through(ctx, l, "Members", l.store.Members, req)
}

type linkedSession struct {
	backend.Session
	link *link
}

func (s linkedSession) KeepAlive(ctx context.Context, req backend.KeepAliveRequest) (backend.KeepAliveResult, error) {
	return through(ctx, s.link, "KeepAlive", s.Session.KeepAlive, req)
}

func (s linkedSession) Acquire(ctx context.Context, req backend.AcquireRequest) (backend.AcquireResult, error) {
	return through(ctx, s.link, "Acquire", s.Session.Acquire, req)
}

func (s linkedSession) Release(ctx context.Context, req backend.ReleaseRequest) (backend.ReleaseResult, error) {
	return through(ctx, s.link, "Release", s.Session.Release, req)
}

func (s linkedSession) Join(ctx context.Context, req backend.MembershipRequest) error {
	return throughWithoutResult(ctx, s.link, "Join", s.Session.Join, req)
}

func (s linkedSession) Leave(ctx context.Context, req backend.MembershipRequest) error {
	return throughWithoutResult(ctx, s.link, "Leave", s.Session.Leave, req)
}

func (s linkedSession) Close(ctx context.Context) error {
	return throughWithoutResult(ctx, s.link, "Close", func(ctx context.Context, _ struct{}) error { return s.Session.Close(ctx) }, struct{}{})
}

func (s linkedSession) ReadState(ctx context.Context, req backend.ReadStateRequest) (backend.ReadStateResult, error) {
	return through(ctx, s.link, "ReadState", s.Session.(backend.StateStore).ReadState, req)
}

func (s linkedSession) WriteState(ctx context.Context, req backend.WriteStateRequest) error {
	return throughWithoutResult(ctx, s.link, "WriteState", s.Session.(backend.StateStore).WriteState, req)
}

func (s linkedSession) Watch(req backend.WatchRequest) {
	if watcher, ok := s.Session.(backend.Watcher); ok {
		watcher.Watch(req)
	}
}

func (s linkedSession) Unwatch(req backend.WatchRequest) {
	if watcher, ok := s.Session.(backend.Watcher); ok {
		watcher.Unwatch(req)
	}
}
