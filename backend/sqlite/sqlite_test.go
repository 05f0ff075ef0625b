package sqlite_test

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"testing"
	"time"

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

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "simba.db") }

func connect(t testing.TB, path string) *sql.DB {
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
	backendtest.Run(t, func(t *testing.T) backend.Backend { return open(t, "sqlite:"+newPath(t)) }, backendtest.WithClockTokens())
}

// The user's database may have a rollback journal and no busy timeout.
func TestConformanceOnAPlainDatabase(t *testing.T) {
	t.Parallel()
	backendtest.Run(t, func(t *testing.T) backend.Backend {
		return sqlite.New(connect(t, newPath(t)+"?_pragma=synchronous(OFF)"), nil)
	}, backendtest.WithClockTokens())
}

func TestReadersCannotStarveAStoreOnTheirDatabase(t *testing.T) {
	t.Parallel()
	db := connect(t, newPath(t)+"?_pragma=journal_mode(WAL)")
	db.SetMaxOpenConns(3)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	res, err := sqlite.New(db).OpenSession(ctx, backend.OpenRequest{LeaseDuration: time.Hour})
	check(t, err)
	for stats := db.Stats(); stats.InUse < stats.MaxOpenConnections; stats = db.Stats() {
		reader, err := db.BeginTx(ctx, nil)
		check(t, err)
		check(t, reader.QueryRow("SELECT count(*) FROM simba_lease").Scan(new(int)))
	}
	_, err = res.Session.KeepAlive(ctx, backend.KeepAliveRequest{})
	check(t, err)
	_, err = acquire(t, res.Session, "job")
	check(t, errors.Join(err, res.Session.Close(ctx)))
}
