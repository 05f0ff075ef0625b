package postgres

import (
	"cmp"
	"context"
	sqldriver "database/sql/driver"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// headStart is how long a server is tried alone, at most.
const headStart = 2 * time.Second

// connector reaches one of a URL's servers. pgx would wait for a silent one until the call's
// time is up, and begin with the same one the next time. This tries the next beside it, so that
// a server which is only slow is not cut off, and begins with the one that last answered.
type connector struct {
	hosts  []sqldriver.Connector
	latest atomic.Int64
}

func newConnector(hosts []*pgx.ConnConfig) sqldriver.Connector {
	if len(hosts) == 1 {
		return stdlib.GetConnector(*hosts[0])
	}
	c := new(connector)
	for i, host := range hosts {
		c.hosts = append(c.hosts, stdlib.GetConnector(*host, stdlib.OptionShouldPing(func(ctx context.Context, p stdlib.ShouldPingParams) bool {
			c.checkIdle(ctx, int64(i), p)
			return p.Conn.IsClosed() // The ping then fails, and the pool takes another connection.
		})))
	}
	return c
}

// checkIdle stands in for pgx's ping of a connection that comes from the pool. Without a limit,
// each one to a server that has fallen silent would use up a call.
func (c *connector) checkIdle(ctx context.Context, host int64, p stdlib.ShouldPingParams) {
	if host == c.latest.Load() && p.IdleDuration <= time.Second {
		return
	}
	limited, cancel := context.WithTimeout(ctx, c.patience(ctx))
	defer cancel()
	if host == c.latest.Load() && p.Conn.Ping(limited) == nil {
		return
	}
	if errors.Is(limited.Err(), context.DeadlineExceeded) {
		c.latest.CompareAndSwap(host, (host+1)%int64(len(c.hosts)))
	}
	_ = p.Conn.Close(limited)
}

// patience is how long to wait for one server, so that the call has time for the others.
func (c *connector) patience(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(headStart, time.Until(deadline)/time.Duration(len(c.hosts)))
	}
	return headStart
}

func (c *connector) Driver() sqldriver.Driver { return c.hosts[0].Driver() }

type dialled struct {
	host int
	conn sqldriver.Conn
	err  error
}

func (c *connector) Connect(ctx context.Context) (conn sqldriver.Conn, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	wait, results := c.patience(ctx), make(chan dialled)
	first, started, running := int(c.latest.Load()), 0, 0
	for {
		var startNext <-chan time.Time
		if started < len(c.hosts) && ctx.Err() == nil {
			go c.dial(ctx, (first+started)%len(c.hosts), results)
			started, running, startNext = started+1, running+1, time.After(wait)
		}
		if running == 0 {
			break
		}
		select {
		case <-startNext:
		case result := <-results:
			running--
			switch {
			case result.err != nil:
				err = errors.Join(err, result.err)
			case conn != nil:
				_ = result.conn.Close()
			default:
				conn = result.conn
				c.latest.Store(int64(result.host))
				cancel()
			}
		}
	}
	if conn != nil {
		return conn, nil
	}
	return nil, cmp.Or(err, ctx.Err())
}

func (c *connector) dial(ctx context.Context, host int, results chan<- dialled) {
	conn, err := c.hosts[host].Connect(ctx)
	results <- dialled{host, conn, err}
}
