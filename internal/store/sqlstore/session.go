package sqlstore

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
)

// Session implements backend.Session, backend.StateStore, backend.Queuer and backend.ControlStore.
type Session struct {
	store *Store
	// These differ in their priority: urgent is for keep-alives, and stateDB for all calls about state.
	db, urgent, stateDB *DB
	unreserve           func()
	id                  string
	client              recovery.Client
	leaseMillis         int64
	log                 *slog.Logger
	// over keeps an ended session from reviving if its row outlives it.
	over     atomic.Bool
	grants   grants
	sweeping background
	// hasQueued is set before the first ticket is added, and keepAlives counts those begun.
	hasQueued  atomic.Bool
	keepAlives atomic.Int64
	// stuckBehind is the last session whose fences could not be ended, so that the log says so once.
	stuckBehind atomic.Value
}

// ID implements backend.Session.
func (s *Session) ID() string { return s.id }

// remaining is 1 ms short of the lease, since the store rounds its clock down to whole ms.
func (s *Session) remaining() time.Duration { return time.Duration(s.leaseMillis-1) * time.Millisecond }

// KeepAlive implements backend.Session. It renews in one statement, and reads the
// session's leases and the marker in a second. Were they one, a frozen client that did
// not read the long reply would keep its row locked, and nobody could take over.
func (s *Session) KeepAlive(ctx context.Context, req backend.KeepAliveRequest) (backend.KeepAliveResult, error) {
	s.keepAlives.Add(1)
	v := &visit{db: s.urgent, holder: s.id}
	if err := s.renew(ctx, s.urgent); err != nil {
		if req.Loss != nil && errors.Is(err, backend.ErrSessionExpired) {
			_, checkErr := s.check(ctx, v, req.Loss)
			err = errors.Join(err, checkErr)
		}
		return backend.KeepAliveResult{}, err
	}
	recovered, err := s.check(ctx, v, req.Loss)
	if err != nil {
		return backend.KeepAliveResult{}, err
	}
	held := v.holdings
	res := backend.KeepAliveResult{Remaining: s.remaining(), Leases: held.leases, Reserved: held.reserved, Groups: held.groups, Recovery: recovered}
	if s.hasQueued.Load() {
		err := s.store.ifTickets(func() (err error) {
			res.Tickets, err = s.renewTickets(ctx)
			return err
		})
		if err != nil {
			return backend.KeepAliveResult{}, err
		}
	}
	if others := append(held.without(req.Names), lostShares(req.Tickets, res.Tickets)...); len(others) > 0 {
		rows, err := lookUp(ctx, s.urgent, (*leaseRow).columns, readLeases, others)
		if err != nil {
			return backend.KeepAliveResult{}, err
		}
		res.LastTokens = lastTokens(others, rows)
	}
	s.sweepIfDue()
	return res, nil
}

// renew extends the session, or finds that it has expired. A read cannot find that for
// sure: it may see the old expiry while a keep-alive is about to commit a new one.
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

// Join implements backend.Session. If the session expires meanwhile, readers
// ignore the rows that this adds, and a sweep deletes them.
func (s *Session) Join(ctx context.Context, req backend.MembershipRequest) error {
	// This only checks that the session is live. It may join while grants are stopped.
	if _, err := s.inspect(ctx, Applicant{}, nil); err != nil && !errors.Is(err, errStalePass) {
		return err
	}
	for groups := range slices.Chunk(req.Groups, s.store.dialect.MaxBatch) {
		if _, err := s.db.Exec(ctx, s.store.dialect.Join, s.id, groups); err != nil {
			return err
		}
	}
	return nil
}

// Leave implements backend.Session.
func (s *Session) Leave(ctx context.Context, req backend.MembershipRequest) error {
	for groups := range slices.Chunk(req.Groups, s.store.dialect.MaxBatch) {
		if _, err := s.db.Exec(ctx, `DELETE FROM simba_member WHERE group_name {in} AND session_id = $2`, groups, s.id); err != nil {
			return unlessReplaced(err)
		}
	}
	return nil
}

// Close implements backend.Session. Deleting the session's row frees its leases at
// once. They are still released afterwards, to wake waiters and to end reservations,
// which have session rows of their own.
func (s *Session) Close(ctx context.Context) error {
	defer s.unreserve()
	qualifiers.Delete(s.id)
	s.over.Store(true)
	s.sweeping.stop()
	if _, err := s.db.Exec(ctx, `DELETE FROM simba_session WHERE session_id = $1`, s.id); err != nil {
		return unlessReplaced(err)
	}
	entries, err := readHoldings(ctx, s.db, s.id, "")
	if err != nil {
		return unlessReplaced(err)
	}
	held := holdingsAmong(entries)
	_, err = s.Release(ctx, backend.ReleaseRequest{Leases: append(held.leases, held.reserved...)})
	return errors.Join(err, s.dequeueAll(ctx), s.Leave(ctx, backend.MembershipRequest{Groups: held.groups}))
}

// unlessReplaced drops the error that says the SQLite file was replaced: the new file
// has nothing of this session to give up. See [Pinner].
func unlessReplaced(err error) error {
	if errors.Is(err, backend.ErrSessionExpired) {
		return nil
	}
	return err
}
