package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

// pool runs statements without checking whether the file was replaced; pinned adds that.
type pool struct{ db *sql.DB }

func (p pool) Capacity() int { return p.db.Stats().MaxOpenConnections }

func (p pool) Run(ctx context.Context, st sqlstore.Statement) (written sqlstore.Written, err error) {
	// SQLite takes $2 for a name, and numbers it by its place in the text.
	st.SQL, st.Args = strings.ReplaceAll(st.SQL, "$", "?"), slices.Clone(st.Args)
	for i, arg := range st.Args {
		switch arg := arg.(type) {
		case []sqlstore.StateWrite:
			if st.Args[i], err = writesAsJSON(arg); err != nil {
				return written, err
			}
		case []string, []int64, []sqlstore.Record, []sqlstore.NewTicket:
			list, err := json.Marshal(arg)
			if err != nil {
				return written, err
			}
			st.Args[i] = string(list)
		}
	}
	err = sqlstore.Borrow(ctx, p.db, st.Priority, func(conn *sql.Conn) (err error) {
		written, err = runOn(ctx, conn, st)
		if err == nil || p.Classify(err) != sqlstore.MissingTable {
			return err
		}
		// A connection that cannot reload its cached schema, because the file is locked, says
		// "no such table" of a new table. Reading the schema reports the lock instead.
		if err := readSchema(ctx, conn); err != nil {
			return err
		}
		written, err = runOn(ctx, conn, st)
		return err
	})
	return written, err
}

// then parts the steps of a write to several tables, which SQLite has no one statement for.
// Each step must mention the last argument, as some drivers refuse spare ones.
const then = "; -- then"

// runOn runs the steps of a write as one transaction.
func runOn(ctx context.Context, conn *sql.Conn, st sqlstore.Statement) (sqlstore.Written, error) {
	if !strings.Contains(st.SQL, then) {
		return sqlstore.RunOn(ctx, conn, st, sqlstore.RowsAffected)
	}
	// Once begun, the transaction must be ended, or the connection would keep the file locked.
	ctx = context.WithoutCancel(ctx)
	if _, err := conn.ExecContext(ctx, "BEGIN IMMEDIATE"); err != nil {
		return sqlstore.Written{}, err
	}
	var err error
	for step := range strings.SplitSeq(st.SQL, then) {
		if _, err = conn.ExecContext(ctx, step, st.Args...); err != nil {
			break
		}
	}
	if err == nil {
		_, err = conn.ExecContext(ctx, "COMMIT")
	}
	if err != nil {
		_, _ = conn.ExecContext(ctx, "ROLLBACK") // It fails if the error has rolled back already.
	}
	return sqlstore.Written{}, err
}

func readSchema(ctx context.Context, conn *sql.Conn) error {
	return conn.QueryRowContext(ctx, "SELECT count(*) FROM sqlite_master").Scan(new(int64))
}

// Classify goes by SQLite's own words, which every driver passes on; the code
// of a missing table is that of any other mistake.
func (pool) Classify(err error) sqlstore.Fault {
	switch text := err.Error(); {
	case strings.Contains(text, "database is locked"), strings.Contains(text, "table is locked"),
		strings.Contains(text, "schema has changed"), strings.Contains(text, "locking protocol"):
		return sqlstore.Conflict
	case strings.Contains(text, "no such table"):
		return sqlstore.MissingTable
	case strings.Contains(text, "no such column"):
		return sqlstore.MissingColumn
	case strings.Contains(text, "not a database"), strings.Contains(text, "disk image is malformed"),
		strings.Contains(text, "readonly database"), errors.Is(err, fs.ErrPermission):
		return sqlstore.Unusable
	default:
		return sqlstore.OtherFault
	}
}
