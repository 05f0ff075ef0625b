// Package sqlite keeps Simba's leases in a SQLite file, which the processes of
// one host share. A file on a network file system is refused.
//
// Importing it registers the store URLs "sqlite:PATH" and "local", a file in the
// user's state directory. Both take the parameters create-schema, query-timeout,
// recovery-wait and keep-names.
package sqlite

import (
	"database/sql"
	_ "embed" // for the schema
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/recovery"
	"github.com/simba-go/simba/internal/store/sqlstore"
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

// WithRecoveryWait sets how long nothing is granted after the store may have lost
// writes. By default that is the longest lease in use; 0 suits a throwaway store.
func WithRecoveryWait(d time.Duration) Option {
	return func(s *settings) { s.RecoveryWait = recovery.FixedWait(d) }
}

// WithKeepNames deletes the record of any free name without state that long after
// its last grant. Use it only once no JVM node and no node of the first version
// will return: those would start such a name's tokens at 1 again.
func WithKeepNames(d time.Duration) Option {
	return func(s *settings) { s.Retention = names.KeepAllFor(d) }
}

// New returns a store in db, which it never closes and whose settings it leaves
// alone. Every connection of db must reach the same database, and its
// synchronous setting should be FULL, or a power cut can undo stored state. If the
// file is deleted or replaced, the store closes db's idle connections to get rid of it.
//
// If db allows more than two connections, one is kept back from it while a client runs,
// so that readers cannot starve the client.
func New(db *sql.DB, opts ...Option) backend.Backend {
	var driver sqlstore.Driver
	if db != nil {
		driver = newUsersPool(db)
	}
	return sqlstore.New(driver, &dialect, sqlstore.Configure(opts).Config)
}
