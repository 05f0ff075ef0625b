package servertest

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	goredis "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend"
	_ "github.com/simba-go/simba/backend/mysql"
	_ "github.com/simba-go/simba/backend/postgres"
	_ "github.com/simba-go/simba/backend/redis/goredis"
	_ "github.com/simba-go/simba/backend/sqlite"
	_ "github.com/simba-go/simba/backend/zookeeper"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// These have no TLS.
var (
	postgres  = testserver.Shared{Spec: testserver.Postgres(testserver.Volatile)}
	mariaDB   = testserver.Shared{Spec: testserver.MariaDB(testserver.Volatile, "--skip-ssl")}
	redis     = testserver.Shared{Spec: testserver.Redis("unixsocket socket")}
	zooKeeper = testserver.Shared{Spec: testserver.ZooKeeper(testserver.ZooKeeperOptions{})}
)

func TestMain(m *testing.M) {
	// No name leaves this machine.
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("there is no name server")
	}}
	goredis.SetLogger(&goRedisLog)
	for _, server := range []*testserver.Shared{&postgres, &mariaDB, &redis, &zooKeeper} {
		defer server.Close()
	}
	m.Run()
}

func limited(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// connect opens a session, and closes it again.
func connect(t *testing.T, url string) error {
	store, err := backend.Open(url)
	if err != nil {
		return err
	}
	defer store.Close()
	opened, err := store.OpenSession(limited(t), backend.OpenRequest{LeaseDuration: time.Minute})
	if err != nil {
		return err
	}
	return opened.Session.Close(limited(t))
}

// wantConnections takes a connection string on each line, and replaces the words of fill in pairs.
func wantConnections(t *testing.T, lines string, fill ...string) {
	t.Helper()
	for line := range strings.Lines(strings.NewReplacer(fill...).Replace(strings.TrimSpace(lines))) {
		if err := connect(t, line); err != nil {
			t.Errorf("%s: %v", strings.TrimSpace(line), err)
		}
	}
}

func asPostgresAdmin(t *testing.T, server *testserver.Server, database string, statements ...string) *sql.DB {
	return execute(t, "pgx", testserver.PostgresURL(server.Addr(), database), statements)
}

func asMySQLAdmin(t *testing.T, server *testserver.Server, statements ...string) {
	execute(t, "mysql", testserver.MySQLConfig(server.Addr(), "simba").FormatDSN(), statements)
}

func execute(t *testing.T, driver, source string, statements []string) *sql.DB {
	t.Helper()
	db, err := sql.Open(driver, source)
	testserver.Check(t, err)
	t.Cleanup(func() { db.Close() })
	for _, statement := range statements {
		_, err := db.ExecContext(limited(t), statement)
		testserver.Check(t, err)
	}
	return db
}
