package kubernetes

import (
	"maps"
	"slices"
	"sync"

	"github.com/simba-go/simba/backend"
)

// watcher turns the events of a watch into hints. It opens the watch when the session first waits for something.
type watcher struct {
	session *session
	start   sync.Once
	// shards has the watched groups in each shard's latest event. Only the watch's goroutine uses it.
	shards map[string][]backend.Hint

	mu     sync.Mutex
	notify func(backend.Hint) // nil if nobody listens
	on     bool
	topics map[backend.Hint]struct{}
	// behind has the names for which the session waits behind another session's ticket.
	behind map[string]struct{}
}

func newWatcher(s *session, notify func(backend.Hint)) *watcher {
	return &watcher{
		session: s, notify: notify,
		shards: map[string][]backend.Hint{}, topics: map[backend.Hint]struct{}{}, behind: map[string]struct{}{},
	}
}

func topicsOf(req backend.WatchRequest) (topics []backend.Hint) {
	for _, name := range req.Names {
		topics = append(topics, backend.Hint{Kind: backend.HintLease, Name: name})
	}
	for _, group := range req.Groups {
		topics = append(topics, backend.Hint{Kind: backend.HintGroup, Name: group})
	}
	if req.Controls {
		topics = append(topics, backend.Hint{Kind: backend.HintControls})
	}
	return topics
}

func (s *session) Watch(req backend.WatchRequest) {
	w, topics := s.watcher, topicsOf(req)
	w.mu.Lock()
	for _, topic := range topics {
		w.topics[topic] = struct{}{}
	}
	w.mu.Unlock()
	if len(topics) > 0 && w.listen() {
		w.send(topics...)
	}
}

func (s *session) Unwatch(req backend.WatchRequest) {
	s.watcher.mu.Lock()
	defer s.watcher.mu.Unlock()
	for _, topic := range topicsOf(req) {
		delete(s.watcher.topics, topic)
	}
}

// listen opens the watch if need be, and says whether it is open.
func (w *watcher) listen() bool {
	w.mu.Lock()
	on, heard := w.on, w.notify != nil
	w.mu.Unlock()
	if heard {
		w.start.Do(func() { w.session.spawn(w.run) })
	}
	return on
}

func (w *watcher) silence() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.notify = nil
}

func (w *watcher) send(hints ...backend.Hint) {
	w.mu.Lock()
	notify := w.notify
	w.mu.Unlock()
	if notify == nil {
		return
	}
	for _, hint := range hints {
		notify(hint)
	}
}

func (w *watcher) setOn(on bool) {
	w.mu.Lock()
	was, topics := w.on, slices.Collect(maps.Keys(w.topics))
	w.on = on
	w.mu.Unlock()
	if on && !was {
		w.send(append(topics, backend.Hint{Kind: backend.HintsOn})...)
	} else if was && !on {
		w.send(backend.Hint{Kind: backend.HintsOff})
	}
}

func (w *watcher) watches(topic backend.Hint) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, watched := w.topics[topic]
	return watched
}

// sawShard reports the watched groups that a session is in, or was in at the shard's previous event.
func (w *watcher) sawShard(shard *lease, gone bool) {
	var hints []backend.Hint
	for _, group := range groupsIn(shard) {
		if changed := (backend.Hint{Kind: backend.HintGroup, Name: group}); w.watches(changed) {
			hints = append(hints, changed)
		}
	}
	before := w.shards[shard.Metadata.Name]
	if w.shards[shard.Metadata.Name] = hints; gone || hints == nil {
		delete(w.shards, shard.Metadata.Name)
	}
	if gone || !slices.Equal(before, hints) {
		w.send(slices.Concat(before, hints)...)
	}
}

// saw takes an event. A Lease that is gone was deleted or, if it is a name, granted.
func (w *watcher) saw(l *lease, gone bool) {
	s := w.session
	switch k := l.kind(); {
	case k == kindSession && !gone:
		s.endOf(l)
	case k == kindSession:
		if s.sightings.forget(l.id()); l.id() == s.id {
			w.send(backend.Hint{Kind: backend.HintSession})
		}
	case k == kindGroups:
		w.sawShard(l, gone)
	case k == kindControl && w.watches(backend.Hint{Kind: backend.HintControls}):
		w.send(backend.Hint{Kind: backend.HintControls})
	case k == kindName && !gone:
		w.sawName(l)
	}
}

func (w *watcher) sawName(l *lease) {
	r, err := w.session.decode(l)
	if err != nil {
		return
	}
	var hints []backend.Hint
	free := r.Holder == nil && !slices.ContainsFunc(r.Tickets, func(t ticket) bool { return t.Token != 0 })
	if released := (backend.Hint{Kind: backend.HintLease, Name: r.Name}); free && r.Token != 0 && w.watches(released) {
		hints = append(hints, released)
	}
	movedUp, queue := w.notePlace(r), r.queue()
	for i, t := range r.Tickets {
		if t.Session == w.session.id && t.Token == 0 && (movedUp || r.Holder == nil && backend.Turn(queue, i)) {
			hints, movedUp = append(hints, backend.Hint{Kind: backend.HintTicket, Name: r.Name, Ticket: t.ID}), false
		}
	}
	if len(hints) > 0 {
		w.session.cache.put(l) // The client can then take the name without a read.
		w.send(hints...)
	}
}

// notePlace reports whether a ticket of the session has just become the first to wait.
func (w *watcher) notePlace(r *record) (movedUp bool) {
	own := slices.IndexFunc(r.Tickets, func(t ticket) bool { return t.Session == w.session.id && t.Token == 0 })
	w.mu.Lock()
	defer w.mu.Unlock()
	if own >= 0 && r.waitingBefore(own) > 0 {
		w.behind[r.Name] = struct{}{}
		return false
	}
	_, wasBehind := w.behind[r.Name]
	delete(w.behind, r.Name)
	return wasBehind && own >= 0
}
