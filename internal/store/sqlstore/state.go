package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/simba-go/simba/backend"
)

type stateRow struct {
	name            string
	token, seq, now integer
	value           []byte
}

func (r *stateRow) columns() []any { return []any{&r.name, &r.token, &r.seq, &r.value, &r.now} }

func (r *stateRow) state() (backend.State, error) {
	if !r.token.valid || !r.seq.valid {
		return backend.State{}, damaged("simba_state", r.name, "its token or seq is not a whole number")
	}
	return backend.State{Stamp: backend.Stamp{Token: r.token.value, Seq: r.seq.value}, Value: r.value}, nil
}

// ReadState implements backend.StateStore.
func (s *Session) ReadState(ctx context.Context, req backend.ReadStateRequest) (res backend.ReadStateResult, err error) {
	const statement = `SELECT '', st.token, st.seq, st.value, {now}
		FROM (SELECT 1 AS n) always LEFT JOIN simba_state st ON st.name = $1 AND st.slot = $2`
	rows, err := Read(ctx, s.stateDB, (*stateRow).columns, statement, req.Name, req.Slot)
	for _, row := range rows {
		row.name = req.Name
		res.StoreTime = time.UnixMilli(row.now.value)
		if res.Found = row.token.present; res.Found {
			res.State, err = row.state()
		}
	}
	return res, s.store.explainState(err)
}

// WriteState implements backend.StateStore.
func (s *Session) WriteState(ctx context.Context, req backend.WriteStateRequest) error {
	if size := len(req.State.Value); size > backend.MaxStateBytes {
		return fmt.Errorf("the state of %q takes %d bytes: the limit is %d", req.Name, size, backend.MaxStateBytes)
	}
	if s.over.Load() {
		return backend.ErrStaleWrite
	}
	if req.State.Value == nil {
		req.State.Value = []byte{} // Drivers take nil for NULL.
	}
	err := s.writeState(ctx, req)
	if errors.Is(err, backend.ErrSessionExpired) {
		return fmt.Errorf("%w: %w", backend.ErrStaleWrite, err)
	}
	return s.store.explainState(err)
}

func (s *Session) writeState(ctx context.Context, req backend.WriteStateRequest) (err error) {
	var count int64
	switch stamp := req.State.Stamp; {
	case req.Replaces == nil:
		count, err = s.stateDB.Exec(ctx, s.store.dialect.WriteState, s.id, req.Name, req.Slot, stamp.Token, stamp.Seq, req.State.Value, int64(1))
	case *req.Replaces == backend.Stamp{}:
		count, err = s.stateDB.Exec(ctx, s.store.dialect.WriteState, s.id, req.Name, req.Slot, stamp.Token, stamp.Seq, req.State.Value, int64(0))
	case req.Follows(*req.Replaces):
		count, err = s.swapState(ctx, req, *req.Replaces)
	}
	if err != nil || count > 0 {
		return err
	}
	stored, err := s.stampUnderLease(ctx, req)
	if err != nil {
		return err
	}
	if !req.Follows(stored) {
		return &backend.StampConflictError{Stored: stored}
	}
	// The write is allowed after all: the slot changed after the first try, or someone
	// set its stamp to zero by hand, so that it was not the empty slot we expected.
	if count, err = s.swapState(ctx, req, stored); err == nil && count == 0 {
		return backend.ErrStaleWrite
	}
	return err
}

func (s *Session) swapState(ctx context.Context, req backend.WriteStateRequest, stored backend.Stamp) (int64, error) {
	stamp := req.State.Stamp
	return s.stateDB.Exec(ctx, s.store.dialect.SwapState, s.id, req.Name, req.Slot, stamp.Token, stamp.Seq, req.State.Value, stored.Token, stored.Seq)
}

// stampUnderLease reads the stored stamp, or fails with ErrStaleWrite if the session
// lacks the lease that the write needs.
func (s *Session) stampUnderLease(ctx context.Context, req backend.WriteStateRequest) (backend.Stamp, error) {
	const statement = `SELECT l.name, st.token, st.seq, NULL, 0 FROM simba_lease l {session}
		LEFT JOIN simba_state st ON st.name = l.name AND st.slot = $3
		WHERE l.name = $2 AND RTRIM(l.session_id) = $1 AND l.token = $4 AND s.expires_at > {now}`
	rows, err := Read(ctx, s.stateDB, (*stateRow).columns, statement, s.id, req.Name, req.Slot, req.State.Stamp.Token)
	if len(rows) == 0 {
		return backend.Stamp{}, cmp.Or(err, backend.ErrStaleWrite)
	}
	if !rows[0].token.present {
		return backend.Stamp{}, nil
	}
	stored, err := rows[0].state()
	return stored.Stamp, err
}

// lacksTable includes Denied, which is how MySQL reports a missing table to an account
// that has grants only on other tables.
func (s *Store) lacksTable(err error) bool { return s.db.is(err, MissingTable) || s.db.is(err, Denied) }

func (s *Store) explainState(err error) error {
	if s.lacksTable(err) {
		return fmt.Errorf("%w: stored state needs the table simba_state; %s: %w", errors.ErrUnsupported, s.schemaAdvice(), err)
	}
	return err
}

func (s *Store) listStates(ctx context.Context, req backend.ListRequest, res *backend.ListResult) error {
	res.States = map[string]backend.State{}
	if req.Slot == "" {
		return nil
	}
	rows, err := Read(ctx, s.db, (*stateRow).columns, `SELECT name, token, seq, value, 0 FROM simba_state WHERE slot = $1`, req.Slot)
	if s.lacksTable(err) {
		return nil
	}
	for _, row := range rows {
		if !strings.HasPrefix(row.name, req.Prefix) {
			continue
		}
		if state, damage := row.state(); damage != nil {
			res.Damaged[row.name] = damage
		} else {
			res.States[row.name] = state
		}
	}
	return err
}
