package postgres

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/simba-go/simba/internal/sqlstore"
)

// pool is either kind of pool.
type pool interface {
	// run drops a connection to a read-only server, so that the next can reach the primary.
	run(ctx context.Context, st sqlstore.Statement) (int64, error)
	// detached returns a connection that the pool does not count, or errCannotListen.
	detached(ctx context.Context) (*pgx.Conn, error)
	Capacity() int
}

var errCannotListen = errors.New("LISTEN needs the pgx driver, and no pooler between it and the server")

type sqlPool struct {
	db *sql.DB
	// own says that the connections serve nobody else.
	own bool
}

func (p sqlPool) Capacity() int { return p.db.Stats().MaxOpenConnections }

func (p sqlPool) run(ctx context.Context, st sqlstore.Statement) (count int64, err error) {
	err = sqlstore.Borrow(ctx, p.db, func(conn *sql.Conn) error {
		isPgx, err := asPgx(conn, func(conn *pgx.Conn) (err error) {
			count, err = runPgx(ctx, conn, p.own, st)
			return err
		})
		if !isPgx {
			count, err = sqlstore.RunOn(ctx, conn, st, sql.Result.RowsAffected)
		}
		if sqlState(err) == readOnly {
			sqlstore.Discard(conn)
		}
		return err
	})
	return count, err
}

func (p sqlPool) detached(ctx context.Context) (*pgx.Conn, error) {
	var config *pgx.ConnConfig
	err := sqlstore.Borrow(ctx, p.db, func(conn *sql.Conn) error {
		isPgx, err := asPgx(conn, func(conn *pgx.Conn) error {
			config = conn.Config()
			return checkCanListen(ctx, conn)
		})
		if !isPgx {
			return errCannotListen
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	config.OnNotification = nil // It is that of the other connection.
	return pgx.ConnectConfig(ctx, config)
}

func asPgx(conn *sql.Conn, use func(*pgx.Conn) error) (isPgx bool, err error) {
	err = conn.Raw(func(raw any) error {
		std, ok := raw.(*stdlib.Conn)
		if isPgx = ok; !ok {
			return nil
		}
		return use(std.Conn())
	})
	return isPgx, err
}

type pgxPool struct{ pool *pgxpool.Pool }

func (p pgxPool) Capacity() int { return int(p.pool.Stat().MaxConns()) }

func (p pgxPool) acquire(ctx context.Context) (*pgxpool.Conn, error) {
	conn, err := p.pool.Acquire(ctx)
	if err != nil && ctx.Err() != nil {
		if stat := p.pool.Stat(); stat.AcquiredConns() >= stat.MaxConns() {
			err = sqlstore.Exhausted(int(stat.MaxConns()), err)
		}
	}
	return conn, err
}

func (p pgxPool) run(ctx context.Context, st sqlstore.Statement) (int64, error) {
	conn, err := p.acquire(ctx)
	if err != nil {
		return 0, err
	}
	defer conn.Release()
	count, err := runPgx(ctx, conn.Conn(), false, st)
	if sqlState(err) == readOnly {
		_ = conn.Conn().Close(ctx)
	}
	return count, err
}

func (p pgxPool) detached(ctx context.Context) (*pgx.Conn, error) {
	conn, err := p.acquire(ctx)
	if err != nil {
		return nil, err
	}
	if err := checkCanListen(ctx, conn.Conn()); err != nil {
		conn.Release()
		return nil, err
	}
	return conn.Hijack(), nil
}
