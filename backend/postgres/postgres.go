// Package postgres keeps Simba's leases in PostgreSQL, and fences the user's own
// transactions with them. It works through PgBouncer in transaction mode.
//
// Importing it registers the store URLs "postgres://", "postgresql://" and
// "jdbc:postgresql://". Besides libpq's parameters they take create-schema,
// query-timeout, recovery-wait, keep-names and listen.
package postgres

import (
	"context"
	"database/sql"
	_ "embed" // for the schema
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/recovery"
	"github.com/simba-go/simba/internal/store/sqlstore"
)

//go:embed init-simba-postgresql.sql
var script string

// Schema returns the SQL script that creates the tables. It may be run again.
func Schema() string { return script }

type settings struct {
	sqlstore.Config
	schema   schema
	noListen bool
}

// Option changes a default of [New] or [NewPool].
type Option func(*settings)

// WithSchema keeps the tables in that schema, which must exist, whatever a connection's
// search_path is. The name is exact: it takes no quotes, and case matters.
//
// By default the search_path finds the tables. If it does not, and another schema of the
// database has them, the store is refused: only a named schema gets a second set.
func WithSchema(name string) Option {
	return func(s *settings) { s.schema = schema(name) }
}

// WithCreateSchema says whether opening a session creates missing tables, as it
// does by default.
func WithCreateSchema(create bool) Option {
	return func(s *settings) { s.KeepSchema = !create }
}

// WithQueryTimeout limits each statement, with its wait for a connection. By
// default only the call's context does.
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

// WithListen says whether releases are announced with NOTIFY and heard with
// LISTEN, as they are by default. A client that waits for a lease then opens one
// connection beside the pool. Without it, or behind a pooler, clients poll.
func WithListen(listen bool) Option {
	return func(s *settings) { s.noListen = !listen }
}

// New returns a store in db, which it never closes. LISTEN needs pgx's own
// database/sql driver; with any other, or a wrapped one, clients poll.
//
// If db allows more than two connections, one is kept back from it while a client runs,
// so that the application cannot starve the client.
func New(db *sql.DB, opts ...Option) backend.Backend {
	if db == nil {
		return sqlstore.New(nil, newDialect("", false), sqlstore.Config{})
	}
	return newStore(sqlPool{db: db}, sqlstore.Configure(opts))
}

// NewPool returns a store in pool, which it never closes. While a client runs, it dials
// one more connection with the pool's configuration, so that the application cannot starve it.
func NewPool(pool *pgxpool.Pool, opts ...Option) backend.Backend {
	if pool == nil {
		return New(nil)
	}
	return newStore(pgxPool{pool}, sqlstore.Configure(opts))
}

type store struct {
	*sqlstore.Store
	pool   pool
	schema schema
	listen bool
}

func newStore(p pool, s settings) store {
	return store{Store: sqlstore.New(driver{p, s.schema}, newDialect(s.schema, !s.noListen), s.Config), pool: p, schema: s.schema, listen: !s.noListen}
}

func (s store) Validate() error { return errors.Join(s.Store.Validate(), s.schema.validate()) }

func (s store) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	res, err := s.Store.OpenSession(ctx, req)
	if err == nil && s.listen {
		res.Session = newListener(res.Session.(*sqlstore.Session), s.pool, req)
		res.Abilities = backend.AbilitiesOf(res.Session)
	}
	return res, err
}
