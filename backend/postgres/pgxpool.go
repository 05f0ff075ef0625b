package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

// pgxPool implements pool and sqlstore.Pool.
type pgxPool struct{ pool *pgxpool.Pool }

// Capacity counts the connection that is set aside.
func (p pgxPool) Capacity() int { return int(p.pool.Stat().MaxConns()) + 1 }

func (p pgxPool) Reserve() (release func()) { return sqlstore.Reserve[*pgxpool.Conn](p) }

func (p pgxPool) Full() bool {
	stat := p.pool.Stat()
	return stat.AcquiredConns() >= stat.MaxConns()
}

func (p pgxPool) Get(ctx context.Context) (*pgxpool.Conn, error) {
	conn, err := p.pool.Acquire(ctx)
	if err != nil && ctx.Err() != nil && p.Full() {
		err = p.Exhausted(err)
	}
	return conn, err
}

func (p pgxPool) Exhausted(cause error) error {
	return sqlstore.Exhausted(int(p.pool.Stat().MaxConns()), cause)
}

func (pgxPool) Put(conn *pgxpool.Conn) { conn.Release() }

// SetAside makes a second pool, so that the user's hooks, which may fetch a password, run for it too.
func (p pgxPool) SetAside() (sqlstore.Lender[*pgxpool.Conn], func()) {
	config := p.pool.Config()
	// One is used at a time. The rest is room for broken ones, which take a while to close.
	config.MaxConns, config.MinConns, config.MinIdleConns = 4, 0, 0
	own, _ := pgxpool.NewWithConfig(context.Background(), config) // It dials nothing, and fails only for a size of 0.
	return ownConnection{p, own}, func() { go own.Close() }
}

type ownConnection struct {
	pgxPool
	own *pgxpool.Pool
}

// Get turns to the application's pool if the server takes no more connections.
func (c ownConnection) Get(ctx context.Context) (*pgxpool.Conn, error) {
	conn, err := c.own.Acquire(ctx)
	if err != nil && (driver{}).Classify(err) == sqlstore.Busy {
		return c.pgxPool.Get(ctx)
	}
	return conn, err
}

func (p pgxPool) run(ctx context.Context, st sqlstore.Statement) (count int64, err error) {
	err = sqlstore.Use(ctx, p, st.Priority, func(conn *pgxpool.Conn) (err error) {
		if count, err = runPgx(ctx, conn.Conn(), false, st); sqlState(err) == readOnly {
			_ = conn.Conn().Close(ctx)
		}
		return err
	})
	return count, err
}

func (p pgxPool) detached(ctx context.Context) (detached *pgx.Conn, err error) {
	err = sqlstore.Use(ctx, p, sqlstore.Ordinary, func(conn *pgxpool.Conn) error {
		err := checkCanListen(ctx, conn.Conn())
		if err == nil {
			detached = conn.Hijack()
		}
		return err
	})
	return detached, err
}
