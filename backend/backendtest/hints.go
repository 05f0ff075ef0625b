package backendtest

import (
	"slices"
	"sync"
	"time"

	"github.com/simba-go/simba/backend"
)

// watcher is a client that records its hints.
type watcher struct {
	*client
	watches backend.Watcher

	hintsMu sync.Mutex
	hints   []backend.Hint
}

func (t *trial) openWatcher(names ...string) *watcher {
	w := &watcher{}
	w.client = t.openWith(backend.OpenRequest{LeaseDuration: longLease, Notify: func(hint backend.Hint) {
		w.hintsMu.Lock()
		defer w.hintsMu.Unlock()
		w.hints = append(w.hints, hint)
	}})
	w.watches = offered[backend.Watcher](t, w.session)
	w.watch(names...)
	if !w.awaitHint(backend.Hint{Kind: backend.HintsOn}) {
		t.failf("%w: hints, for the session sent no HintsOn", errNotOffered)
	}
	return w
}

func (w *watcher) watch(names ...string) {
	lent, takeBack := lend(w.t, "Watch", names)
	w.watches.Watch(backend.WatchRequest{Names: lent, Groups: lent})
	takeBack()
}

// takeHints returns the hints that came since it was last called.
func (w *watcher) takeHints() []backend.Hint {
	w.hintsMu.Lock()
	defer w.hintsMu.Unlock()
	hints := w.hints
	w.hints = nil
	return hints
}

// awaitHint also settles for HintsOn, after which a client reads everything.
func (w *watcher) awaitHint(want backend.Hint) bool {
	for deadline := time.Now().Add(3 * w.t.lease); time.Now().Before(deadline); w.t.pause(time.Millisecond, "a hint") {
		if slices.ContainsFunc(w.takeHints(), func(hint backend.Hint) bool { return hint == want || hint.Kind == backend.HintsOn }) {
			return true
		}
	}
	return false
}

// expectHint takes a lost hint for bad luck, but not in trial after trial.
func (w *watcher) expectHint(what, name string) {
	if !w.awaitHint(backend.Hint{Kind: backend.HintLease, Name: name}) {
		w.t.tooSlowf("no hint came for %s", what)
	}
}

func hintsReportReleases(t *trial) {
	name := t.name("job")
	w, holder := t.openWatcher(name), t.open()
	handOver := func(what string, otherWatchers int) {
		held := holder.win(name)
		w.expectRefused(holder, held)
		w.takeHints()
		for freed, n := range holder.release(held) {
			if freed != name || n < 0 || n > otherWatchers {
				t.failf("Release of %s, which %d others watch, counts %d waiters for %s", name, otherWatchers, n, freed)
			}
		}
		w.expectHint(what, name)
	}
	for range 3 {
		handOver("a release", 1)
	}

	sudden := t.name("sudden")
	held := holder.win(sudden)
	w.watch(sudden)
	w.takeHints()
	holder.release(held)
	w.expectHint("a release right after Watch", sudden)

	w.watches.Unwatch(backend.WatchRequest{Names: []string{name, t.name("never-watched")}, Groups: []string{name}})
	w.watch(name)
	handOver("a release after Unwatch and Watch", 1)

	// Its Notify is nil.
	offered[backend.Watcher](t, holder.session).Watch(backend.WatchRequest{Names: []string{sudden}})
	holder.release(holder.win(sudden))

	leaving := t.openWatcher(name)
	leaving.watches.Unwatch(backend.WatchRequest{Names: []string{name}})
	handOver("a release after another session's Unwatch", 2)
	leaving.watch(name)
	leaving.close()
	leaving.takeHints()
	handOver("a release after another watcher's Close", 2)
	same(t, "the hints to a closed session", leaving.takeHints(), nil)
}
