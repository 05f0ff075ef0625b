package mysql

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

const (
	isFree = `simba_lease.session_id = '' AND simba_lease.` + sqlstore.TokenCanRise
	isOurs = `name = $2 AND session_id = $1 AND token = $3 AND @@autocommit`

	freeOne  = updateUnlocked + isOurs + setLease + `l.session_id = ''`
	freeMany = `UPDATE (SELECT name, COUNT(*) OVER () AS found FROM simba_lease FORCE INDEX (PRIMARY) WHERE $2` +
		setLease + `l.session_id = '' WHERE unlocked.found = $1`
)

// MariaDB can fail a write that meets a lock, which spares the temporary table
// of SKIP LOCKED, and lets one upsert take new and released names alike.
const (
	noWait = `SET STATEMENT innodb_lock_wait_timeout = 0 FOR `

	// For each name, the value reported is the token that was granted, or 0.
	upsert       = noWait + `INSERT INTO simba_lease (name, session_id, token) `
	ifAdmitted   = `simba_session s, simba_lease m WHERE s.session_id = $1 AND s.expires_at > {now} AND ` + isPass + ` AND @@autocommit`
	orElseIfFree = ` ON DUPLICATE KEY UPDATE
		simba_lease.token = IF(` + reportValue + `(IF(` + isFree + `, GREATEST(simba_lease.token + 1, VALUES(token)), 0)) > 0, ` + reportValue + `(), simba_lease.token),
		simba_lease.session_id = IF(simba_lease.session_id = '' AND ` + reportValue + `() > 0, $1, simba_lease.session_id)`

	mariaDBFree    = noWait + `UPDATE simba_lease FORCE INDEX (PRIMARY) SET session_id = '' WHERE `
	mariaDBFreeOne = mariaDBFree + isOurs
	// It must free all rows or none. An unexpected row computes 2 * MaxInt64, and the
	// overflow error undoes the statement. Counting the rows first would take 50% longer.
	mariaDBFreeMany = mariaDBFree + `name IN ($1) AND IF((name, session_id, token) IN (?2), 1, 2) * 9223372036854775807 = 9223372036854775807`
)

// takes has the statements of the short cut of an acquire.
type takes struct{ one, mariaDBOne, mariaDBMany string }

var takesByHeed = [...]takes{
	sqlstore.HeedNothing: newTakes("", func(string) string { return "" }),
	sqlstore.HeedFlag:    newTakes(` AND m.session_id = ''`, func(string) string { return "" }),
	sqlstore.HeedTickets: newTakes("", func(name string) string {
		return ` AND (SELECT 1 FROM simba_ticket t FORCE INDEX (idx_ticket_queue) WHERE t.name = ` + name + ` LIMIT 1) IS NULL`
	}),
}

// newTakes is given further conditions: on the marker's row m, and on a name.
func newTakes(unflagged string, unqueued func(name string) string) takes {
	return takes{
		one: updateUnlocked + `name = $4 AND ` + isFree + ` AND EXISTS (SELECT 1 FROM simba_lease m WHERE ` + isPass + unflagged + `)` + setLease +
			`l.session_id = $1, l.token = ` + reportValue + `(GREATEST(l.token + 1, ` + clockToken + `)) WHERE ` + sessionIsLive + unqueued("$4"),
		mariaDBOne: upsert + `SELECT $4, $1, ` + reportClock + ` FROM ` + ifAdmitted + unflagged + unqueued("$4") + orElseIfFree,
		// An inserted row reports no value, so RETURNING knows it by its token: the statement's clock.
		mariaDBMany: upsert + `WITH wanted (name) AS (VALUES ?4) SELECT wanted.name, $1, ` + clockToken + ` FROM wanted, ` + ifAdmitted + unflagged +
			unqueued("CONVERT(wanted.name USING ascii) COLLATE ascii_bin") + orElseIfFree +
			` RETURNING name, IF(session_id = $1 AND (token = ` + clockToken + ` OR token = ` + reportValue + `()), token, 0)`,
	}
}

// A reply must fit the socket's buffers, so that the statement commits even if
// the client is frozen.
const (
	longestReply = 32 << 10
	rowOverhead  = 26
)

// shortCuts picks MySQL's or MariaDB's statements. It asks the server once which it is.
type shortCuts struct{ mariaDB atomic.Pointer[bool] }

func (s *shortCuts) onMariaDB(ctx context.Context, db *sqlstore.DB) (bool, error) {
	if known := s.mariaDB.Load(); known != nil {
		return *known, nil
	}
	versions, err := sqlstore.Query(ctx, db, func(version *string) []any { return []any{version} }, `SELECT VERSION()`)
	if err != nil {
		return false, err
	}
	is := strings.Contains(strings.Join(versions, ""), "MariaDB")
	s.mariaDB.Store(&is)
	return is, nil
}

func (s *shortCuts) takeFree(ctx context.Context, db *sqlstore.DB, a sqlstore.Applicant, names []string, tokens []int64) error {
	mariaDB, err := s.onMariaDB(ctx, db)
	statements := &takesByHeed[a.Heed]
	switch db = db.ShortCut(); {
	case err != nil:
	case len(names) == 1 && mariaDB:
		tokens[0], err = db.Exec(ctx, statements.mariaDBOne, a.Session, a.WaitUntil, a.Instance, names[0])
	case len(names) == 1:
		tokens[0], err = db.Exec(ctx, statements.one, a.Session, a.WaitUntil, a.Instance, names[0])
	case mariaDB: // MySQL has no RETURNING, so there a batch must be read anyway.
		err = takeMany(ctx, db, statements.mariaDBMany, a, names, tokens)
	}
	return unlessUndone(err)
}

func takeMany(ctx context.Context, db *sqlstore.DB, statement string, a sqlstore.Applicant, names []string, tokens []int64) error {
	reply := 0
	for _, name := range names {
		reply += len(name) + rowOverhead
	}
	if reply > longestReply {
		return nil
	}
	return sqlstore.TakeByName(ctx, db, statement, a, names, tokens)
}

func (s *shortCuts) freeAll(ctx context.Context, db *sqlstore.DB, records []sqlstore.Record) (count int64, err error) {
	mariaDB, err := s.onMariaDB(ctx, db)
	first := records[0]
	switch db = db.ShortCut(); {
	case err != nil:
	case len(records) == 1 && mariaDB:
		count, err = db.Exec(ctx, mariaDBFreeOne, first.Session, first.Name, first.Token)
	case len(records) == 1:
		count, err = db.Exec(ctx, freeOne, first.Session, first.Name, first.Token)
	case mariaDB:
		count, err = db.Exec(ctx, mariaDBFreeMany, sqlstore.Names(records), records)
	default:
		count, err = db.Exec(ctx, freeMany, int64(len(records)), records)
	}
	return count, unlessUndone(err)
}

// unlessUndone drops the error of a statement that the server undid, most often
// for a lock. The long way then does better, or meets the same error.
func unlessUndone(err error) error {
	if number(err) != 0 {
		return nil
	}
	return err
}
