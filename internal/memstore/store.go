// Package memstore keeps the backend contract in memory. It serves the memory
// backend and, with a clock of the caller's, the simulation. Given the same
// calls and times, it gives the same answers and hints in the same order.
package memstore

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/simba-go/simba/backend"
)

// Config shapes a store. The zero value is ready for use.
type Config struct {
	// Now is the store's clock; the default is time.Now.
	Now func() time.Time
	// NewID makes session ids; the default is backend.NewSessionID.
	NewID func() string
	// NoHints makes the store silent.
	NoHints bool
	// ExpireUnlisted lets a lease or membership run out unless keep-alives list
	// it, as on Redis. Otherwise it lasts as long as its session, as on SQL.
	ExpireUnlisted bool
}

// maxFreeTokens bounds the free names whose last tokens are kept one by one.
const maxFreeTokens = 1024

// Store implements backend.Owned, backend.Lister and backend.Breaker.
type Store struct {
	cfg Config

	mu       sync.Mutex
	now      time.Time // read once for each call
	sessions []*session
	leases   map[string]*lease
	states   map[slotKey]backend.State
	hints    []pendingHint

	// A name that is not in freeTokens continues from tokenFloor, which is at
	// least every token that was forgotten.
	freeTokens map[string]int64
	tokenFloor int64
}

type lease struct {
	owner   *session
	token   int64
	expires time.Time
}

// New returns an empty store.
func New(cfg Config) *Store {
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	if cfg.NewID == nil {
		cfg.NewID = backend.NewSessionID
	}
	return &Store{
		cfg:        cfg,
		leases:     map[string]*lease{},
		states:     map[slotKey]backend.State{},
		freeTokens: map[string]int64{},
	}
}

// atomically runs one call at one instant, then sends the hints that it caused.
func (s *Store) atomically(ctx context.Context, call func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	s.now = s.cfg.Now()
	err := call()
	hints := s.hints
	s.hints = nil
	s.mu.Unlock()
	for _, h := range hints {
		h.notify(h.hint)
	}
	return err
}

// Close does nothing: the store has no connections.
func (s *Store) Close() error { return nil }

// OpenSession implements backend.Backend.
func (s *Store) OpenSession(ctx context.Context, req backend.OpenRequest) (res backend.OpenResult, err error) {
	err = s.atomically(ctx, func() error {
		for _, old := range slices.Clone(s.sessions) {
			if !old.live() {
				old.end()
			}
		}
		opened := newSession(s, req)
		s.sessions = append(s.sessions, opened)
		opened.hint(backend.HintsOn, "")
		res = backend.OpenResult{Session: opened, Remaining: req.LeaseDuration}
		if !s.cfg.NoHints {
			res.Session = watchingSession{opened}
		}
		return nil
	})
	return res, err
}

// Holders implements backend.Backend.
func (s *Store) Holders(ctx context.Context, req backend.HoldersRequest) (res backend.HoldersResult, err error) {
	err = s.atomically(ctx, func() error {
		res.Holders = map[string]backend.Holder{}
		for _, name := range req.Names {
			if l := s.held(name); l != nil {
				holder := s.holder(l)
				if req.Metadata {
					holder.Metadata = maps.Clone(l.owner.metadata)
				}
				res.Holders[name] = holder
			}
		}
		return nil
	})
	return res, err
}

// Members implements backend.Backend.
func (s *Store) Members(ctx context.Context, req backend.MembersRequest) (res backend.MembersResult, err error) {
	err = s.atomically(ctx, func() error {
		res.Members = s.members(func(group string) bool { return slices.Contains(req.Groups, group) })
		return nil
	})
	return res, err
}

// List implements backend.Lister.
func (s *Store) List(ctx context.Context, req backend.ListRequest) (res backend.ListResult, err error) {
	wanted := func(name string) bool { return strings.HasPrefix(name, req.Prefix) }
	err = s.atomically(ctx, func() error {
		res = backend.ListResult{
			Holders:  map[string]backend.Holder{},
			Sessions: map[string]backend.SessionInfo{},
			Members:  s.members(wanted),
			States:   map[string]backend.State{},
		}
		for name := range s.leases {
			if l := s.held(name); l != nil && wanted(name) {
				res.Holders[name] = s.holder(l)
			}
		}
		for _, each := range s.sessions {
			if each.live() {
				res.Sessions[each.id] = backend.SessionInfo{Remaining: each.expires.Sub(s.now), Metadata: maps.Clone(each.metadata)}
			}
		}
		for key, state := range s.states {
			if key.slot == req.Slot && wanted(key.name) {
				res.States[key.name] = cloneState(state)
			}
		}
		return nil
	})
	return res, err
}

// Break implements backend.Breaker.
func (s *Store) Break(ctx context.Context, req backend.BreakRequest) (res backend.BreakResult, err error) {
	err = s.atomically(ctx, func() error {
		if l := s.held(req.Lease.Name); l != nil && l.token == req.Lease.Token {
			s.free(req.Lease.Name)
			res.Freed = true
		}
		return nil
	})
	return res, err
}

// held returns the name's lease if it has not run out.
func (s *Store) held(name string) *lease {
	if l := s.leases[name]; l != nil && l.owner.remaining(l.expires) > 0 {
		return l
	}
	return nil
}

func (s *Store) holder(l *lease) backend.Holder {
	return backend.Holder{Session: l.owner.id, Token: l.token, Remaining: l.owner.remaining(l.expires)}
}

func (s *Store) members(wanted func(group string) bool) map[string][]backend.Member {
	members := map[string][]backend.Member{}
	for _, each := range s.sessions {
		for group, expires := range each.groups {
			if left := each.remaining(expires); left > 0 && wanted(group) {
				members[group] = append(members[group], backend.Member{Session: each.id, Remaining: left})
			}
		}
	}
	return members
}

// grant gives a name that nobody holds to owner.
func (s *Store) grant(name string, owner *session) *lease {
	last, known := s.freeTokens[name]
	if !known {
		last = s.tokenFloor
	}
	if expired := s.leases[name]; expired != nil {
		last = expired.token
		delete(expired.owner.names, name)
	}
	delete(s.freeTokens, name)
	l := &lease{owner: owner, token: last + 1}
	s.leases[name] = l
	owner.names[name] = struct{}{}
	return l
}

// free removes a lease, and returns how many other sessions were told.
func (s *Store) free(name string) (waiters int) {
	l := s.leases[name]
	delete(s.leases, name)
	delete(l.owner.names, name)
	if len(s.freeTokens) == maxFreeTokens {
		s.tokenFloor = max(s.tokenFloor, slices.Max(slices.Collect(maps.Values(s.freeTokens))))
		clear(s.freeTokens)
	}
	s.freeTokens[name] = l.token
	return s.broadcast(backend.Hint{Kind: backend.HintLease, Name: name}, l.owner)
}
