package sqlstore

import (
	"context"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

// StateWrite is one row of a batch of writes.
type StateWrite struct {
	Name       string
	Token, Seq int64
	Value      []byte
	// OldToken and OldSeq are the stamp to replace. OldToken is negative for any.
	OldToken, OldSeq int64
}

// StateFollows is [backend.WriteStateRequest.Follows] for a write w and a stored row st.
const StateFollows = `((st.token, st.seq) = (w.token, w.seq) OR
	(st.token, st.seq) < (w.token, w.seq) AND (w.old_token < 0 OR (st.token, st.seq) = (w.old_token, w.old_seq)))`

// ReadStates implements backend.StateBatcher.
func (s *Session) ReadStates(ctx context.Context, req backend.ReadStatesRequest) (backend.ReadStatesResult, error) {
	const statement = `SELECT COALESCE(st.name, ''), st.token, st.seq, st.value, {now}
		FROM (SELECT 1 AS n) always LEFT JOIN simba_state st ON st.name {in} AND st.slot = $2`
	rows, err := Read(ctx, s.stateDB, (*stateRow).columns, statement, req.Names, req.Slot)
	if len(rows) == 0 {
		return backend.ReadStatesResult{}, s.store.explainState(err)
	}
	now, results := time.UnixMilli(rows[0].now.value), make(map[string]backend.ReadStateResult, len(req.Names))
	for _, name := range req.Names {
		results[name] = backend.ReadStateResult{StoreTime: now}
	}
	for _, row := range rows {
		if state, damage := row.state(); damage != nil {
			delete(results, row.name)
		} else {
			results[row.name] = backend.ReadStateResult{Found: true, State: state, StoreTime: now}
		}
	}
	return backend.ReadStatesResult{Results: results}, nil
}

// WriteStates implements backend.StateBatcher.
func (s *Session) WriteStates(ctx context.Context, req backend.WriteStatesRequest) (res backend.WriteStatesResult, err error) {
	if len(req.Writes) == 0 || s.over.Load() {
		return res, nil
	}
	writes := make([]StateWrite, len(req.Writes))
	for i, w := range req.Writes {
		writes[i] = StateWrite{Name: w.Name, Token: w.State.Stamp.Token, Seq: w.State.Stamp.Seq, Value: w.State.Value, OldToken: -1}
		if w.Replaces != nil {
			writes[i].OldToken, writes[i].OldSeq = w.Replaces.Token, w.Replaces.Seq
		}
	}
	accepted, err := s.writeStates(ctx, req.Writes[0].Slot, writes)
	res.Accepted = namesOfWrites(accepted)
	return res, s.store.explainState(err)
}

// writeStates counts writes as accepted only if one statement has taken all of them. No
// statement says which it took: a long reply could keep it from committing while the client
// is frozen. So if some were left, it finds those that are stored, and repeats them.
func (s *Session) writeStates(ctx context.Context, slot string, writes []StateWrite) ([]StateWrite, error) {
	dialect := s.store.dialect
	count, err := s.stateDB.Exec(ctx, dialect.SwapStates, s.id, slot, writes)
	if err != nil {
		return nil, err
	} else if count == int64(len(writes)) {
		return writes, nil
	}
	if mayBeFirst := slices.DeleteFunc(slices.Clone(writes), func(w StateWrite) bool { return w.OldToken > 0 }); len(mayBeFirst) > 0 {
		if _, err := s.stateDB.Exec(ctx, dialect.AddStates, s.id, slot, mayBeFirst); err != nil {
			return nil, err
		}
	}
	if writes, err = s.keepStored(ctx, slot, writes); len(writes) == 0 {
		return nil, err
	}
	if count, err = s.stateDB.Exec(ctx, dialect.SwapStates, s.id, slot, writes); err != nil || count != int64(len(writes)) {
		return nil, err
	}
	return writes, nil
}

// keepStored keeps the writes whose stamps are stored, under leases that the session still has.
func (s *Session) keepStored(ctx context.Context, slot string, writes []StateWrite) ([]StateWrite, error) {
	const statement = `SELECT st.name, st.token, st.seq, NULL, 0 FROM simba_state st JOIN simba_lease l ON l.name = st.name
		WHERE st.name {in} AND l.name {in} AND st.slot = $2 AND l.token = st.token AND RTRIM(l.session_id) = $3`
	rows, err := Read(ctx, s.stateDB, (*stateRow).columns, statement, namesOfWrites(writes), slot, s.id)
	stored := make(map[string]backend.Stamp, len(rows))
	for _, row := range rows {
		stored[row.name] = backend.Stamp{Token: row.token.value, Seq: row.seq.value}
	}
	return slices.DeleteFunc(writes, func(w StateWrite) bool { return stored[w.Name] != backend.Stamp{Token: w.Token, Seq: w.Seq} }), err
}

func namesOfWrites(writes []StateWrite) []string {
	names := make([]string, len(writes))
	for i, w := range writes {
		names[i] = w.Name
	}
	return names
}
