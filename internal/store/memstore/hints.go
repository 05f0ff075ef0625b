package memstore

import (
	"context"

	"github.com/simba-go/simba/backend"
)

type pendingHint struct {
	notify func(backend.Hint)
	hint   backend.Hint
}

func (s *session) hint(kind backend.HintKind, name string) {
	if s.notify != nil && !s.store.cfg.NoHints {
		s.store.hints = append(s.store.hints, pendingHint{s.notify, backend.Hint{Kind: kind, Name: name}})
	}
}

// broadcast sends a hint to those who watch for it, and counts those other than cause.
func (s *Store) broadcast(hint backend.Hint, cause *session) (others int) {
	for _, each := range s.sessions {
		if _, watches := each.watched[hint]; watches && each.live() {
			each.hint(hint.Kind, hint.Name)
			if each != cause {
				others++
			}
		}
	}
	return others
}

// watchingSession adds backend.Watcher to a session.
type watchingSession struct{ *session }

func (s watchingSession) Watch(req backend.WatchRequest) {
	s.eachTopic(req, func(topic backend.Hint) {
		s.watched[topic] = struct{}{}
		s.hint(topic.Kind, topic.Name)
	})
}

func (s watchingSession) Unwatch(req backend.WatchRequest) {
	s.eachTopic(req, func(topic backend.Hint) { delete(s.watched, topic) })
}

func (s watchingSession) eachTopic(req backend.WatchRequest, do func(backend.Hint)) {
	_ = s.store.atomically(context.Background(), func() error {
		for _, name := range req.Names {
			do(backend.Hint{Kind: backend.HintLease, Name: name})
		}
		for _, group := range req.Groups {
			do(backend.Hint{Kind: backend.HintGroup, Name: group})
		}
		if req.Controls {
			do(backend.Hint{Kind: backend.HintControls})
		}
		return nil
	})
}
