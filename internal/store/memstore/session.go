package memstore

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
)

type session struct {
	store    *Store
	id       string
	duration time.Duration
	metadata map[string]string
	notify   func(backend.Hint)
	keeper   *recovery.Keeper
	client   recovery.Client
	reserves string // the name of a placeholder's lease
	older    bool   // it passes waiting tickets by

	watched map[backend.Hint]struct{}
	// grants has the token of each grant that no release has named, whatever became of
	// it, and 0 for any other lease that the session has.
	grants map[string]int64
	sessionRow
}

// sessionRow is the part of a session that a store keeps, and so can lose.
type sessionRow struct {
	expires time.Time
	groups  map[string]time.Time // each with its own expiry
}

func newSessionRow(expires time.Time) sessionRow {
	return sessionRow{expires: expires, groups: map[string]time.Time{}}
}

func (r sessionRow) clone() sessionRow {
	return sessionRow{r.expires, maps.Clone(r.groups)}
}

func newSession(store *Store, req backend.OpenRequest) *session {
	return &session{
		store:    store,
		duration: req.LeaseDuration,
		metadata: maps.Clone(req.Metadata),
		notify:   req.Notify,
		client:   recovery.ClientOf(req),
		watched:  map[backend.Hint]struct{}{},
		grants:   map[string]int64{},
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

// isNamedBy says that the name's record is the session's, even if it has run out.
func (s *session) isNamedBy(name string) bool {
	l := s.store.leases[name]
	return l != nil && l.owner == s
}

// updateGrant follows a change of the name's owner.
func (s *session) updateGrant(name string) {
	if token := s.grants[name]; token != 0 || s.isNamedBy(name) {
		s.grants[name] = token
	} else {
		delete(s.grants, name)
	}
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
	if res.Recovery, err = s.checkMarker(ctx, req.Loss); err != nil {
		return res, err
	}
	err = s.whileLive(ctx, func(expires time.Time) {
		s.expires = expires
		res.Remaining = s.duration
		s.renewTickets(req.Tickets, expires, &res)
		for _, name := range req.Names {
			if l := s.owned(name); l != nil {
				l.expires = expires
			} else {
				s.store.noteLastToken(&res.LastTokens, name)
			}
		}
		for _, placeholder := range s.store.sessions {
			if name := placeholder.reserves; name != "" {
				if l := placeholder.owned(name); l != nil && l.takenFrom == s {
					res.Reserved = append(res.Reserved, backend.Lease{Name: name, Token: l.token})
				}
			}
		}
		for _, name := range slices.Sorted(maps.Keys(s.grants)) {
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

// whenAdmitted runs a call that may grant, unless the store is recovering.
func (s *session) whenAdmitted(ctx context.Context, call func(expires time.Time)) (backend.Recovery, error) {
	for {
		pass, err := s.keeper.Admit(ctx, s.client)
		if err != nil {
			return backend.Recovery{}, err
		}
		passed := false
		err = s.whileLive(ctx, func(expires time.Time) {
			if passed = s.store.passes(pass); passed {
				call(expires)
			}
		})
		if err != nil || passed {
			return pass.Recovery, err
		}
		if _, err := s.checkMarker(ctx, nil); err != nil {
			return backend.Recovery{}, err
		}
	}
}

func (s *session) Acquire(ctx context.Context, req backend.AcquireRequest) (res backend.AcquireResult, err error) {
	res.Recovery, err = s.whenAdmitted(ctx, func(expires time.Time) {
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
		if holder, shared := s.store.sharing(name); shared {
			return backend.Answer{Outcome: backend.Held, Holder: holder}
		}
		if q := s.store.queue(name); q != nil && !s.older {
			return s.store.waiting(name, q, len(q.waiting)).Answer
		}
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
			l := s.store.held(given.Name)
			current := l != nil && l.token == given.Token
			if token := s.grants[given.Name]; token != 0 && token == given.Token {
				s.grants[given.Name] = 0
				s.updateGrant(given.Name)
				if !current || l.owner != s {
					res.Lost = append(res.Lost, given.Name)
					s.store.noteLastToken(&res.LastTokens, given.Name)
				}
			}
			if !current || l.owner != s && l.takenFrom != s {
				continue
			}
			if l.takenFrom != nil {
				l.owner.drop()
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

func (s *session) drop() {
	s.expires = time.Time{}
	for _, q := range s.store.queues {
		q.liveUntil = time.Time{}
	}
	s.store.sessions = slices.DeleteFunc(s.store.sessions, func(each *session) bool { return each == s })
}

func (s *session) end() {
	s.drop()
	for _, name := range slices.Sorted(maps.Keys(s.store.queues)) {
		s.store.dequeue(name, s.ticketsIn(s.store.queues[name])...)
	}
	for _, name := range slices.Sorted(maps.Keys(s.grants)) {
		if s.isNamedBy(name) {
			s.store.free(name)
		}
	}
	s.leave(slices.Sorted(maps.Keys(s.groups)))
}
