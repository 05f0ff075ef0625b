package etcd

import (
	"maps"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/simba-go/simba/backend"
)

// line is a copy of the keys of a name for which the session has a waiting ticket. The watch
// keeps it current, so a release wakes only the next in line, and costs the others no read.
type line struct {
	name string
	// calls counts those of Queue that are under way for the name.
	calls int
	// revision is that of the latest read. The keys have that read and the events since, also deletions.
	revision int64
	keys     map[string]*mvccpb.Event
	// waits says that the session had a waiting ticket at the last review.
	waits bool
	// stuck has that ticket and one ahead that keeps it waiting whatever else happens, if there is such a one.
	stuck []keyValue
}

// isStuck spares each waiter of a long queue from decoding all of it at each turn.
func (l *line) isStuck() bool {
	return l.stuck != nil && !slices.ContainsFunc(l.stuck, func(kv keyValue) bool {
		event := l.keys[string(kv.Key)]
		return event == nil || event.Kv != kv
	})
}

func (l *line) note(event *mvccpb.Event) {
	if event.Kv.ModRevision > l.revision {
		l.keys[string(event.Kv.Key)] = event
	}
}

// follow comes before a read of the name, so that no event after that read is missed.
func (w *watcher) follow(name string) *line {
	w.watchMu.Lock()
	defer w.watchMu.Unlock()
	if w.lines[name] == nil {
		w.lines[name] = &line{name: name, keys: map[string]*mvccpb.Event{}}
	}
	w.lines[name].calls++
	return w.lines[name]
}

func (w *watcher) unfollow(l *line) {
	w.watchMu.Lock()
	defer w.watchMu.Unlock()
	l.calls--
	w.dropIfIdle(l)
}

func (w *watcher) dropIfIdle(l *line) {
	if l.calls == 0 && (!l.waits || w.notify == nil) && w.lines[l.name] == l {
		delete(w.lines, l.name)
	}
}

// catchUp takes a read of the name, and says whether its tickets will be hinted.
func (w *watcher) catchUp(l *line, kvs []keyValue, revision int64) (hinted bool) {
	w.change(func() []backend.Hint {
		if revision > l.revision {
			l.revision = revision
			maps.DeleteFunc(l.keys, func(_ string, event *mvccpb.Event) bool { return event.Kv.ModRevision <= revision })
		}
		overtaken := revision < l.revision || len(l.keys) > 0
		for _, kv := range kvs {
			if revision == l.revision && l.keys[string(kv.Key)] == nil {
				l.keys[string(kv.Key)] = &mvccpb.Event{Kv: kv}
			}
		}
		hints := w.review(l)
		if l.waits {
			w.start()
		}
		// The watch has begun or ended since follow if the line is no longer the name's.
		if hinted = w.on && w.lines[l.name] == l; hinted && overtaken {
			return hints
		}
		return nil
	})
	return hinted
}

// review gives a hint for each of the session's tickets whose turn it is. It needs the lock.
func (w *watcher) review(l *line) (hints []backend.Hint) {
	var kvs []keyValue
	for _, event := range l.keys {
		if event.Type == mvccpb.PUT {
			kvs = append(kvs, event.Kv)
		}
	}
	r := w.owner.decodeRecord(l.name, kvs)
	entries, blocked := r.entries(), r.holding != nil
	l.waits, l.stuck = false, nil
	for i, entry := range entries {
		if entry.Token != 0 || entry.Session != w.owner.id {
			continue
		}
		l.waits = true
		if blocked = blocked || !backend.Turn(entries, i); blocked {
			if ahead, found := nearestRival(entries, i); found && hints == nil {
				l.stuck = []keyValue{r.queue[i].kv, r.queue[ahead].kv}
			}
			break
		}
		hints = append(hints, backend.Hint{Kind: backend.HintTicket, Name: l.name, Ticket: entry.ID})
	}
	w.dropIfIdle(l)
	return hints
}

// nearestRival finds the last entry before entries[i] that cannot hold the name beside it.
func nearestRival(entries []backend.Entry, i int) (ahead int, found bool) {
	for ahead = i - 1; ahead >= 0; ahead-- {
		if !entries[i].Shared || !entries[ahead].Shared {
			return ahead, true
		}
	}
	return 0, false
}
