package etcd

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/clock"
)

// probeInterval is how long a stream may be silent before its member is asked for a sign
// of life, and how long that may take.
const probeInterval = 3 * time.Second

var errWatchEnded = errors.New("etcd ended a watch")

// runStream carries all the session's watches until one of them fails.
func (w *watcher) runStream(ctx context.Context) error {
	ctx, end := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer end()
	client, err := w.owner.connect(ctx)
	if err != nil {
		return err
	}
	parts, ctx := errgroup.WithContext(ctx)
	tooSlow := time.AfterFunc(2*probeInterval, end)
	stream, err := pb.NewWatchClient(client.ActiveConnection()).Watch(ctx, anySize)
	if tooSlow.Stop(); err != nil {
		return err
	}
	w.changeQuietly(func() {
		w.feeds = newFeeds(w.owner.layout)
		w.feeds.probe()
	})
	var silences atomic.Int32
	parts.Go(func() error { return w.send(ctx, stream) })
	parts.Go(func() error { return w.tend(ctx, &silences) })
	parts.Go(func() error { return w.receive(stream, &silences) })
	return parts.Wait()
}

// send makes the requests that others have left, so that they need not wait for the store.
func (w *watcher) send(ctx context.Context, stream pb.Watch_WatchClient) error {
	for {
		select {
		case <-w.hasRequests:
		case <-ctx.Done():
			return ctx.Err()
		}
		var unsent []*pb.WatchRequest
		var behind []*line
		w.changeQuietly(func() {
			unsent, w.feeds.unsent = w.feeds.unsent, nil
			behind = slices.Collect(maps.Keys(w.behind))
			clear(w.behind)
		})
		for _, req := range unsent {
			if err := stream.Send(req); err != nil {
				return err
			}
		}
		if err := w.reread(ctx, behind); err != nil {
			return err
		}
	}
}

func (w *watcher) tend(ctx context.Context, silences *atomic.Int32) error {
	for clock.Pause(ctx, probeInterval) == nil {
		silent := silences.Add(1)
		if silent > 2 {
			return errSilent
		}
		w.changeQuietly(func() {
			if w.feeds.prune(); silent == 2 {
				w.feeds.probe()
			}
		})
	}
	return ctx.Err()
}

func (w *watcher) receive(stream pb.Watch_WatchClient, silences *atomic.Int32) error {
	for {
		res, err := stream.Recv()
		if err != nil {
			return err
		}
		silences.Store(0)
		if res.WatchId == probeID && res.Created && !res.Canceled {
			w.turn(true)
			continue
		}
		w.change(func() []backend.Hint {
			switch f := w.feeds.byID[res.WatchId]; {
			case res.Canceled && (res.Created || f != nil): // It was refused, or overtaken by a compaction.
				err = errWatchEnded
			case f == nil:
			case res.Created:
				return w.confirm(f, res.Header.Revision)
			default:
				return w.apply(f, res.Events)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
}
