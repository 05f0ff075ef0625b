// Package dispatch turns the engine's calls into calls on a backend.
package dispatch

import (
	"context"
	"errors"
	"slices"
	"time"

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
		reply.KeepAlive, reply.Err = session.KeepAlive(ctx, backend.KeepAliveRequest{Names: call.Names, Groups: call.Groups, Tickets: call.Tickets, Loss: call.Loss})
	case engine.OpAcquire:
		reply.Acquire, reply.Err = session.Acquire(ctx, backend.AcquireRequest{Names: call.Names})
		if call.ThenControls && slices.ContainsFunc(reply.Acquire.Answers, isGrant) {
			reply.ControlsErr = readControls(ctx, call, &reply)
		}
	case engine.OpRelease:
		reply.Release, reply.Err = session.Release(ctx, backend.ReleaseRequest{Leases: call.Leases})
	case engine.OpQueue:
		reply.Queue, reply.Err = call.Queuer().Queue(ctx, backend.QueueRequest{Tickets: call.Queue})
		if call.ThenControls && slices.ContainsFunc(reply.Queue.Answers, func(a backend.TicketAnswer) bool { return isGrant(a.Answer) }) {
			reply.ControlsErr = readControls(ctx, call, &reply)
		}
	case engine.OpDequeue:
		reply.Dequeue, reply.Err = call.Queuer().Dequeue(ctx, backend.DequeueRequest{Tickets: call.Tickets})
	case engine.OpHolders, engine.OpPartitions, engine.OpObserve:
		reply.Holders, reply.Err = store.Holders(ctx, backend.HoldersRequest{Names: call.Names, Metadata: call.Op == engine.OpObserve})
	case engine.OpMembers, engine.OpStandbys:
		reply.Members, reply.Err = store.Members(ctx, backend.MembersRequest{Groups: call.Groups, Sessions: call.Sessions})
	case engine.OpJoin:
		reply.Err = session.Join(ctx, backend.MembershipRequest{Groups: call.Groups})
	case engine.OpLeave:
		reply.Err = session.Leave(ctx, backend.MembershipRequest{Groups: call.Groups})
	case engine.OpWatch:
		watcher := call.Watcher()
		watcher.Unwatch(call.Unwatch)
		watcher.Watch(backend.WatchRequest{Names: call.Names, Groups: call.Groups, Controls: call.WatchControls})
	case engine.OpReadControls:
		reply.Err = readControls(ctx, call, &reply)
	case engine.OpWriteControl:
		reply.Err = call.ControlStore().WriteControl(ctx, *call.Control)
	case engine.OpClose:
		reply.Err = session.Close(ctx)
	}
	return reply
}

func isGrant(answer backend.Answer) bool { return answer.Outcome == backend.Granted }

func readControls(ctx context.Context, call *engine.Call, reply *engine.Reply) (err error) {
	reply.Controls, err = ReadControls(ctx, call.ControlStore(), backend.ReadControlsRequest{Unless: call.Unless})
	reply.ReadControls, reply.NoControls = true, errors.Is(err, errors.ErrUnsupported)
	if reply.NoControls {
		return nil
	}
	return err
}

// ReadControls gives the node's time where the store has none.
func ReadControls(ctx context.Context, store backend.ControlStore, req backend.ReadControlsRequest) (backend.ReadControlsResult, error) {
	res, err := store.ReadControls(ctx, req)
	if res.StoreTime.IsZero() {
		res.StoreTime = time.Now().Round(0)
	}
	return res, err
}
