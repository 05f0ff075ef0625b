package backendtest

import (
	"context"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/memstore"
)

// hook stands in for one call; next is the sound one.
type hook[Req, Res any] func(s *faultySession, req Req, next func(Req) (Res, error)) (Res, error)

func (h hook[Req, Res]) call(ctx context.Context, s *faultySession, req Req, sound func(context.Context, Req) (Res, error)) (Res, error) {
	if h == nil {
		return sound(ctx, req)
	}
	return h(s, req, func(req Req) (Res, error) { return sound(ctx, req) })
}

// faults spoils a memory store.
type faults struct {
	cfg       memstore.Config
	open      func(*backend.OpenRequest)
	keepAlive hook[backend.KeepAliveRequest, backend.KeepAliveResult]
	acquire   hook[backend.AcquireRequest, backend.AcquireResult]
	release   hook[backend.ReleaseRequest, backend.ReleaseResult]
	read      hook[backend.ReadStateRequest, backend.ReadStateResult]
	list      hook[backend.ListRequest, backend.ListResult]
	breakOne  func(*faultyStore, *backend.Lease)
	write     func(*faultySession, *backend.WriteStateRequest)
	noLeave   bool
	noClose   bool
}

type faultyStore struct {
	*memstore.Store
	faults
}

func (f faults) store() *faultyStore { return &faultyStore{memstore.New(f.cfg), f} }

func (f *faultyStore) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	asked := req.LeaseDuration
	if f.open != nil {
		f.open(&req)
	}
	res, err := f.Store.OpenSession(ctx, req)
	if err == nil {
		res.Session = &faultySession{res.Session.(fullSession), f, asked}
		res.Remaining = asked
	}
	return res, err
}

func (f *faultyStore) List(ctx context.Context, req backend.ListRequest) (backend.ListResult, error) {
	return f.list.call(ctx, nil, req, f.Store.List)
}

func (f *faultyStore) Break(ctx context.Context, req backend.BreakRequest) (backend.BreakResult, error) {
	if f.breakOne != nil {
		f.breakOne(f, &req.Lease)
	}
	return f.Store.Break(ctx, req)
}

// current is the name's present grant, whose token is 0 if there is none.
func (f *faultyStore) current(name string) backend.Lease {
	res, _ := f.Holders(context.Background(), backend.HoldersRequest{Names: []string{name}})
	return backend.Lease{Name: name, Token: res.Holders[name].Token}
}

func (f *faultyStore) free(lease backend.Lease) {
	_, _ = f.Store.Break(context.Background(), backend.BreakRequest{Lease: lease})
}

type fullSession interface {
	backend.Session
	backend.Watcher
	backend.StateStore
}

type faultySession struct {
	fullSession
	store *faultyStore
	lease time.Duration
}

func (s *faultySession) KeepAlive(ctx context.Context, req backend.KeepAliveRequest) (backend.KeepAliveResult, error) {
	return s.store.keepAlive.call(ctx, s, req, s.fullSession.KeepAlive)
}

func (s *faultySession) Acquire(ctx context.Context, req backend.AcquireRequest) (backend.AcquireResult, error) {
	return s.store.acquire.call(ctx, s, req, s.fullSession.Acquire)
}

func (s *faultySession) Release(ctx context.Context, req backend.ReleaseRequest) (backend.ReleaseResult, error) {
	return s.store.release.call(ctx, s, req, s.fullSession.Release)
}

func (s *faultySession) ReadState(ctx context.Context, req backend.ReadStateRequest) (backend.ReadStateResult, error) {
	return s.store.read.call(ctx, s, req, s.fullSession.ReadState)
}

func (s *faultySession) WriteState(ctx context.Context, req backend.WriteStateRequest) error {
	if s.store.write != nil {
		s.store.write(s, &req)
	}
	return s.fullSession.WriteState(ctx, req)
}

func (s *faultySession) Leave(ctx context.Context, req backend.MembershipRequest) error {
	if s.store.noLeave {
		return nil
	}
	return s.fullSession.Leave(ctx, req)
}

func (s *faultySession) Close(ctx context.Context) error {
	if s.store.noClose {
		return nil
	}
	return s.fullSession.Close(ctx)
}
