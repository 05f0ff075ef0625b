package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/simba-go/simba/backend"
)

// ControlsName is the name under which simba_state has the controls, each with its key as the slot
// and its version as the token. So an account needs no more for them than for checkpoints.
const ControlsName = "@control"

const (
	ofControls = ` WHERE name = '` + ControlsName + `'`
	oneControl = ofControls + ` AND slot = $1 AND token = $2 AND `

	// The revision is the number of controls, and two sums of their versions that cannot overflow.
	// So it needs no row of its own, and a write is one statement.
	firstPrime, secondPrime = 2147483647, 2147483629
	sumControls             = `SELECT COUNT(*) AS n, SUM(token % 2147483647) AS a, SUM(token % 2147483629) AS b FROM simba_state` + ofControls
	selectControls          = `SELECT st.slot, st.token, st.seq, st.value, {now} FROM (SELECT 1 AS n) always
		LEFT JOIN simba_state st ON st.name = '` + ControlsName + `'`
)

type controlSums struct{ count, first, second, now integer }

func (s *controlSums) columns() []any { return []any{&s.count, &s.first, &s.second, &s.now} }

func (s *controlSums) revision() string {
	return fmt.Sprint(s.count.value, s.first.value, s.second.value)
}

type controlRow struct {
	key sql.NullString
	stateRow
}

func (r *controlRow) columns() []any { return []any{&r.key, &r.token, &r.seq, &r.value, &r.now} }

// ReadControls implements backend.ControlStore.
func (s *Session) ReadControls(ctx context.Context, req backend.ReadControlsRequest) (backend.ReadControlsResult, error) {
	if req.Key == "" && req.Unless != "" {
		whole := s.store.dialect.WholeNumber
		sums, err := Read(ctx, s.db, (*controlSums).columns, `SELECT n, CAST(a AS `+whole+`), CAST(b AS `+whole+`), {now} FROM (`+sumControls+`) sums`)
		if err != nil {
			return backend.ReadControlsResult{}, s.store.explainState(err)
		}
		if len(sums) == 1 && sums[0].revision() == req.Unless {
			return backend.ReadControlsResult{Revision: req.Unless, StoreTime: time.UnixMilli(sums[0].now.value)}, nil
		}
	}
	res, err := readControls(ctx, s.db, req.Key)
	return res, s.store.explainState(err)
}

func readControls(ctx context.Context, db *DB, key string) (res backend.ReadControlsResult, err error) {
	var rows []controlRow
	if key == "" {
		rows, err = Read(ctx, db, (*controlRow).columns, selectControls)
	} else {
		rows, err = Read(ctx, db, (*controlRow).columns, selectControls+` AND st.slot = $1`, key)
	}
	var sums controlSums
	res.Controls = map[string]backend.Control{}
	for _, row := range rows {
		if res.StoreTime = time.UnixMilli(row.now.value); row.key.Valid {
			res.Controls[row.key.String] = backend.Control{Version: row.token.value, Value: row.value}
			sums.count.value++
			sums.first.value += row.token.value % firstPrime
			sums.second.value += row.token.value % secondPrime
		}
	}
	res.Revision = sums.revision()
	return res, err
}

// WriteControl implements backend.ControlStore.
func (s *Session) WriteControl(ctx context.Context, req backend.WriteControlRequest) (err error) {
	var count int64
	switch d, c := s.store.dialect, req.Control; {
	case len(c.Value) > backend.MaxControlBytes:
		return fmt.Errorf("the control takes %d bytes: the limit is %d", len(c.Value), backend.MaxControlBytes)
	case len(c.Value) == 0:
		count, err = s.db.Exec(ctx, `DELETE FROM simba_state`+oneControl+d.CommitControl, req.Key, req.Replaces)
	case req.Replaces == 0:
		count, err = s.db.Exec(ctx, d.AddControl, req.Key, c.Version, c.Value)
	default:
		count, err = s.db.Exec(ctx, `UPDATE simba_state SET token = $3, value = $4`+oneControl+d.CommitControl, req.Key, req.Replaces, c.Version, c.Value)
	}
	if err != nil || count > 0 {
		return s.store.explainState(err)
	}
	read, err := readControls(ctx, s.db, req.Key)
	if err == nil && !req.IsDone(read.Controls[req.Key].Version) {
		return backend.ErrStaleWrite
	}
	return err
}

// DeleteState implements backend.ControlStore. The condition on the token spares a successor's
// state, should the lease move while the statement waits.
func (s *Session) DeleteState(ctx context.Context, req backend.DeleteStateRequest) (stale error) {
	const statement = `DELETE FROM simba_state WHERE name = $2 AND token <= $3 AND EXISTS (SELECT 1 FROM simba_lease l {session}
		WHERE l.name = $2 AND RTRIM(l.session_id) = $1 AND l.token = $3 AND s.expires_at > {now})`
	for _, lease := range req.Leases {
		count, err := s.stateDB.Exec(ctx, statement, s.id, lease.Name, lease.Token)
		if err == nil && count == 0 {
			_, err = s.stampUnderLease(ctx, backend.WriteStateRequest{Name: lease.Name, State: backend.State{Stamp: backend.Stamp{Token: lease.Token}}})
		}
		if errors.Is(err, backend.ErrStaleWrite) {
			stale = err
		} else if err != nil {
			return s.store.explainState(err)
		}
	}
	return stale
}

func (s *Store) listControls(ctx context.Context, res *backend.ListResult) error {
	read, err := readControls(ctx, s.db, "")
	if res.Controls = read.Controls; s.lacksTable(err) {
		return nil
	}
	return err
}
