package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/simba-go/simba/internal/store/storeurl"
)

// badConnTries is how often database/sql itself tries a statement that was not sent.
const badConnTries = 3

// Borrow is [Use] for a *sql.DB.
func Borrow(ctx context.Context, db *sql.DB, p Priority, use func(*sql.Conn) error) (err error) {
	for range badConnTries {
		if err = Use(ctx, stdPool{db}, p, use); !errors.Is(err, driver.ErrBadConn) {
			break
		}
	}
	return err
}

// KeepBack is [Reserve] for a *sql.DB.
func KeepBack(db *sql.DB) (release func()) { return Reserve[*sql.Conn](stdPool{db}) }

// stdPool implements [Pool].
type stdPool struct{ db *sql.DB }

func (p stdPool) Get(ctx context.Context) (*sql.Conn, error) {
	waits := p.db.Stats().WaitCount
	conn, err := p.db.Conn(ctx)
	if err != nil && ctx.Err() != nil && p.db.Stats().WaitCount > waits {
		err = p.Exhausted(err)
	}
	return conn, err
}

func (p stdPool) Exhausted(cause error) error {
	return Exhausted(p.db.Stats().MaxOpenConnections, cause)
}

func (stdPool) Put(conn *sql.Conn) { _ = conn.Close() } // It fails only for one that was discarded.

func (p stdPool) Full() bool {
	stats := p.db.Stats()
	return stats.MaxOpenConnections > 0 && stats.InUse >= stats.MaxOpenConnections
}

func waitedInVain(cause error) error {
	return fmt.Errorf("earlier calls still wait for the store or for the connection pool: %w", cause)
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
// for database/sql. The function read interprets the result of a write.
func RunOn(ctx context.Context, conn *sql.Conn, st Statement, read func(sql.Result) (Written, error)) (_ Written, err error) {
	defer func() {
		if st.Resent != nil && errors.Is(err, driver.ErrBadConn) {
			*st.Resent = true // Some drivers say so of a statement that did reach the server.
		}
	}()
	if st.Row == nil {
		result, err := conn.ExecContext(ctx, st.SQL, st.Args...)
		if err != nil {
			return Written{}, err
		}
		return read(result)
	}
	rows, err := conn.QueryContext(ctx, st.SQL, st.Args...)
	if err != nil {
		return Written{}, err
	}
	return Written{}, st.ReadRows(rows)
}

// ReadRows gives each of the rows to the statement's Row, and closes them.
func (st Statement) ReadRows(rows *sql.Rows) error {
	defer rows.Close()
	for rows.Next() {
		if err := st.Row(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// RowsAffected reads the result of a write that reports no value.
func RowsAffected(result sql.Result) (Written, error) {
	rows, err := result.RowsAffected()
	return Written{Rows: rows}, err
}

// OwnConnections is the size of a pool that was made for a URL. A session has up to
// six calls in flight.
const OwnConnections = 8

// OwnPool sizes such a pool. Connections that a burst opened are not kept for long.
func OwnPool(pool *sql.DB) *sql.DB {
	pool.SetMaxOpenConns(OwnConnections)
	pool.SetMaxIdleConns(OwnConnections)
	pool.SetConnMaxIdleTime(time.Minute)
	return pool
}

// OpenOwnPool is [OwnPool] for a server on the network.
func OpenOwnPool(connector driver.Connector) *sql.DB {
	return OwnPool(sql.OpenDB(limitedConnector{connector}))
}

// backgroundConnectLimit is for the connections that database/sql opens for callers who wait at a full pool. It
// opens those one by one and with no deadline, so one that met silence would in the end block the pool for good.
const backgroundConnectLimit = 10 * time.Second

type limitedConnector struct{ driver.Connector }

func (c limitedConnector) Connect(ctx context.Context) (driver.Conn, error) {
	if _, limited := ctx.Deadline(); !limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, backgroundConnectLimit)
		defer cancel()
	}
	return c.Connector.Connect(ctx)
}

// ExplainNetwork says which part of an address is wrong, if err tells.
func ExplainNetwork(err error) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("the host name cannot be resolved: %w", err)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return fmt.Errorf("no server answers at that host and port: %w", err)
	}
	return storeurl.MarkBadCertificate(err)
}
