package sqlstore

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/backend"
)

// Session implements backend.Session and backend.StateStore.
type Session struct {
	store       *Store
	id          string
	leaseMillis int64
	log         *slog.Logger
	// over keeps an ended session from reviving if its row outlives it.
	over     atomic.Bool
	sweeping background
}

// ID implements backend.Session.
func (s *Session) ID() string { return s.id }

// remaining allows for the store's clock being rounded down.
func (s *Session) remaining() time.Duration { return time.Duration(s.leaseMillis-1) * time.Millisecond }

// KeepAlive implements backend.Session. The list is read by a statement of its
// own: a long reply to a frozen client must not keep the session's row locked.
func (s *Session) KeepAlive(ctx context.Context, _ backend.KeepAliveRequest) (backend.KeepAliveResult, error) {
	if err := s.renew(ctx, s.store.urgent); err != nil {
		return backend.KeepAliveResult{}, err
	}
	leases, groups, err := s.holdings(ctx, s.store.urgent)
	if err != nil {
		return backend.KeepAliveResult{}, err
	}
	if s.store.sweepIsDue() {
		s.sweeping.start(s.sweep)
	}
	return backend.KeepAliveResult{Remaining: s.remaining(), Leases: leases, Groups: groups}, nil
}

// renew is also the last word on whether the session is live: a plain read
// misses a keep-alive that is about to commit.
func (s *Session) renew(ctx context.Context, db *DB) error {
	if s.over.Load() {
		return backend.ErrSessionExpired
	}
	count, err := db.Exec(ctx, s.store.dialect.Renew, s.id, s.leaseMillis)
	if err == nil && count == 0 {
		s.over.Store(true)
		return backend.ErrSessionExpired
	}
	return err
}

func (s *Session) holdings(ctx context.Context, db *DB) (leases []backend.Lease, groups []string, err error) {
	type holding struct {
		isLease, token integer
		name           string
	}
	const statement = `SELECT 1, token, name FROM simba_lease WHERE session_id = $1
		UNION ALL SELECT 0, 0, group_name FROM simba_member WHERE session_id = $1`
	rows, err := Query(ctx, db, func(h *holding) []any { return []any{&h.isLease, &h.token, &h.name} }, statement, s.id)
	for _, row := range rows {
		if row.isLease.value == 0 {
			groups = append(groups, row.name)
		} else if row.token.valid && row.token.value > 0 {
			leases = append(leases, backend.Lease{Name: row.name, Token: row.token.value})
		}
	}
	return leases, groups, err
}

// Join implements backend.Session. A row that it adds for a session that is over
// counts for nothing, and is swept.
func (s *Session) Join(ctx context.Context, req backend.MembershipRequest) error {
	if _, err := s.inspect(ctx, nil); err != nil {
		return err
	}
	for groups := range slices.Chunk(req.Groups, s.store.dialect.MaxBatch) {
		if _, err := s.store.db.Exec(ctx, s.store.dialect.Join, s.id, groups); err != nil {
			return err
		}
	}
	return nil
}

// Leave implements backend.Session.
func (s *Session) Leave(ctx context.Context, req backend.MembershipRequest) error {
	for groups := range slices.Chunk(req.Groups, s.store.dialect.MaxBatch) {
		if _, err := s.store.db.Exec(ctx, `DELETE FROM simba_member WHERE group_name {in} AND session_id = $2`, groups, s.id); err != nil {
			return err
		}
	}
	return nil
}

// Close implements backend.Session. Deleting the row frees everything; the rest
// tidies up, and sends the hints.
func (s *Session) Close(ctx context.Context) error {
	s.over.Store(true)
	s.sweeping.stop()
	if _, err := s.store.db.Exec(ctx, `DELETE FROM simba_session WHERE session_id = $1`, s.id); err != nil {
		return err
	}
	leases, groups, err := s.holdings(ctx, s.store.db)
	if err != nil {
		return err
	}
	_, err = s.Release(ctx, backend.ReleaseRequest{Leases: leases})
	return errors.Join(err, s.Leave(ctx, backend.MembershipRequest{Groups: groups}))
}
