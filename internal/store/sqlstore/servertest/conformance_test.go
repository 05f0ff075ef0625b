package servertest

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/backendtest"
	"github.com/simba-go/simba/backend/postgres"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func conform(t *testing.T, store backend.Backend) {
	backendtest.Run(t, func(*testing.T) backend.Backend { return store }, backendtest.WithClockTokens())
}

func TestConformance(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) { conform(t, openURL(t, d.url())) })
}

func TestConformanceUnderTheLeastHelpfulSettings(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		d = d.isolated("serializable").zoned(-11)
		if d.product == postgreSQL {
			conform(t, postgres.NewPool(pgxPool(t, d.url()+"&pool_max_conns=8")))
			return
		}
		d = d.with("autocommit", "0").with("sql_mode", "'ANSI,NO_BACKSLASH_ESCAPES,TRADITIONAL'")
		d.clientFoundRows = true
		conform(t, d.store())
	})
}

func pgxPool(t *testing.T, url string) *pgxpool.Pool {
	pool := must(pgxpool.New(t.Context(), url))(t)
	t.Cleanup(pool.Close)
	return pool
}

func throughPgBouncer(t *testing.T) *database {
	d := postgreSQL.newDatabase(t)
	d.addr = testserver.StartForTest(t, testserver.PgBouncer(postgreSQL.shared.Get(t), 2)).Addr()
	return d
}

func TestConformanceThroughPgBouncer(t *testing.T) {
	t.Parallel()
	conform(t, throughPgBouncer(t).store())
}

// wrappedConnector hides pgx's connections, as a tracing driver does.
type wrappedConnector struct{ driver.Connector }

func (c wrappedConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return struct{ *stdlib.Conn }{conn.(*stdlib.Conn)}, nil
}

func TestConformanceOnAWrappedDriver(t *testing.T) {
	t.Parallel()
	config := must(pgx.ParseConfig(postgreSQL.newDatabase(t).url()))(t)
	db := sql.OpenDB(wrappedConnector{stdlib.GetConnector(*config)})
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	t.Cleanup(func() { db.Close() })
	conform(t, postgres.New(db, postgres.WithListen(false)))
}
