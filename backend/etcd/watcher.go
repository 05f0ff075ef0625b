package etcd

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/clock"
)

const (
	// probeInterval is how long a watch may be silent before its member is asked for a sign
	// of life, and how long that may take.
	probeInterval = 3 * time.Second
	rewatchPause  = 100 * time.Millisecond

	liveWatch, probeWatch = 1, 2
)

// watcher turns one watch of the store into a session's hints. It starts when the session first waits
// for something. A watch that ends, as by a compaction, is not resumed: a new one begins at
// the present, and the client reads again all that it waits for.
type watcher struct {
	owner   *session
	notify  func(backend.Hint)
	running sync.WaitGroup

	watchMu     sync.Mutex
	started, on bool
	watched     map[backend.Hint]bool // by the hint that a change gives
	lines       map[string]*line
}

func newWatcher(owner *session, notify func(backend.Hint)) *watcher {
	return &watcher{owner: owner, notify: notify, watched: map[backend.Hint]bool{}, lines: map[string]*line{}}
}

func hintsOf(req backend.WatchRequest) []backend.Hint {
	hints := each(req.Names, func(name string) backend.Hint { return backend.Hint{Kind: backend.HintLease, Name: name} })
	hints = append(hints, each(req.Groups, func(group string) backend.Hint { return backend.Hint{Kind: backend.HintGroup, Name: group} })...)
	if req.Controls {
		hints = append(hints, backend.Hint{Kind: backend.HintControls})
	}
	return hints
}

// change runs under the lock, and sends its hints after it.
func (w *watcher) change(locked func() []backend.Hint) {
	w.watchMu.Lock()
	hints := locked()
	w.watchMu.Unlock()
	for _, hint := range hints {
		if w.owner.life.Err() == nil {
			w.notify(hint)
		}
	}
}

func (w *watcher) Watch(req backend.WatchRequest) {
	w.change(func() (hints []backend.Hint) {
		for _, hint := range hintsOf(req) {
			if w.on && !w.watched[hint] {
				hints = append(hints, hint)
			}
			w.watched[hint] = true
			w.start()
		}
		return hints
	})
}

func (w *watcher) Unwatch(req backend.WatchRequest) {
	w.watchMu.Lock()
	defer w.watchMu.Unlock()
	for _, hint := range hintsOf(req) {
		delete(w.watched, hint)
	}
}

// start needs the lock.
func (w *watcher) start() {
	life := w.owner.life
	if w.started || w.notify == nil || life.Err() != nil {
		return
	}
	w.started = true
	w.running.Go(func() {
		for pause := rewatchPause; ; pause = min(2*pause, probeInterval) {
			err := w.watch(life) // Keep-alives report what is wrong with the store.
			if w.turn(false) {
				pause = rewatchPause
			}
			if errors.Is(err, errClosed) || clock.Pause(life, pause) != nil {
				return
			}
		}
	})
}

// awaitStop is for a session whose life has ended.
func (w *watcher) awaitStop() {
	w.change(func() []backend.Hint { return nil }) // A start that is under way has now added its goroutine.
	w.running.Wait()
}

// turn says whether that changed anything.
func (w *watcher) turn(on bool) (changed bool) {
	w.change(func() (hints []backend.Hint) {
		if changed = w.on != on; !changed {
			return nil
		}
		w.on, hints = on, []backend.Hint{{Kind: backend.HintsOff}}
		if on {
			hints = slices.AppendSeq([]backend.Hint{{Kind: backend.HintsOn}}, maps.Keys(w.watched))
		}
		for name := range w.lines {
			hints = append(hints, backend.Hint{Kind: backend.HintTicket, Name: name})
		}
		clear(w.lines)
		return hints
	})
	return changed
}

func creation(req *pb.WatchCreateRequest) *pb.WatchRequest {
	return &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: req}}
}

func (w *watcher) watch(ctx context.Context) error {
	s := w.owner
	ctx, end := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer end()
	client, err := s.connect(ctx)
	if err != nil {
		return err
	}
	tooSlow := time.AfterFunc(2*probeInterval, end)
	stream, err := pb.NewWatchClient(client.ActiveConnection()).Watch(ctx, anySize)
	if tooSlow.Stop(); err != nil {
		return err
	}
	if err := stream.Send(creation(&pb.WatchCreateRequest{WatchId: liveWatch, Key: []byte(s.live()), RangeEnd: endOf(s.live())})); err != nil {
		return err
	}
	var silences atomic.Int32
	w.running.Go(func() {
		defer end()
		for clock.Pause(ctx, probeInterval) == nil && silences.Add(1) <= 2 {
			if silences.Load() == 2 {
				// A request for progress would go unanswered until something is written. Recv reports a failure.
				_ = stream.Send(creation(&pb.WatchCreateRequest{WatchId: probeWatch, Key: []byte(s.gate())}))
				_ = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CancelRequest{CancelRequest: &pb.WatchCancelRequest{WatchId: probeWatch}}})
			}
		}
	})
	for {
		res, err := stream.Recv()
		silences.Store(0)
		switch {
		case err != nil:
			return err
		case res.WatchId == probeWatch:
		case res.Canceled:
			return errors.New(res.CancelReason)
		case res.Created:
			w.turn(true)
		default:
			w.change(func() []backend.Hint { return w.apply(res.Events) })
		}
	}
}

// apply needs the lock.
func (w *watcher) apply(events []*mvccpb.Event) (hints []backend.Hint) {
	s, changes, shortened := w.owner, map[backend.Hint]bool{}, map[*line]bool{}
	names, groups := s.names(), s.groups()
	for _, event := range events {
		if name, _, ok := split(names, event.Kv.Key); ok {
			l := w.lines[name]
			if l != nil {
				l.note(event)
			}
			if event.Type == mvccpb.DELETE {
				changes[backend.Hint{Kind: backend.HintLease, Name: name}], shortened[l] = true, true
			}
		} else if group, _, ok := split(groups, event.Kv.Key); ok {
			changes[backend.Hint{Kind: backend.HintGroup, Name: group}] = true
		} else {
			changes[backend.Hint{Kind: backend.HintControls}] = true
		}
	}
	for hint := range changes {
		if w.watched[hint] {
			hints = append(hints, hint)
		}
	}
	delete(shortened, nil)
	for l := range shortened {
		if !l.isStuck() {
			hints = append(hints, w.review(l)...)
		}
	}
	return hints
}
