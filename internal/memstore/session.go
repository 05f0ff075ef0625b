package memstore

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

type session struct {
	store    *Store
	id       string
	duration time.Duration
	metadata map[string]string
	notify   func(backend.Hint)

	expires time.Time
	names   map[string]struct{}
	groups  map[string]time.Time // each with its own expiry
	watched map[backend.Hint]struct{}
}

func newSession(store *Store, req backend.OpenRequest) *session {
	return &session{
		store:    store,
		id:       store.cfg.NewID(),
		duration: req.LeaseDuration,
		metadata: maps.Clone(req.Metadata),
		notify:   req.Notify,
		expires:  store.now.Add(req.LeaseDuration),
		names:    map[string]struct{}{},
		groups:   map[string]time.Time{},
		watched:  map[backend.Hint]struct{}{},
	}
}

func (s *session) ID() string { return s.id }

func (s *session) live() bool { return s.expires.After(s.store.now) }

// remaining is the time left to a lease or membership with its own expiry.
func (s *session) remaining(own time.Time) time.Duration {
	if s.store.cfg.ExpireUnlisted {
		return own.Sub(s.store.now)
	}
	return s.expires.Sub(s.store.now)
}

func (s *session) owned(name string) *lease {
	if l := s.store.held(name); l != nil && l.owner == s {
		return l
	}
	return nil
}

// whileLive runs a call that needs a live session, and gives it a full expiry.
func (s *session) whileLive(ctx context.Context, call func(expires time.Time)) error {
	return s.store.atomically(ctx, func() error {
		if !s.live() {
			return backend.ErrSessionExpired
		}
		call(s.store.now.Add(s.duration))
		return nil
	})
}

func (s *session) KeepAlive(ctx context.Context, req backend.KeepAliveRequest) (res backend.KeepAliveResult, err error) {
	err = s.whileLive(ctx, func(expires time.Time) {
		s.expires = expires
		res.Remaining = s.duration
		for _, name := range req.Names {
			if l := s.owned(name); l != nil {
				l.expires = expires
			}
		}
		for _, name := range slices.Sorted(maps.Keys(s.names)) {
			if l := s.owned(name); l != nil {
				res.Leases = append(res.Leases, backend.Lease{Name: name, Token: l.token})
			}
		}
		for _, group := range slices.Sorted(maps.Keys(s.groups)) {
			if s.remaining(s.groups[group]) <= 0 {
				continue
			}
			if slices.Contains(req.Groups, group) {
				s.groups[group] = expires
			}
			res.Groups = append(res.Groups, group)
		}
	})
	return res, err
}

func (s *session) Acquire(ctx context.Context, req backend.AcquireRequest) (res backend.AcquireResult, err error) {
	err = s.whileLive(ctx, func(expires time.Time) {
		res.Answers = make([]backend.Answer, len(req.Names))
		for i, name := range req.Names {
			res.Answers[i] = s.acquire(name, expires)
		}
	})
	return res, err
}

func (s *session) acquire(name string, expires time.Time) backend.Answer {
	l, outcome := s.store.held(name), backend.AlreadyGranted
	if l == nil {
		l, outcome = s.store.grant(name, s), backend.Granted
	}
	if l.owner != s {
		return backend.Answer{Outcome: backend.Held, Holder: s.store.holder(l)}
	}
	l.expires = expires
	return backend.Answer{Outcome: outcome, Token: l.token}
}

func (s *session) Release(ctx context.Context, req backend.ReleaseRequest) (res backend.ReleaseResult, err error) {
	err = s.store.atomically(ctx, func() error {
		for _, given := range req.Leases {
			if l := s.owned(given.Name); l == nil || l.token != given.Token {
				continue
			}
			if waiters := s.store.free(given.Name); waiters > 0 {
				if res.Waiters == nil {
					res.Waiters = map[string]int{}
				}
				res.Waiters[given.Name] = waiters
			}
		}
		return nil
	})
	return res, err
}

func (s *session) Join(ctx context.Context, req backend.MembershipRequest) error {
	return s.whileLive(ctx, func(expires time.Time) {
		for _, group := range req.Groups {
			s.groups[group] = expires
			s.store.broadcast(backend.Hint{Kind: backend.HintGroup, Name: group}, s)
		}
	})
}

func (s *session) Leave(ctx context.Context, req backend.MembershipRequest) error {
	return s.store.atomically(ctx, func() error {
		s.leave(req.Groups)
		return nil
	})
}

func (s *session) leave(groups []string) {
	for _, group := range groups {
		delete(s.groups, group)
		s.store.broadcast(backend.Hint{Kind: backend.HintGroup, Name: group}, s)
	}
}

func (s *session) Close(ctx context.Context) error {
	return s.store.atomically(context.WithoutCancel(ctx), func() error {
		s.end()
		return nil
	})
}

func (s *session) end() {
	s.expires = time.Time{}
	s.store.sessions = slices.DeleteFunc(s.store.sessions, func(each *session) bool { return each == s })
	for _, name := range slices.Sorted(maps.Keys(s.names)) {
		s.store.free(name)
	}
	s.leave(slices.Sorted(maps.Keys(s.groups)))
}
