package formattest

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	_ "github.com/simba-go/simba/backend/mysql"
	_ "github.com/simba-go/simba/backend/postgres"
	_ "github.com/simba-go/simba/backend/sqlite"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func execute(t *testing.T, driver, source, script string) {
	t.Helper()
	db, err := sql.Open(driver, source)
	must(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), script)
	must(t, err)
}

// fixExpiries also keeps the sessions that stand for shares, which only the survivor has.
func fixExpiries(survivor string) string {
	return fmt.Sprintf("UPDATE simba_session SET expires_at = CASE WHEN session_id = '%s' OR session_id LIKE 'shared%%' THEN %d ELSE %d END", survivor, int64(farAhead), int64(longAgo))
}

// forTheClient matches the lines of a dump that are not for the server.
var forTheClient = regexp.MustCompile(`(?m)^(\\|--|/\*M!999999|$).*\n`)

func dump(t *testing.T, program string, args ...string) []byte {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = t.Output()
	script, err := cmd.Output()
	must(t, err)
	return forTheClient.ReplaceAll(script, nil)
}

func startSQLite(t *testing.T, frozen []byte) running {
	path := filepath.Join(t.TempDir(), "simba.db")
	if frozen != nil {
		must(t, os.WriteFile(path, frozen, 0o600))
	}
	return running{url: "sqlite:" + path}
}

func sqlitePath(store running) string { return strings.TrimPrefix(store.url, "sqlite:") }

func freezeSQLite(t *testing.T, store running, survivor string) []byte {
	execute(t, "sqlite", sqlitePath(store), fixExpiries(survivor)+"; PRAGMA wal_checkpoint(TRUNCATE)")
	file, err := os.ReadFile(sqlitePath(store))
	must(t, err)
	return file
}

func startPostgres(t *testing.T, frozen []byte) running {
	url := testserver.PostgresURL(testserver.StartForTest(t, testserver.Postgres(testserver.Volatile)).Addr(), "postgres")
	if frozen != nil {
		execute(t, "pgx", url, string(frozen))
	}
	return running{url: url}
}

func freezePostgres(t *testing.T, store running, survivor string) []byte {
	execute(t, "pgx", store.url, fixExpiries(survivor))
	return dump(t, "pg_dump", "--inserts", "--no-owner", store.url)
}

func mySQLSource(server *testserver.Server) string {
	config := testserver.MySQLConfig(server.Addr(), "simba")
	config.MultiStatements = true
	return config.FormatDSN()
}

func mySQLStarter(spec func(testserver.Durability, ...string) testserver.Spec) func(*testing.T, []byte) running {
	return func(t *testing.T, frozen []byte) running {
		server := testserver.StartForTest(t, spec(testserver.Volatile))
		if frozen != nil {
			execute(t, "mysql", mySQLSource(server), string(frozen))
		}
		return running{url: testserver.MySQLURL(server.Addr(), "simba"), servers: []*testserver.Server{server}}
	}
}

func freezeMySQL(t *testing.T, store running, survivor string) []byte {
	server := store.servers[0]
	execute(t, "mysql", mySQLSource(server), fixExpiries(survivor))
	return dump(t, "mariadb-dump", "--no-defaults", "--host="+testserver.Host, "--port="+strconv.Itoa(server.Port),
		"--user=root", "--password="+testserver.SQLPassword, "--compact", "--hex-blob", "--no-tablespaces", "simba")
}
