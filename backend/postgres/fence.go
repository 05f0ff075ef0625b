package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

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
// wants the lease closes its connection, if that node's role may signal the one of tx.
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
	return fence(term, func(statement string, args ...any) (bool, error) {
		rows, err := tx.QueryContext(ctx, statement, args...)
		if err != nil {
			return false, err
		}
		defer rows.Close()
		return hasRows(rows)
	})
}

// FencePgx is [Fence] for a transaction of pgx.
func FencePgx(ctx context.Context, tx pgx.Tx, term Term) error {
	if tx == nil {
		return sqlstore.ErrNoTransaction
	}
	return fence(term, func(statement string, args ...any) (bool, error) {
		rows, err := tx.Query(ctx, statement, append([]any{pgx.QueryExecModeExec}, args...)...)
		if err != nil {
			return false, err
		}
		defer rows.Close()
		return hasRows(rows)
	})
}

func hasRows(rows interface {
	Next() bool
	Err() error
}) (found bool, _ error) {
	for rows.Next() {
		found = true
	}
	return found, rows.Err()
}

// A row's lock does not say who has it. So a fence also takes an advisory lock that is
// named after the holder's session, which pg_locks shows, and which ends with the transaction.
const (
	lockLease = `SELECT pg_try_advisory_xact_lock_shared(hashtextextended(session_id::text, 0))
		FROM simba_lease WHERE name = $1 AND token = $2 AND session_id <> '' FOR SHARE`
	terminateFencers = `SELECT pg_terminate_backend(pid) FROM pg_locks
		WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = hashtextextended($1::text, 0)
		AND mode = 'ShareLock' AND pid IS NOT NULL`
)

func fence(term Term, query func(statement string, args ...any) (found bool, err error)) error {
	return sqlstore.Fence(term, func(name string, token int64) (bool, error) {
		owned, err := query(sqlstore.QualifyFor(term, lockLease), name, token)
		if sqlState(err) == readOnly {
			err = sqlstore.ReadOnlyFence(err)
		}
		return owned, err
	})
}

func endFences(ctx context.Context, db *sqlstore.DB, _ sqlstore.Applicant, session string) (int, error) {
	ended, err := sqlstore.Read(ctx, db, func(ended *bool) []any { return []any{ended} }, terminateFencers, session)
	if sqlState(err) == notPermitted {
		err = fmt.Errorf("use one role for all nodes and their transactions, or grant this one pg_signal_backend: %w", err)
	}
	return len(ended), err
}
