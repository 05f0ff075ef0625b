package mysql

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/simba-go/simba/internal/sqlstore"
)

const (
	isFree = `simba_lease.session_id = '' AND ` + sqlstore.TokenCanRise
	isOurs = `name = $2 AND session_id = $1 AND token = $3 AND @@autocommit`

	takeOne = updateUnlocked + `name = $2 AND ` + isFree + setLease +
		`l.session_id = $1, l.token = ` + reportValue + `(l.token + 1) WHERE ` + sessionIsLive
	freeOne = updateUnlocked + isOurs + setLease + `l.session_id = ''`
)

// MariaDB can fail a write that meets a lock, which spares the temporary table
// of SKIP LOCKED, and lets one upsert take new and released names alike.
const (
	noWait = `SET STATEMENT innodb_lock_wait_timeout = 0 FOR `

	// For each name, the value reported is the token that was granted, or 0.
	upsert       = noWait + `INSERT INTO simba_lease (name, session_id, token) SELECT `
	whileLive    = `simba_session s WHERE s.session_id = $1 AND s.expires_at > {now} AND @@autocommit`
	orElseIfFree = ` ON DUPLICATE KEY UPDATE
		token = IF(` + reportValue + `(IF(` + isFree + `, token + 1, 0)) > 0, token + 1, token),
		simba_lease.session_id = IF(simba_lease.session_id = '' AND ` + reportValue + `() > 0, $1, simba_lease.session_id)`

	mariaDBTakeOne  = upsert + `$2, $1, ` + reportValue + `(1) FROM ` + whileLive + orElseIfFree
	mariaDBTakeMany = upsert + `wanted.name, $1, ` + reportValue + `(1) FROM (#2) wanted, ` + whileLive + orElseIfFree +
		` RETURNING name, IF(session_id = $1 AND token = ` + reportValue + `(), token, 0)`

	mariaDBFree     = noWait + `UPDATE simba_lease FORCE INDEX (PRIMARY) SET session_id = '' WHERE `
	mariaDBFreeOne  = mariaDBFree + isOurs
	mariaDBFreeMany = mariaDBFree + `$1`
)

// A reply must fit the socket's buffers, so that the statement commits even if
// the client is frozen.
const (
	longestReply = 32 << 10
	rowOverhead  = 26
)

// shortCuts words the short cuts for the kind of server, which it asks for once.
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

func (s *shortCuts) takeFree(ctx context.Context, db *sqlstore.DB, session string, names []string, tokens []int64) error {
	mariaDB, err := s.onMariaDB(ctx, db)
	switch db = db.ShortCut(); {
	case err != nil:
	case len(names) == 1 && mariaDB:
		tokens[0], err = db.Exec(ctx, mariaDBTakeOne, session, names[0])
	case len(names) == 1:
		tokens[0], err = db.Exec(ctx, takeOne, session, names[0])
	case mariaDB: // MySQL has no RETURNING, so there a batch must be read anyway.
		err = takeMany(ctx, db, session, names, tokens)
	}
	return unlessRefused(err)
}

func takeMany(ctx context.Context, db *sqlstore.DB, session string, names []string, tokens []int64) error {
	reply := 0
	for _, name := range names {
		reply += len(name) + rowOverhead
	}
	if reply > longestReply {
		return nil
	}
	return sqlstore.TakeByName(ctx, db, mariaDBTakeMany, session, names, tokens)
}

func (s *shortCuts) freeAll(ctx context.Context, db *sqlstore.DB, records []sqlstore.Record) (bool, error) {
	var count int64
	mariaDB, err := s.onMariaDB(ctx, db)
	first := records[0]
	switch db = db.ShortCut(); {
	case err != nil:
	case len(records) == 1 && mariaDB:
		count, err = db.Exec(ctx, mariaDBFreeOne, first.Session, first.Name, first.Token)
	case len(records) == 1:
		count, err = db.Exec(ctx, freeOne, first.Session, first.Name, first.Token)
	case mariaDB:
		count, err = db.Exec(ctx, mariaDBFreeMany, records)
	}
	return count == int64(len(records)), unlessRefused(err)
}

// unlessRefused drops the error of a statement that the server undid, most often
// for a lock. The long way then does better, or meets the same error.
func unlessRefused(err error) error {
	if number(err) != 0 {
		return nil
	}
	return err
}
