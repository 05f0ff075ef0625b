package doctor

import (
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/simba-go/simba/internal/testing/testserver"
)

// await examines a store until a change of settings has taken effect.
func await(t *testing.T, url, name string, status Status, detail string) {
	t.Helper()
	awaitFor(t, url, longLease, name, status, detail)
}

func awaitFor(t *testing.T, url string, lease time.Duration, name string, status Status, detail string) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		found := examineFor(t, url, lease)
		if f := found.finding(name); f.Status == status && strings.Contains(f.Detail, detail) || time.Now().After(giveUp) {
			found.has(name, status, detail)
			return
		}
	}
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	server := testserver.StartForTest(t, testserver.Postgres(testserver.Durable))
	url := testserver.PostgresURL(server.Addr(), "postgres")
	exec := execer(t, url)
	examine(t, url).isHealthy("reach round-trip privileges listen clock schema read-only durability recovery stamps records")
	checkStampIsMended(t, url)
	examine(t, strings.Replace(url, testserver.SQLPassword, "wrong", 1)).has("reach", Fail, "password")
	examine(t, url+"&listen=false").has("listen", Warn, "poll")
	examine(t, url+"&synchronous_commit=off").has("durability", Warn, "synchronous_commit is off")

	exec(`CREATE ROLE app LOGIN PASSWORD '` + testserver.SQLPassword + `'`)
	app := strings.Replace(url, "//postgres:", "//app:", 1)
	examine(t, app).has("reach", OK, "").has("privileges", Fail, "permission denied").has("schema", Unknown, "").has("records", Unknown, "")
	exec(`GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA public TO app`)
	examine(t, app).has("privileges", Fail, "permission denied")
	exec(`GRANT DELETE ON ALL TABLES IN SCHEMA public TO app`)
	examine(t, app).has("privileges", OK, "")
	exec(`REVOKE SELECT ON pg_stat_replication FROM PUBLIC`, `ALTER ROLE app SET default_transaction_read_only = on`)
	examine(t, app).has("read-only", Fail, "read-only").has("durability", Unknown, "permission denied")

	replica, err := pgconn.Connect(t.Context(), url+"&replication=database")
	check(t, err)
	examine(t, url).has("durability", Warn, "asynchronous")
	check(t, replica.Close(t.Context()))

	exec(`ALTER TABLE simba_lease SET UNLOGGED`, `ALTER SYSTEM SET fsync = off`, `SELECT pg_reload_conf()`)
	await(t, url, "durability", Warn, "fsync is off")
	examine(t, url).has("schema", Warn, "unlogged")
	exec(`ALTER TABLE simba_lease SET LOGGED`)

	check(t, server.WriteFile("data/standby.signal", ""))
	check(t, server.Restart(t.Context()))
	examine(t, url).has("read-only", Fail, "standby")
}

func TestLocalCommitBesideASynchronousStandby(t *testing.T) {
	t.Parallel()
	primary := testserver.StartForTest(t, testserver.Postgres(testserver.Volatile))
	pair := testserver.PostgresPair{Primary: primary, Standby: testserver.StartForTest(t, testserver.PostgresStandby(primary, testserver.Volatile))}
	check(t, pair.MakeSynchronous(t.Context()))
	examine(t, testserver.PostgresURL(primary.Addr(), "postgres")+"&synchronous_commit=local").has("durability", Warn, "synchronous_commit is local")
}

func TestPgBouncerCannotListen(t *testing.T) {
	t.Parallel()
	pooler := testserver.StartForTest(t, testserver.PgBouncer(testserver.StartForTest(t, testserver.Postgres(testserver.Volatile)), 2))
	examine(t, testserver.PostgresURL(pooler.Addr(), "postgres")).has("listen", Warn, "poll").has("privileges", OK, "")
}

func TestMySQL(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]testserver.Spec{
		"MySQL":   testserver.MySQL(testserver.Volatile),
		"MariaDB": testserver.MariaDB(testserver.Volatile, "--log-bin=binlog"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			addr := testserver.StartForTest(t, spec).Addr()
			checkMySQLSettings(t, testserver.MySQLURL(addr, "simba"))

			url := testserver.MySQLURL(addr, "simba")
			execer(t, url)(`ALTER TABLE simba_member CHANGE session_id member_id varchar(128), ADD expire_at bigint`)
			examine(t, url).has("schema", Fail, "4.x")
		})
	}
}

func TestInnoDBReadOnly(t *testing.T) {
	t.Parallel()
	url := testserver.MySQLURL(testserver.StartForTest(t, readOnlyOnceInstalled()).Addr(), "simba")
	examine(t, url).has("read-only", Fail, "innodb_read_only is on").has("privileges", Fail, "open a session")
}

func readOnlyOnceInstalled() testserver.Spec {
	spec := testserver.MariaDB(testserver.Volatile)
	writable := spec.Command
	spec.Command = func(s *testserver.Server) ([]string, error) {
		command, err := writable(s)
		return append(command, "--innodb-read-only=1"), err
	}
	return spec
}

func checkMySQLSettings(t *testing.T, url string) {
	exec := execer(t, url)
	examine(t, url).has("durability", Warn, "innodb_flush_log_at_trx_commit")
	exec(`SET GLOBAL innodb_flush_log_at_trx_commit = 1`)
	examine(t, url).has("durability", Warn, "sync_binlog")
	exec(`SET GLOBAL sync_binlog = 1`)
	examine(t, url).isHealthy("reach round-trip privileges clock schema read-only durability recovery stamps records")
	exec(`SET GLOBAL sync_binlog = 0, GLOBAL innodb_flush_log_at_trx_commit = 0`)
	checkStampIsMended(t, url)

	app := strings.Replace(url, "//root:", "//app:", 1)
	grant := func(rights string) {
		for _, table := range []string{"session", "lease", "member", "state", "ticket"} {
			exec(`GRANT ` + rights + ` ON simba_` + table + ` TO app`)
		}
	}
	exec(`CREATE USER app IDENTIFIED BY '` + testserver.SQLPassword + `'`)
	grant("SELECT, INSERT, DELETE")
	examine(t, app).has("privileges", Fail, "UPDATE command denied")
	grant("UPDATE")
	examine(t, app).has("privileges", OK, "")

	// SYSDATE() ignores this setting, so the shift must be less than the trial's lease.
	for shift, detail := range map[string]string{"+ 60": "behind", "- 60": "ahead of"} {
		exec(`SET GLOBAL init_connect = 'SET timestamp = UNIX_TIMESTAMP() ` + shift + `'`)
		examine(t, app).has("clock", Warn, detail)
	}
	exec(`SET GLOBAL init_connect = ''`, `SET GLOBAL read_only = 1`)
	examine(t, app).has("read-only", Fail, "read_only is on").has("privileges", Fail, "read-only")
	exec(`SET GLOBAL read_only = 0`, `ALTER TABLE simba_lease MODIFY name varchar(128) CHARACTER SET ascii COLLATE ascii_general_ci NOT NULL`,
		`ALTER TABLE simba_state ENGINE = MyISAM`)
	examine(t, url).has("schema", Fail, "not InnoDB").has("schema", Fail, "regardless of case")
}
