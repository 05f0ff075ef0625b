package main

import (
	"context"
	"database/sql"
	"math"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/simba-go/simba/internal/testing/testserver"
	"github.com/simba-go/simba/simbatest"
)

func Example() {
	main()
	// Output:
	// first holder: accepted=true
	// second holder: accepted=true
	// first holder, late: accepted=false
}

// checkThenWrite is the mistake: another writer can come between its two steps.
type checkThenWrite struct{ table }

func (c checkThenWrite) Write(ctx context.Context, name string, token int64, body string) (bool, error) {
	if _, err := c.db.ExecContext(ctx, c.ensure, name); err != nil {
		return false, err
	}
	if _, highest, err := c.Read(ctx, name); err != nil || token < highest {
		return false, err
	}
	_, err := c.db.ExecContext(ctx, c.update, body, token, name, int64(math.MaxInt64))
	return true, err
}

func TestTableIsFenced(t *testing.T) {
	for driver, open := range map[string]func(*testing.T) (*sql.DB, error){
		"sqlite": func(t *testing.T) (*sql.DB, error) {
			db, err := openSQLite(t.TempDir())
			if err == nil {
				db.SetMaxOpenConns(2) // More would only sleep in SQLite's busy handler.
			}
			return db, err
		},
		"pgx": func(t *testing.T) (*sql.DB, error) {
			server := testserver.StartForTest(t, testserver.Postgres(testserver.Volatile))
			return sql.Open("pgx", testserver.PostgresURL(server.Addr(), "postgres"))
		},
		"mysql": func(t *testing.T) (*sql.DB, error) {
			server := testserver.StartForTest(t, testserver.MariaDB(testserver.Volatile))
			return sql.Open("mysql", testserver.MySQLConfig(server.Addr(), "simba").FormatDSN())
		},
	} {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			db, err := open(t)
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()
			db.SetMaxIdleConns(8)
			reports, err := openTable(t.Context(), db, driver)
			if err != nil {
				t.Fatal(err)
			}
			if err := simbatest.CheckFencing(t.Context(), reports); err != nil {
				t.Error(err)
			}
			err = simbatest.CheckFencing(t.Context(), checkThenWrite{reports})
			if err == nil || !strings.Contains(err.Error(), "atomic") {
				t.Errorf("a check before the write: got %v, want an error about atomicity", err)
			}
		})
	}
}
