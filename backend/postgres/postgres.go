// Package postgres keeps Simba's leases in PostgreSQL, and fences the user's own
// transactions with them. It works through PgBouncer in transaction mode.
//
// Importing it registers the store URLs "postgres://", "postgresql://" and
// "jdbc:postgresql://". Besides libpq's parameters they take create-schema,
// query-timeout and listen.
package postgres

import (
	"context"
	"database/sql"
	_ "embed" // for the schema
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/sqlstore"
)

//go:embed init-simba-postgresql.sql
var script string

// Schema returns the SQL script that creates the tables. It may be run again.
func Schema() string { return script }

type settings struct {
	sqlstore.Config
	noListen bool
}

// Option changes a default of [New] or [NewPool].
type Option func(*settings)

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

// WithListen says whether releases are announced with NOTIFY and heard with
// LISTEN, as they are by default. A client that waits for a lease then opens one
// connection beside the pool. Without it, or behind a pooler, clients poll.
func WithListen(listen bool) Option {
	return func(s *settings) { s.noListen = !listen }
}

// New returns a store in db, which it never closes. LISTEN needs pgx's own
// database/sql driver; with any other, or a wrapped one, clients poll.
func New(db *sql.DB, opts ...Option) backend.Backend {
	if db == nil {
		return sqlstore.New(nil, newDialect(false), sqlstore.Config{})
	}
	return newStore(sqlPool{db: db}, sqlstore.Configure(opts))
}

// NewPool returns a store in pool, which it never closes.
func NewPool(pool *pgxpool.Pool, opts ...Option) backend.Backend {
	if pool == nil {
		return New(nil)
	}
	return newStore(pgxPool{pool}, sqlstore.Configure(opts))
}

type store struct {
	*sqlstore.Store
	pool   pool
	listen bool
}

func newStore(p pool, s settings) store {
	return store{Store: sqlstore.New(driver{p}, newDialect(!s.noListen), s.Config), pool: p, listen: !s.noListen}
}

func (s store) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	res, err := s.Store.OpenSession(ctx, req)
	if err == nil && s.listen {
		res.Session = newListener(res.Session.(*sqlstore.Session), s.pool, req)
	}
	return res, err
}
