package etcd

import (
	"errors"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/clock"
)

const rewatchPause = 100 * time.Millisecond

// watcher turns watches of what a session waits for into its hints. It starts when the session first
// waits. If a watch ends, as by a compaction, none is resumed: new ones begin at the present, and
// the client reads again all that it waits for.
type watcher struct {
	owner   *session
	notify  func(backend.Hint)
	running sync.WaitGroup
	// hasRequests wakes [watcher.send].
	hasRequests chan struct{}

	watchMu     sync.Mutex
	started, on bool
	// feeds is the latest stream's. While the watcher is on, it has one for each of watched.
	feeds   *feeds
	watched map[backend.Hint]bool // by the hint that a change gives
	lines   map[string]*line
	// behind has the lines that may have changed between their last read and the start of their feed.
	behind map[*line]bool
}

func newWatcher(owner *session, notify func(backend.Hint)) *watcher {
	return &watcher{
		owner: owner, notify: notify, hasRequests: make(chan struct{}, 1),
		feeds: newFeeds(owner.layout), watched: map[backend.Hint]bool{}, lines: map[string]*line{}, behind: map[*line]bool{},
	}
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
	if len(w.feeds.unsent)+len(w.behind) > 0 {
		select {
		case w.hasRequests <- struct{}{}:
		default:
		}
	}
	w.watchMu.Unlock()
	for _, hint := range hints {
		if w.owner.life.Err() == nil {
			w.notify(hint)
		}
	}
}

func (w *watcher) changeQuietly(locked func()) {
	w.change(func() []backend.Hint {
		locked()
		return nil
	})
}

func (w *watcher) Watch(req backend.WatchRequest) {
	w.change(func() (hints []backend.Hint) {
		for _, hint := range hintsOf(req) {
			if w.on && !w.watched[hint] && w.feeds.join(topic{Hint: hint}).since != 0 {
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
		if w.on && w.watched[hint] {
			w.feeds.leave(topic{Hint: hint})
		}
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
			err := w.runStream(life) // Keep-alives report what is wrong with the store.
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
	w.changeQuietly(func() {}) // A start that is under way has now added its goroutine.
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
			hints = []backend.Hint{{Kind: backend.HintsOn}}
			for hint := range w.watched {
				w.feeds.join(topic{Hint: hint})
			}
		}
		for name := range w.lines {
			hints = append(hints, backend.Hint{Kind: backend.HintTicket, Name: name})
		}
		clear(w.lines)
		clear(w.behind)
		return hints
	})
	return changed
}

// confirm notes that a feed has begun. It needs the lock.
func (w *watcher) confirm(f *feed, revision int64) (hints []backend.Hint) {
	f.since = revision
	if l := w.lines[f.Name]; l != nil && l.feed == f {
		w.noteIfBehind(l)
	}
	if f.only == "" && w.watched[f.Hint] {
		hints = append(hints, f.Hint)
	}
	return hints
}

// apply needs the lock.
func (w *watcher) apply(f *feed, events []*mvccpb.Event) (hints []backend.Hint) {
	isName := f.Kind == backend.HintLease
	shortened := slices.ContainsFunc(events, func(event *mvccpb.Event) bool { return event.Type == mvccpb.DELETE })
	if w.watched[f.Hint] && (shortened || !isName) {
		hints = append(hints, f.Hint)
	}
	l := w.lines[f.Name]
	if !isName || l == nil {
		return hints
	}
	for _, event := range events {
		l.note(event)
	}
	switch {
	case !shortened:
	case f == l.feed && f.only != "":
		w.listen(l, wholeName(l.name))
	case w.feeds.covers(wholeName(l.name), l.revision) && !l.isStuck():
		hints = append(hints, w.review(l)...)
	}
	return hints
}
