// Package sqlite keeps Simba's leases in a SQLite file, which the processes of
// one host share. It does not work on a network file system.
//
// Importing it registers the store URLs "sqlite:PATH" and "local", a file in the
// user's state directory. Both take the parameters create-schema and query-timeout.
package sqlite

import (
	"database/sql"
	_ "embed" // for the schema
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/sqlstore"
)

//go:embed init-simba-sqlite.sql
var script string

// Schema returns the SQL script that creates the tables. It may be run again.
func Schema() string { return script }

type settings struct{ sqlstore.Config }

// Option changes a default of [New].
type Option func(*settings)

// WithCreateSchema says whether opening a session creates missing tables, as it
// does by default.
func WithCreateSchema(create bool) Option {
	return func(s *settings) { s.KeepSchema = !create }
}

// WithQueryTimeout limits each statement, with its wait for the file's write
// lock. By default only the call's context does.
func WithQueryTimeout(d time.Duration) Option {
	return func(s *settings) { s.QueryTimeout = d }
}

// New returns a store in db, which it never closes and whose settings it leaves
// alone. Every connection of db must reach the same database, and its
// synchronous setting should be FULL, or tokens can repeat after a power cut.
func New(db *sql.DB, opts ...Option) backend.Backend {
	var driver sqlstore.Driver
	if db != nil {
		driver = pool{db}
	}
	return sqlstore.New(driver, &dialect, sqlstore.Configure(opts).Config)
}
