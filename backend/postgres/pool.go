package postgres

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

// pool is either kind of pool.
type pool interface {
	// run drops a connection to a read-only server, so that the next can reach the primary.
	run(ctx context.Context, st sqlstore.Statement) (int64, error)
	// detached returns a connection that the pool does not count, or errCannotListen.
	detached(ctx context.Context) (*pgx.Conn, error)
	Capacity() int
	sqlstore.Reserver
}

var errCannotListen = errors.New("LISTEN needs the pgx driver, and no pooler between it and the server")

type sqlPool struct {
	db *sql.DB
	// own says that the connections serve nobody else.
	own bool
}

func (p sqlPool) Capacity() int { return p.db.Stats().MaxOpenConnections }

func (p sqlPool) Reserve() (release func()) {
	if p.own {
		return func() {}
	}
	return sqlstore.KeepBack(p.db)
}

func (p sqlPool) run(ctx context.Context, st sqlstore.Statement) (count int64, err error) {
	err = sqlstore.Borrow(ctx, p.db, st.Priority, func(conn *sql.Conn) error {
		isPgx, err := asPgx(conn, func(conn *pgx.Conn) (err error) {
			count, err = runPgx(ctx, conn, p.own, st)
			return err
		})
		if !isPgx {
			var written sqlstore.Written
			written, err = sqlstore.RunOn(ctx, conn, st, sqlstore.RowsAffected)
			count = written.Rows
		}
		if sqlState(err) == readOnly {
			sqlstore.Discard(conn)
		}
		return err
	})
	return count, err
}

func (p sqlPool) borrowToListen(ctx context.Context, use func(*pgx.Conn) error) error {
	return sqlstore.Borrow(ctx, p.db, sqlstore.Ordinary, func(conn *sql.Conn) error {
		isPgx, err := asPgx(conn, func(conn *pgx.Conn) error {
			if err := checkCanListen(ctx, conn); err != nil {
				return err
			}
			return use(conn)
		})
		if !isPgx {
			return errCannotListen
		}
		return err
	})
}

func (p sqlPool) detached(ctx context.Context) (*pgx.Conn, error) {
	var config *pgx.ConnConfig
	err := p.borrowToListen(ctx, func(conn *pgx.Conn) error {
		config = conn.Config()
		return nil
	})
	if err != nil {
		return nil, err
	}
	config.OnNotification = nil // The copied handler would deliver to the pool's connection.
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
