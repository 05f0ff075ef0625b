package servertest

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"regexp"
	"sync/atomic"
)

var (
	comment       = regexp.MustCompile(`/\*.*?\*/`)
	beginsAsRead  = regexp.MustCompile(`^\s*(SELECT|WITH)\b`)
	writesOrLocks = regexp.MustCompile(`\b(CREATE|INSERT|UPDATE|DELETE|FOR SHARE|LOCK IN SHARE MODE)\b`)
)

// router sends plain reads to a replica and all else to the primary, as ProxySQL and
// its kind do. It heeds no hint, and keeps its clients connected through a failover.
type router struct {
	driver.Connector // to the primary
	replica          driver.Connector
	failedOver       atomic.Bool
}

func (d *database) routed(replicaAddr string) (*sql.DB, *router) {
	r := &router{Connector: d.connector(), replica: d.at(replicaAddr).connector()}
	db := sql.OpenDB(r)
	d.t.Cleanup(func() { db.Close() })
	return db, r
}

func (r *router) failOver() { r.failedOver.Store(true) }

func (r *router) Connect(context.Context) (driver.Conn, error) { return &routedConn{router: r}, nil }

type routedConn struct {
	router           *router
	primary, replica driver.Conn
}

func (c *routedConn) route(ctx context.Context, statement string) (_ driver.Conn, err error) {
	conn, connector := &c.primary, c.router.Connector
	if text := comment.ReplaceAllString(statement, ""); c.router.failedOver.Load() || beginsAsRead.MatchString(text) && !writesOrLocks.MatchString(text) {
		conn, connector = &c.replica, c.router.replica
	}
	if *conn == nil {
		*conn, err = connector.Connect(ctx)
	}
	return *conn, err
}

func (c *routedConn) QueryContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Rows, error) {
	conn, err := c.route(ctx, statement)
	if err != nil {
		return nil, err
	}
	return conn.(driver.QueryerContext).QueryContext(ctx, statement, args)
}

func (c *routedConn) ExecContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Result, error) {
	conn, err := c.route(ctx, statement)
	if err != nil {
		return nil, err
	}
	return conn.(driver.ExecerContext).ExecContext(ctx, statement, args)
}

func (*routedConn) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (*routedConn) Begin() (driver.Tx, error)           { return nil, errors.ErrUnsupported }

func (c *routedConn) Close() (err error) {
	for _, conn := range []driver.Conn{c.primary, c.replica} {
		if conn != nil {
			err = errors.Join(err, conn.Close())
		}
	}
	return err
}
