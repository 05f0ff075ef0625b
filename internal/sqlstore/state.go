package sqlstore

import (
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
		return backend.State{}, fmt.Errorf("the row of %q in simba_state is damaged: its token or seq is not a whole number", r.name)
	}
	return backend.State{Stamp: backend.Stamp{Token: r.token.value, Seq: r.seq.value}, Value: r.value}, nil
}

// ReadState implements backend.StateStore.
func (s *Session) ReadState(ctx context.Context, req backend.ReadStateRequest) (res backend.ReadStateResult, err error) {
	const statement = `SELECT '', st.token, st.seq, st.value, {now}
		FROM (SELECT 1 AS n) always LEFT JOIN simba_state st ON st.name = $1 AND st.slot = $2`
	rows, err := Query(ctx, s.store.db, (*stateRow).columns, statement, req.Name, req.Slot)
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
	stamp, value := req.State.Stamp, req.State.Value
	if len(value) > backend.MaxStateBytes {
		return fmt.Errorf("the state of %q takes %d bytes: the limit is %d", req.Name, len(value), backend.MaxStateBytes)
	}
	if s.over.Load() {
		return backend.ErrStaleWrite
	}
	if value == nil {
		value = []byte{} // Drivers take nil for NULL.
	}
	count, err := s.store.db.Exec(ctx, s.store.dialect.WriteState, s.id, req.Name, req.Slot, stamp.Token, stamp.Seq, value)
	if err == nil && count == 0 {
		return backend.ErrStaleWrite
	}
	return s.store.explainState(err)
}

// MySQL does not tell an account with no rights on a table whether it exists.
func (s *Store) lacksState(err error) bool { return s.db.is(err, MissingTable) || s.db.is(err, Denied) }

func (s *Store) explainState(err error) error {
	if s.lacksState(err) {
		return fmt.Errorf("%w: stored state needs the table simba_state; %s: %w", errors.ErrUnsupported, s.schemaAdvice(), err)
	}
	return err
}

func (s *Store) listStates(ctx context.Context, req backend.ListRequest, res *backend.ListResult) error {
	res.States = map[string]backend.State{}
	if req.Slot == "" {
		return nil
	}
	rows, err := Query(ctx, s.db, (*stateRow).columns, `SELECT name, token, seq, value, 0 FROM simba_state WHERE slot = $1`, req.Slot)
	if s.lacksState(err) {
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
