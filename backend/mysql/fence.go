package mysql

import (
	"context"
	"database/sql"
	"time"

	"github.com/simba-go/simba/internal/sqlstore"
)

// ErrFenced is matched by the error of a fence whose term no longer owns the lease.
var ErrFenced = sqlstore.ErrFenced

// Term is what a fence needs of a *simba.Term or a *simba.LockTerm.
type Term interface {
	Name() string
	Token() int64
	EnsureValid(atLeast time.Duration) error
}

// Fence ties tx to a term. If it returns nil, the term owns its lease, and no
// later term of that name begins until tx ends. After any error, roll tx back.
//
// The transaction must be in the database that holds Simba's tables. While it is
// open nobody can release the lease or take it over, even from a frozen holder,
// so bound it with wait_timeout, or MariaDB's idle_transaction_timeout.
func Fence(ctx context.Context, tx *sql.Tx, term Term) error {
	const lockLease = `SELECT token FROM simba_lease FORCE INDEX (PRIMARY)
		WHERE name = $1 AND token = $2 AND session_id <> '' LOCK IN SHARE MODE`
	if tx == nil {
		return sqlstore.ErrNoTransaction
	}
	return sqlstore.Fence(term, func(name string, token int64) sqlstore.Row {
		return tx.QueryRowContext(ctx, inline(lockLease, []any{name, token}))
	})
}
