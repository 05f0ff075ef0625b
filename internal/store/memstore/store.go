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
	"github.com/simba-go/simba/internal/store/recovery"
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
	// ClockTokens makes tokens follow the clock, as on SQL and Redis. Otherwise they
	// count from 1.
	ClockTokens  bool
	RecoveryWait recovery.Wait
	// IgnoreLosses keeps a session that was ended early from beginning a recovery.
	IgnoreLosses bool
}

// maxFreeTokens bounds the free names whose last tokens are kept one by one.
const maxFreeTokens = 1024

// Store implements backend.Owned, backend.Lister and backend.Breaker.
type Store struct {
	cfg    Config
	keeper *recovery.Keeper

	mu       sync.Mutex
	now      time.Time // read once for each call
	sessions []*session
	leases   map[string]*lease
	states   states
	queues   queues
	controls controls
	hints    []pendingHint
	// controlWrites outlives a restore, so that no revision comes twice.
	controlWrites int64

	// A name that is not in freeTokens continues from tokenFloor, which is at
	// least every token that was forgotten.
	freeTokens map[string]int64
	tokenFloor int64

	marker    recovery.Marker
	server    int
	emptiedAt time.Time // when the server was last replaced
}

type lease struct {
	owner   *session
	token   int64
	granted int64 // in Unix nanoseconds, which keeps the record small
	expires time.Time
	// takenFrom is set if the owner is a placeholder.
	takenFrom *session
}

// New returns an empty store.
func New(cfg Config) *Store {
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	if cfg.NewID == nil {
		cfg.NewID = backend.NewSessionID
	}
	s := &Store{
		cfg:        cfg,
		leases:     map[string]*lease{},
		states:     states{},
		queues:     queues{},
		controls:   controls{}.clone(),
		freeTokens: map[string]int64{},
	}
	s.keeper = recovery.NewKeeper(markerSource{s}, cfg.RecoveryWait)
	return s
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
func (s *Store) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	return connection{Store: s, keeper: s.keeper}.OpenSession(ctx, req)
}

func (c connection) OpenSession(ctx context.Context, req backend.OpenRequest) (res backend.OpenResult, err error) {
	s, opened := c.Store, newSession(c.Store, req)
	opened.keeper, opened.older = c.keeper, c.older
	recovered, err := opened.checkMarker(ctx, req.Loss)
	if err != nil {
		return res, err
	}
	err = s.atomically(ctx, func() error {
		for _, old := range slices.Clone(s.sessions) {
			if !old.live() {
				old.end()
			}
		}
		s.add(opened, s.now.Add(req.LeaseDuration))
		opened.hint(backend.HintsOn, "")
		res = backend.OpenResult{Session: opened, Remaining: req.LeaseDuration, Recovers: true, Recovery: recovered}
		if !s.cfg.NoHints {
			res.Session = watchingSession{opened}
		}
		res.Abilities = backend.AbilitiesOf(res.Session)
		if c.older {
			res.Session, res.Abilities.Queuer, res.Abilities.ControlStore = struct{ backend.Session }{opened}, nil, nil
		}
		return nil
	})
	return res, err
}

func (s *Store) add(opened *session, expires time.Time) {
	opened.id, opened.sessionRow = s.cfg.NewID(), newSessionRow(expires)
	s.sessions = append(s.sessions, opened)
}

// Holders implements backend.Backend.
func (s *Store) Holders(ctx context.Context, req backend.HoldersRequest) (res backend.HoldersResult, err error) {
	err = s.atomically(ctx, func() error {
		res.Holders, res.Queues = map[string]backend.Holder{}, map[string][]backend.Entry{}
		for _, name := range req.Names {
			if l := s.held(name); l != nil {
				holder := s.holder(l)
				if req.Metadata {
					holder.Metadata, holder.Since = maps.Clone(l.owner.metadata), time.Unix(0, l.granted)
				}
				res.Holders[name] = holder
			} else if holder, shared := s.sharing(name); shared {
				res.Holders[name] = holder
			}
			if req.Queues && s.queue(name) != nil {
				res.Queues[name] = s.entries(name, req.Metadata)
			}
			if req.LastTokens {
				s.noteLastToken(&res.LastTokens, name)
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
		if req.Sessions {
			res.Sessions = s.liveSessions()
		}
		return nil
	})
	return res, err
}

// List implements backend.Lister.
func (s *Store) List(ctx context.Context, req backend.ListRequest) (res backend.ListResult, err error) {
	wanted := func(name string) bool { return strings.HasPrefix(name, req.Prefix) }
	recovered, err := s.keeper.Peek(ctx)
	if err != nil {
		return res, err
	}
	err = s.atomically(ctx, func() error {
		res = backend.ListResult{
			Recovery: recovered,
			Holders:  map[string]backend.Holder{},
			Sessions: s.liveSessions(),
			Members:  s.members(wanted),
			Queues:   map[string][]backend.Entry{},
			States:   map[string]backend.State{},
		}
		for name := range s.leases {
			if l := s.held(name); l != nil && wanted(name) {
				holder := s.holder(l)
				holder.Since = time.Unix(0, l.granted)
				res.Holders[name] = holder
			}
		}
		for name := range s.queues {
			if entries := s.entries(name, false); len(entries) > 0 && wanted(name) {
				res.Queues[name] = entries
			}
			if holder, shared := s.sharing(name); shared && wanted(name) {
				res.Holders[name] = holder
			}
		}
		if req.Controls {
			res.Controls = s.controls.clone().byKey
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
		l := s.held(req.Lease.Name)
		if res.Freed = l != nil && l.token == req.Lease.Token; res.Freed && req.Reserve {
			s.reserve(req.Lease.Name, l)
			res.ReservedBy = l.owner.id
		} else if res.Freed {
			s.free(req.Lease.Name)
		} else {
			res.Freed = s.breakShare(req)
		}
		return nil
	})
	return res, err
}

// reserve moves a lease to a placeholder, which lasts as long as the lease would have.
func (s *Store) reserve(name string, l *lease) {
	if l.takenFrom != nil {
		return
	}
	placeholder := newSession(s, backend.OpenRequest{})
	s.add(placeholder, s.now.Add(l.owner.remaining(l.expires)))
	l.owner, l.takenFrom, placeholder.reserves = placeholder, l.owner, name
	l.owner.updateGrant(name)
	l.takenFrom.updateGrant(name)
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

func (s *Store) liveSessions() map[string]backend.SessionInfo {
	live := map[string]backend.SessionInfo{}
	for _, each := range s.sessions {
		if each.live() {
			live[each.id] = backend.SessionInfo{Remaining: each.expires.Sub(s.now), Metadata: maps.Clone(each.metadata)}
		}
	}
	return live
}

func (s *Store) members(wanted func(group string) bool) map[string][]backend.Member {
	members := map[string][]backend.Member{}
	for _, each := range s.sessions {
		for group, expires := range each.groups {
			if !wanted(group) {
				continue
			}
			if left := each.remaining(expires); left > 0 {
				members[group] = append(members[group], backend.Member{Session: each.id, Remaining: left})
			}
		}
	}
	return members
}

func (s *Store) lastToken(name string) int64 {
	if l := s.leases[name]; l != nil {
		return l.token
	}
	if last, known := s.freeTokens[name]; known {
		return last
	}
	return s.tokenFloor
}

func (s *Store) noteLastToken(tokens *backend.LastTokens, name string) {
	if *tokens == nil {
		*tokens = backend.LastTokens{}
	}
	(*tokens)[name] = s.lastToken(name)
}

// nextToken is for a name that nobody holds. It forgets a lease that has run out.
func (s *Store) nextToken(name string) int64 {
	token := s.lastToken(name) + 1
	if s.cfg.ClockTokens {
		token = max(token, s.now.UnixMicro())
	}
	if expired := s.leases[name]; expired != nil {
		delete(s.leases, name)
		expired.owner.updateGrant(name)
	}
	return token
}

// grant gives a name that nobody holds to owner.
func (s *Store) grant(name string, owner *session) *lease {
	l := &lease{owner: owner, token: s.nextToken(name), granted: s.now.UnixNano()}
	delete(s.freeTokens, name)
	s.leases[name] = l
	owner.grants[name] = l.token
	return l
}

// free removes a lease, and returns how many other sessions were told.
func (s *Store) free(name string) (waiters int) {
	l := s.leases[name]
	delete(s.leases, name)
	l.owner.updateGrant(name)
	s.keepToken(name, l.token)
	s.wakeNext(name, false)
	return s.broadcast(backend.Hint{Kind: backend.HintLease, Name: name}, l.owner)
}

// keepToken notes the last token of a name that has no lease.
func (s *Store) keepToken(name string, token int64) {
	if len(s.freeTokens) == maxFreeTokens {
		s.tokenFloor = max(s.tokenFloor, slices.Max(slices.Collect(maps.Values(s.freeTokens))))
		clear(s.freeTokens)
	}
	s.freeTokens[name] = token
}
