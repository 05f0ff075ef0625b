package etcd

import (
	"context"
	"maps"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/simba-go/simba/backend"
)

// nearFront is how many tickets before its turn a waiter begins to watch the whole name. Further
// back it watches just the ticket that far ahead, so a turn costs the same in a queue of any length.
const nearFront = 4

// line is a copy of the keys of a name for which the session has a waiting ticket. Near the front
// a feed keeps it current, so a release wakes only the next in line, and costs the others no read.
type line struct {
	name string
	// calls counts those of Queue that are under way for the name.
	calls int
	// revision is that of the latest read. The keys have that read and the events since, also deletions.
	revision int64
	keys     map[string]*mvccpb.Event
	// feed is nil until the session has to wait.
	feed *feed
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
	// Two feeds may report the same key, each at its own pace.
	key, at := string(event.Kv.Key), event.Kv.ModRevision
	if known := l.keys[key]; at > l.revision && (known == nil || at > known.Kv.ModRevision) {
		l.keys[key] = event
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
		if l.feed != nil {
			w.feeds.leave(l.feed.topic)
		}
	}
}

// listen gives a line the feed of a topic. It needs the lock.
func (w *watcher) listen(l *line, t topic) {
	if !w.on || w.lines[l.name] != l || l.feed != nil && l.feed.topic == t {
		return
	}
	if l.feed != nil {
		w.feeds.leave(l.feed.topic)
	}
	l.feed = w.feeds.join(t)
	w.feeds.endIfUnused(wholeName(l.name))
	w.noteIfBehind(l)
}

func (w *watcher) noteIfBehind(l *line) {
	if l.feed.since > l.revision {
		w.behind[l] = true
	}
}

// ticketsLeft is for a Dequeue, of which a line that is far back would not hear.
func (w *watcher) ticketsLeft(names []string) {
	w.changeQuietly(func() {
		for _, name := range names {
			if l := w.lines[name]; l != nil && l.feed != nil && l.feed.only != "" {
				w.listen(l, wholeName(name))
				w.behind[l] = true
			}
		}
	})
}

func (w *watcher) reread(ctx context.Context, lines []*line) error {
	answers, err := w.owner.run(ctx, each(lines, func(l *line) op { return getAll(w.owner.name(l.name)) })...)
	if err != nil {
		return err
	}
	for i, l := range lines {
		w.change(func() []backend.Hint {
			if w.lines[l.name] != l {
				return nil
			}
			l.adopt(found(answers[i]), answers[i].GetResponseRange().Header.Revision)
			return w.review(l)
		})
	}
	return nil
}

// adopt takes a read of the name, and says whether the line already knew of something later.
func (l *line) adopt(kvs []keyValue, revision int64) (overtaken bool) {
	if revision < l.revision {
		return true
	}
	l.revision = revision
	maps.DeleteFunc(l.keys, func(_ string, event *mvccpb.Event) bool { return event.Kv.ModRevision <= revision })
	overtaken = len(l.keys) > 0
	for _, kv := range kvs {
		if l.keys[string(kv.Key)] == nil {
			l.keys[string(kv.Key)] = &mvccpb.Event{Kv: kv}
		}
	}
	return overtaken
}

// catchUp takes a read of the name, and says whether its tickets will be hinted.
func (w *watcher) catchUp(l *line, kvs []keyValue, revision int64) (hinted bool) {
	w.change(func() []backend.Hint {
		overtaken := l.adopt(kvs, revision)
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

// review gives a hint for each of the session's tickets whose turn it is, and chooses the line's feed. It needs the lock.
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
	next := wholeName(l.name)
	for i, entry := range entries {
		if entry.Token != 0 || entry.Session != w.owner.id {
			continue
		}
		l.waits = true
		if blocked = blocked || !backend.Turn(entries, i); blocked {
			if rivals := rivalsOf(entries, i, 2*nearFront); len(rivals) > 0 && hints == nil {
				l.stuck = []keyValue{r.queue[i].kv, r.queue[rivals[0]].kv}
				if len(rivals) == 2*nearFront {
					next.only = string(r.queue[rivals[nearFront-1]].kv.Key)
				}
			}
			break
		}
		hints = append(hints, backend.Hint{Kind: backend.HintTicket, Name: l.name, Ticket: entry.ID})
	}
	if l.waits {
		w.listen(l, next)
	}
	w.dropIfIdle(l)
	return hints
}

// rivalsOf finds up to limit of the entries before entries[i] that cannot hold the name beside it, the nearest first.
func rivalsOf(entries []backend.Entry, i, limit int) (rivals []int) {
	for ahead := i - 1; ahead >= 0 && len(rivals) < limit; ahead-- {
		if !entries[i].Shared || !entries[ahead].Shared {
			rivals = append(rivals, ahead)
		}
	}
	return rivals
}
