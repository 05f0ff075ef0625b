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
	w.watches = offered[backend.Watcher](t, w.opened.Offered().Watcher)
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
func (w *watcher) awaitHint(anyOf ...backend.Hint) bool {
	for deadline := time.Now().Add(3 * w.t.lease); time.Now().Before(deadline); w.t.pause(time.Millisecond, "a hint") {
		if slices.ContainsFunc(w.takeHints(), func(hint backend.Hint) bool { return slices.Contains(anyOf, hint) || hint.Kind == backend.HintsOn }) {
			return true
		}
	}
	return false
}

// expectHint has the check run again if the hint is missing, since a store may drop one.
// The check fails if that happens in every trial.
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
		for freed, n := range holder.release(held).Waiters {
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

	// The holder's Notify is nil, and a Watch must not trip over that.
	offered[backend.Watcher](t, holder.opened.Offered().Watcher).Watch(backend.WatchRequest{Names: []string{sudden}})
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
