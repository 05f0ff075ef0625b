// Package dispatch turns the engine's calls into calls on a backend.
package dispatch

import (
	"context"
	"errors"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine"
)

// Open makes an OpOpen call.
func Open(ctx context.Context, store backend.Backend, req backend.OpenRequest) (reply engine.Reply) {
	reply.Open, reply.Err = store.OpenSession(ctx, req)
	switch {
	case reply.Err != nil:
	case reply.Open.Session == nil:
		reply.Err = errors.New("the backend returned neither a session nor an error")
	default:
		reply.SessionID = reply.Open.Session.ID()
	}
	return reply
}

// Do makes any other call.
func Do(ctx context.Context, store backend.Backend, call *engine.Call) (reply engine.Reply) {
	switch session := call.Session(); call.Op {
	case engine.OpKeepAlive:
		reply.KeepAlive, reply.Err = session.KeepAlive(ctx, backend.KeepAliveRequest{Names: call.Names, Groups: call.Groups})
	case engine.OpAcquire:
		reply.Acquire, reply.Err = session.Acquire(ctx, backend.AcquireRequest{Names: call.Names})
	case engine.OpRelease:
		reply.Release, reply.Err = session.Release(ctx, backend.ReleaseRequest{Leases: call.Leases})
	case engine.OpHolders:
		reply.Holders, reply.Err = store.Holders(ctx, backend.HoldersRequest{Names: call.Names})
	case engine.OpMembers:
		reply.Members, reply.Err = store.Members(ctx, backend.MembersRequest{Groups: call.Groups})
	case engine.OpJoin:
		reply.Err = session.Join(ctx, backend.MembershipRequest{Groups: call.Groups})
	case engine.OpLeave:
		reply.Err = session.Leave(ctx, backend.MembershipRequest{Groups: call.Groups})
	case engine.OpWatch:
		watcher := session.(backend.Watcher)
		watcher.Unwatch(call.Unwatch)
		watcher.Watch(backend.WatchRequest{Names: call.Names, Groups: call.Groups})
	case engine.OpClose:
		reply.Err = session.Close(ctx)
	}
	return reply
}
