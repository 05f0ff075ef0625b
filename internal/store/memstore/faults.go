package memstore

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/simba-go/simba/internal/store/recovery"
)

func (s *Store) change(do func()) {
	_ = s.atomically(context.Background(), func() error { do(); return nil })
}

func (s *Store) withSession(id string, do func(*session)) {
	s.change(func() {
		if i := slices.IndexFunc(s.sessions, func(each *session) bool { return each.id == id }); i >= 0 {
			do(s.sessions[i])
		}
	})
}

// Expire ends a session before its time and frees its leases, without telling its
// client. An unknown id changes nothing.
func (s *Store) Expire(id string) { s.withSession(id, (*session).end) }

// Evict is like Expire, but with [Config.ExpireUnlisted] the leases last until their
// own expiries, as when Redis drops a session's key.
func (s *Store) Evict(id string) { s.withSession(id, (*session).drop) }

// Backup is all that a store held at one time. The zero value is an empty store.
type Backup struct {
	sessions []*session
	rows     map[*session]sessionRow
	leases   map[string]lease
	tokens   map[string]int64
	floor    int64
	states   states
	queues   queues
	controls controls
	marker   recovery.Marker
}

// Backup copies what the store holds.
func (s *Store) Backup() (b Backup) {
	s.change(func() {
		b = Backup{
			sessions: slices.Clone(s.sessions), rows: map[*session]sessionRow{}, leases: map[string]lease{},
			tokens: maps.Clone(s.freeTokens), floor: s.tokenFloor, states: maps.Clone(s.states), marker: s.marker,
			queues: s.queues.clone(), controls: s.controls.clone(),
		}
		for _, each := range s.sessions {
			b.rows[each] = each.clone()
		}
		for name, l := range s.leases {
			b.leases[name], b.rows[l.owner] = *l, l.owner.clone()
		}
	})
	return b
}

// Restore undoes every write since a backup. The server shows no sign of it, as
// when someone deletes or restores data by hand.
func (s *Store) Restore(b Backup) { s.change(func() { s.restore(b) }) }

// Replace is [Store.Restore] on another server, as in a restart or a failover.
func (s *Store) Replace(b Backup) {
	s.change(func() {
		s.restore(b)
		s.server++
		s.emptiedAt = s.now
	})
}

func (s *Store) restore(b Backup) {
	for _, each := range s.sessions {
		each.sessionRow = newSessionRow(time.Time{})
	}
	for _, l := range s.leases {
		l.owner.sessionRow = newSessionRow(time.Time{})
	}
	for each, row := range b.rows {
		each.sessionRow = row.clone()
	}
	s.sessions, s.tokenFloor, s.marker = slices.Clone(b.sessions), b.floor, b.marker
	s.queues, s.controls = b.queues.clone(), b.controls.clone()
	clear(s.leases)
	clear(s.freeTokens)
	clear(s.states)
	for name, l := range b.leases {
		s.leases[name] = &l
		l.owner.updateGrant(name)
	}
	maps.Copy(s.freeTokens, b.tokens)
	maps.Copy(s.states, b.states)
}
