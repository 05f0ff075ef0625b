package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"time"
)

// badConnTries is how often database/sql itself tries a statement that was not sent.
const badConnTries = 3

// Borrow lends one connection of a pool to use.
func Borrow(ctx context.Context, pool *sql.DB, use func(*sql.Conn) error) (err error) {
	for range badConnTries {
		if err = borrowOnce(ctx, pool, use); !errors.Is(err, driver.ErrBadConn) {
			break
		}
	}
	return err
}

func borrowOnce(ctx context.Context, pool *sql.DB, use func(*sql.Conn) error) error {
	waits := pool.Stats().WaitCount
	conn, err := pool.Conn(ctx)
	if err != nil {
		if stats := pool.Stats(); ctx.Err() != nil && stats.WaitCount > waits {
			return Exhausted(stats.MaxOpenConnections, err)
		}
		return err
	}
	defer conn.Close()
	return use(conn)
}

// Exhausted is the error of a call that waited in vain for a connection.
func Exhausted(capacity int, cause error) error {
	return fmt.Errorf("the connection pool is exhausted (all %d are in use); enlarge it, or give Simba a pool of its own: %w", capacity, cause)
}

// Discard closes a borrowed connection, so that the pool makes a new one.
func Discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
}

// RunOn does the work of [Driver.Run] for a statement whose arguments are ready
// for database/sql. It takes the number of a write from its result with count.
func RunOn(ctx context.Context, conn *sql.Conn, st Statement, count func(sql.Result) (int64, error)) (int64, error) {
	if st.Row == nil {
		result, err := conn.ExecContext(ctx, st.SQL, st.Args...)
		if err != nil {
			return 0, err
		}
		return count(result)
	}
	rows, err := conn.QueryContext(ctx, st.SQL, st.Args...)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	for rows.Next() {
		if err := st.Row(rows); err != nil {
			return 0, err
		}
	}
	return 0, rows.Err()
}

// OwnPool sizes a pool that was made for a URL. A session has up to six calls in
// flight, and connections that a burst opened are not kept for long.
func OwnPool(pool *sql.DB) *sql.DB {
	pool.SetMaxOpenConns(8)
	pool.SetMaxIdleConns(8)
	pool.SetConnMaxIdleTime(time.Minute)
	return pool
}

// ExplainNetwork says which part of an address is wrong, if err tells.
func ExplainNetwork(err error) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("the host name cannot be resolved: %w", err)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return fmt.Errorf("no server answers at that host and port: %w", err)
	}
	return err
}
