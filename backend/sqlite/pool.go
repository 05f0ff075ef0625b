package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"strings"

	"github.com/simba-go/simba/internal/sqlstore"
)

// pool is the sqlstore.Driver for a database of the user's.
type pool struct{ db *sql.DB }

func (p pool) Capacity() int { return p.db.Stats().MaxOpenConnections }

func (p pool) Run(ctx context.Context, st sqlstore.Statement) (count int64, err error) {
	// SQLite takes $2 for a name, and numbers it by its place in the text.
	st.SQL, st.Args = strings.ReplaceAll(st.SQL, "$", "?"), slices.Clone(st.Args)
	for i, arg := range st.Args {
		switch arg.(type) {
		case []string, []sqlstore.Record:
			list, err := json.Marshal(arg)
			if err != nil {
				return 0, err
			}
			st.Args[i] = string(list)
		}
	}
	err = sqlstore.Borrow(ctx, p.db, func(conn *sql.Conn) (err error) {
		count, err = sqlstore.RunOn(ctx, conn, st, sql.Result.RowsAffected)
		return err
	})
	return count, err
}

func (p pool) Create(ctx context.Context, statements []string) error {
	for _, statement := range statements {
		if _, err := p.Run(ctx, sqlstore.Statement{SQL: statement}); err != nil {
			return err
		}
	}
	return nil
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
	default:
		return sqlstore.OtherFault
	}
}
