package config

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	goredis "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	_ "github.com/simba-go/simba/backend/mysql"
	_ "github.com/simba-go/simba/backend/postgres"
	_ "github.com/simba-go/simba/backend/redis/goredis"
	_ "github.com/simba-go/simba/backend/sqlite"
	_ "github.com/simba-go/simba/backend/zookeeper"
	"github.com/simba-go/simba/internal/store/redisurl"
	"github.com/simba-go/simba/internal/store/zkconn"
	"github.com/simba-go/simba/internal/testing/testserver"
)

const awkward = " hunter2@:/?#%41&;+=${x}\\\"é,hunter2 "

// storeURL also checks that the URL opens, which calls no server, and hides the password.
func storeURL(t *testing.T, text string, environ ...string) string {
	t.Helper()
	c, err := load(t, "yaml", text, append(environ, "PW="+awkward)...)
	if err != nil {
		t.Fatal(err)
	}
	url, err := c.StoreURL()
	if err != nil {
		t.Fatal(err)
	}
	if shown := backend.Redact(url) + fmt.Sprintf("%+v", c); strings.Contains(shown, "hunter2") {
		t.Error(shown)
	}
	store, err := backend.Open(url)
	if err != nil {
		t.Fatal(err)
	}
	store.Close()
	return url
}

func TestStoreURLs(t *testing.T) {
	for text, want := range map[string]string{
		"spring.datasource: {url: 'jdbc:mysql://127.0.0.1/d?useSSL=false', username: u, password: 0123}\nsimba.jdbc: {query-timeout: 500, dialect: MYSQL}": "jdbc:mysql://127.0.0.1/d?useSSL=false&user=u&password=0123&query-timeout=500ms",
		"spring.data.redis: {url: 'redis://u:p@127.0.0.1/3', host: x, ssl: true}":                                                                          "rediss://u:p@127.0.0.1/3",
		"spring.data.redis: {host: '::1', ssl.enabled: true}\nsimba.redis: {waitReplicas: 1, wait-timeout: PT2S}":                                          "rediss://[::1]:6379/0?wait-replicas=1&wait-timeout=2s",
		"spring.data.redis.cluster.nodes: [127.0.0.1:1, 127.0.0.1:2]\nsimba.redis.route-by-slot: on":                                                       "redis+cluster://127.0.0.1:1,127.0.0.1:2?route-by-slot=true",
		"spring: {datasource.url: x, data.redis.port: 1}\nsimba.backend: REDIS":                                                                            "redis://localhost:1/0",
		"simba: {store: 'redis://127.0.0.1?wait-replicas=2', redis.wait-replicas: 1, jdbc.query-timeout: 1s}\nspring.datasource.url: ${UNSET}":             "redis://127.0.0.1?wait-replicas=2",
		"simba: {store: 'valkey://:a?b@127.0.0.1/1', redis.wait-replicas: 1}":                                                                              "valkey://:a?b@127.0.0.1/1?wait-replicas=1",
		"simba: {store: 'redis-sentinel://127.0.0.1/1#m', redis.wait-replicas: 1}":                                                                         "redis-sentinel://127.0.0.1/1?wait-replicas=1#m",
		"simba: {store: 'postgresql+psycopg2://127.0.0.1/d', jdbc.query-timeout: 1s}":                                                                      "postgresql+psycopg2://127.0.0.1/d?query-timeout=1s",
		"spring.datasource: {url: 'jdbc:postgresql://127.0.0.1/d?currentSchema=a', hikari.schema: b}":                                                      "jdbc:postgresql://127.0.0.1/d?currentSchema=a&schema=b",
		"simba.store: host=127.0.0.1 password=hunter2":                                                                                                     "host=127.0.0.1 password=hunter2",
		"simba: {store: 'zookeeper://127.0.0.1/a', zookeeper: {root: /b, acl: OPEN}}":                                                                      "zookeeper://127.0.0.1/a?acl=open",
	} {
		if got := storeURL(t, text); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	if got := storeURL(t, "simba.store: redis://127.0.0.1?wait-replicas=2", "SIMBA_REDIS_WAIT_REPLICAS=3"); got != "redis://127.0.0.1?wait-replicas=3" {
		t.Errorf("the file's URL beat the environment: %s", got)
	}
}

func TestAwkwardPasswordsReachTheDrivers(t *testing.T) {
	url := storeURL(t, "spring.datasource: {url: 'jdbc:postgresql://127.0.0.1/d', username: u, password: '${PW}'}")
	// The backend spells a space as libpq does before it passes the URL on.
	if pg, err := pgx.ParseConfig(strings.ReplaceAll(strings.TrimPrefix(url, "jdbc:"), "+", "%20")); err != nil || pg.Password != awkward {
		t.Errorf("PostgreSQL: %v", err)
	}
	zk, err := zkconn.ParseURL(storeURL(t, "simba.zookeeper: {connect-string: '127.0.0.1:1,127.0.0.1:2/app', root: /r, auth.credentials: 'u:${PW}', connection-timeout: 3s}"))
	if err != nil || zk.Credentials != "u:"+awkward || zk.RootPath() != "/app/r" || zk.ConnectionTimeout != 3*time.Second {
		t.Errorf("ZooKeeper: %+v, %v", zk, err)
	}
	target, err := redisurl.Open(storeURL(t,
		"spring.data.redis: {username: u, password: '${PW}', database: 2, sentinel: {master: m, nodes: '127.0.0.1:1, 127.0.0.1:2', password: '${PW}'}}"))
	if err != nil {
		t.Fatal(err)
	}
	defer target.Client.Close()
	if o := target.Client.(*goredis.Client).Options(); o.Username != "u" || o.Password != awkward || o.DB != 2 {
		t.Errorf("Sentinel: %+v", o)
	}
}

func TestAnAwkwardPasswordOpensASessionOnRedis(t *testing.T) {
	server := testserver.StartForTest(t, testserver.Redis())
	if _, err := testserver.RedisDo(t.Context(), server, "CONFIG", "SET", "requirepass", awkward); err != nil {
		t.Fatal(err)
	}
	client, err := simba.Open(storeURL(t, fmt.Sprintf("spring.data.redis: {host: 127.0.0.1, port: %d}", server.Port), "SPRING_DATA_REDIS_PASSWORD="+awkward))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := client.Ready(ctx); err != nil {
		t.Fatal(err)
	}
}

func TestThePoolsSchemaHasTheTables(t *testing.T) {
	server := testserver.StartForTest(t, testserver.Postgres(testserver.Volatile))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, testserver.PostgresURL(server.Addr(), "postgres"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, `CREATE SCHEMA "Sales"`); err != nil {
		t.Fatal(err)
	}
	client, err := simba.Open(storeURL(t, fmt.Sprintf(
		"spring.datasource.hikari: {jdbc-url: 'jdbc:postgresql://%s/postgres?currentSchema=public', username: %s, password: %s, schema: Sales}",
		server.Addr(), conn.Config().User, conn.Config().Password)))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := client.Ready(ctx); err != nil {
		t.Fatal(err)
	}
	var schemas string
	if err := conn.QueryRow(ctx, `SELECT string_agg(schemaname, ',') FROM pg_tables WHERE tablename = 'simba_lease'`).Scan(&schemas); err != nil || schemas != "Sales" {
		t.Errorf("the leases are in %q, %v", schemas, err)
	}
}
