package mysql

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/sqlstore"
)

// ErrFenced is matched by the error of a fence whose term no longer owns the lease.
// The term has then ended, and the error matches simba.ErrTermExpired too.
var ErrFenced = sqlstore.ErrFenced

// Term is what a fence needs of a *simba.Term or a *simba.LockTerm.
type Term interface {
	Name() string
	Token() int64
	EnsureValid(atLeast time.Duration) error
}

// Tx is a transaction of database/sql, or of a library on top of it. A fence never
// calls Commit or Rollback: they keep out a pool, on which it would hold nothing.
type Tx interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	Commit() error
	Rollback() error
}

// Fence ties tx to a term. If it returns nil, the term owns its lease, and no
// later term of that name begins until tx ends. After any error, roll tx back.
//
// The transaction must be in the database that holds Simba's tables, and not be
// read-only. It may last as long as the term's session does. After that, a node that
// wants the lease closes its connection, if that node's account may see and kill it.
func Fence(ctx context.Context, tx *sql.Tx, term Term) error {
	if tx == nil {
		return sqlstore.ErrNoTransaction
	}
	return FenceTx(ctx, tx, term)
}

// FenceTx is [Fence] for any transaction, such as a *sqlx.Tx or GORM's
// tx.Statement.ConnPool.
func FenceTx(ctx context.Context, tx Tx, term Term) error {
	if tx == nil {
		return sqlstore.ErrNoTransaction
	}
	return sqlstore.Fence(term, func(name string, token int64) (bool, error) {
		tagged, err := execIn(ctx, tx, lockAndTag, name, token)
		switch {
		case tagged > 0:
			_, err = execIn(ctx, tx, untag, name)
		case isReadOnly(err):
			err = sqlstore.ReadOnlyFence(err)
		case isTiDB(ctx, tx):
			err = errTiDB
		}
		return tagged > 0, err
	})
}

// An ordinary account cannot see who has locked a row. So a fence inserts a tag, a row
// that is named after the holder's session and the connection, and deletes it again.
// Nobody ever reads that row, but its key stays locked until the transaction ends.
const (
	tagPrefix = names.OwnPrefix + "fence."
	tagOfRow  = `CONCAT('` + tagPrefix + `', l.session_id, '.', CONNECTION_ID())`

	versionIsTiDB = `VERSION() LIKE '%TiDB%'`

	lockAndTag = `INSERT INTO simba_lease (name, session_id, token) SELECT ` + tagOfRow + `, '', 0 FROM simba_lease l FORCE INDEX (PRIMARY)
		WHERE l.name = $1 AND l.token = $2 AND l.session_id <> '' AND NOT (` + versionIsTiDB + `) LOCK IN SHARE MODE
		ON DUPLICATE KEY UPDATE simba_lease.token = simba_lease.token + 1`
	untag = `DELETE tag FROM simba_lease l FORCE INDEX (PRIMARY) STRAIGHT_JOIN simba_lease tag FORCE INDEX (PRIMARY)
		ON tag.name = ` + tagOfRow + ` WHERE l.name = $1`
)

var errTiDB = backend.Refused(errors.New("the server is TiDB, which ignores the shared row lock that a fence needs; " +
	"check the term's token in your own rows instead"))

// execIn takes a statement whose parameters come once each, and in order.
func execIn(ctx context.Context, tx Tx, statement string, args ...any) (rows int64, _ error) {
	if _, plain := tx.(*sql.Tx); plain {
		statement, args = inline(statement, args), nil
	} else { // GORM may keep a prepared statement for each text that it is given.
		statement = parameter.ReplaceAllString(statement, "?")
	}
	result, err := tx.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// isTiDB says no if it cannot tell, since the fence has failed either way.
func isTiDB(ctx context.Context, tx Tx) bool {
	rows, err := tx.QueryContext(ctx, `SELECT 1 FROM DUAL WHERE `+versionIsTiDB)
	if err != nil {
		return false
	}
	defer rows.Close()
	return rows.Next() && rows.Err() == nil
}
