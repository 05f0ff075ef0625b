package sqlite_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/backendtest"
	"github.com/simba-go/simba/backend/sqlite"
)

func open(t *testing.T, url string) backend.Backend {
	t.Helper()
	store, err := backend.Open(url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "simba.db") }

func connect(t *testing.T, path string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func TestConformance(t *testing.T) {
	t.Parallel()
	backendtest.Run(t, func(t *testing.T) backend.Backend { return open(t, "sqlite:"+newPath(t)) })
}

// The user's database may have a rollback journal and no busy timeout.
func TestConformanceOnAPlainDatabase(t *testing.T) {
	t.Parallel()
	backendtest.Run(t, func(t *testing.T) backend.Backend {
		return sqlite.New(connect(t, newPath(t)+"?_pragma=synchronous(OFF)"), nil)
	})
}
