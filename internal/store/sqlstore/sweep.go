package sqlstore

import (
	"cmp"
	"context"
	"time"
)

const (
	longestSweepInterval = time.Minute
	// A step of a sweep deletes at most sweepStep rows.
	sweepStep  = 256
	sweepLimit = ` LIMIT 256`
)

// sweepIsDue says yes to one caller in each interval.
func (s *Store) sweepIsDue() bool {
	last, interval := s.lastSweep.Load(), min(s.cfg.Retention.Keep()/2, longestSweepInterval)
	return (last == nil || time.Since(*last) >= interval) && s.lastSweep.CompareAndSwap(last, new(time.Now()))
}

// sweepOnce does one step of each kind. Nothing depends on a sweep but the size of the tables.
func (s *Session) sweepOnce(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, s.remaining()/4)
	defer cancel()
	s.sweepSessions(ctx)
	s.sweepNames(ctx, s.store.cfg.Retention.Prefix())
}

// sweepIfDue starts a sweep that goes on until no name is left to delete. That may
// take long, so it is left to those who have more than one connection.
func (s *Session) sweepIfDue() {
	if s.UsesOneConnection() || !s.store.sweepIsDue() {
		return
	}
	s.sweeping.start(func(ctx context.Context) {
		s.sweepSessions(ctx)
		for after, more := s.store.cfg.Retention.Prefix(), true; more; {
			after, more = s.sweepNames(ctx, after)
		}
	})
}

// sweepSessions deletes some expired sessions, and memberships and tickets whose sessions are gone.
func (s *Session) sweepSessions(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, s.remaining()/4)
	defer cancel()
	ids, err := Read(ctx, s.db, oneColumn[string], `SELECT session_id FROM simba_session WHERE expires_at <= {now}`+sweepLimit)
	if len(ids) > 0 {
		_, err = s.db.Exec(ctx, s.store.dialect.DeleteExpired, ids)
	}
	if err == nil {
		err = deleteOrphans(ctx, s.db, memberTable, sweepLimit)
	}
	if err == nil {
		err = s.store.ifTickets(func() error {
			return cmp.Or(deleteOrphans(ctx, s.db, ticketTable, sweepLimit), lowerFlag(ctx, s.db))
		})
	}
	if err != nil {
		s.log.DebugContext(ctx, "expired sessions were not swept", "error", err)
	}
}

// deleteOrphans deletes the rows of sessions that are gone. The clause narrows the search for those.
func deleteOrphans(ctx context.Context, db *DB, t table, clause string, args ...any) error {
	gone, err := Read(ctx, db, oneColumn[string], `SELECT DISTINCT session_id FROM `+t.name+` t
		WHERE NOT EXISTS (SELECT 1 FROM simba_session s WHERE s.session_id = t.session_id)`+clause, args...)
	if len(gone) > 0 {
		_, err = db.Exec(ctx, `DELETE FROM `+t.name+` WHERE session_id {in}`, gone)
	}
	return err
}

// sweepNames deletes some of the free records that follow a name and are past their
// retention. It says where to go on, if there may be more.
func (s *Session) sweepNames(ctx context.Context, after string) (last string, more bool) {
	const stateless = ` AND NOT EXISTS (SELECT 1 FROM simba_state st WHERE st.name = l.name)`
	ctx, cancel := context.WithTimeout(ctx, longestSweepInterval)
	defer cancel()
	// A name with state must stay. If simba_state is missing, none has any; if we may not
	// read it, any may, so nothing is deleted.
	last, more, err := s.deleteFree(ctx, after, stateless)
	if s.db.is(err, MissingTable) {
		last, more, err = s.deleteFree(ctx, after, "")
	}
	if err != nil {
		s.log.DebugContext(ctx, "old lease records were not swept", "error", err)
	}
	return last, more && err == nil
}

// deleteFree reads free records, and deletes those that are unchanged. These are still
// free, since a session whose row is gone never gets one again.
func (s *Session) deleteFree(ctx context.Context, after, condition string) (last string, more bool, err error) {
	const find = `SELECT l.name, l.session_id, l.token, NULL, {now}, '' FROM simba_lease l
		WHERE l.name > $1 AND l.token BETWEEN $2 AND (SELECT ({now} - $3) * 1000) AND ` + notOwn + `
		AND (RTRIM(l.session_id) = '' OR NOT EXISTS (SELECT 1 FROM simba_session s WHERE s.session_id = l.session_id))`
	retention := s.store.cfg.Retention
	lowest, _ := retention.Tokens(time.Time{})
	rows, err := Read(ctx, s.db, (*leaseRow).columns, find+condition+` ORDER BY l.name`+sweepLimit, after, lowest, retention.Keep().Milliseconds())
	if len(rows) == 0 {
		return "", false, err
	}
	last, more = rows[len(rows)-1].name, len(rows) == sweepStep
	var records []Record
	for _, row := range rows {
		if row.damage() == nil && retention.Deletes(row.name, row.token.value, time.UnixMilli(row.expiry.now.value)) {
			records = append(records, row.record())
		}
	}
	if len(records) > 0 {
		_, err = s.db.Exec(ctx, s.store.dialect.Delete+condition, records)
	}
	return last, more, err
}
