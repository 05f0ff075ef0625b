// Command fenced-sql shows a SQL row that refuses the write of a stale lock
// holder. It runs on SQLite, with nothing installed; table.go also has the
// statements for PostgreSQL and MySQL.
package main

import (
	"context"
	"database/sql"
	"log"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite" // the driver

	"github.com/simba-go/simba/backend/sqlite"
	"github.com/simba-go/simba/examples/internal/latewrite"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "fenced-sql")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	db, err := openSQLite(dir)
	if err != nil {
		return err
	}
	defer db.Close()
	reports, err := openTable(ctx, db, "sqlite")
	if err != nil {
		return err
	}
	return latewrite.Show(ctx, os.Stdout, sqlite.New(db), reports.Write)
}

// The file is thrown away, so it need not be flushed.
func openSQLite(dir string) (*sql.DB, error) {
	return sql.Open("sqlite", filepath.Join(dir, "app.db")+"?_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)")
}
