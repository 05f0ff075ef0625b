package main

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/simba-go/simba/chaos/internal/history"
)

// sqliteFile has no links and no server.
type sqliteFile string

func startSQLite(context.Context, func(history.Event)) (*store, error) {
	dir, err := os.MkdirTemp("", "simba-sqlite-")
	if err != nil {
		return nil, err
	}
	file := sqliteFile(filepath.Join(dir, "simba.db"))
	return &store{
		url:    func([]string) string { return "sqlite:" + string(file) },
		faults: []fault{storeFault("write lock held", file.holdWriteLock), lossyFault("file deleted", awaitWrites, file.delete)},
		close:  func() error { return os.RemoveAll(dir) },
	}, nil
}

// holdWriteLock is the nearest thing to a frozen server.
func (f sqliteFile) holdWriteLock(ctx context.Context, s scene) error {
	db, err := sql.Open("sqlite", "file:"+string(f)+"?_txlock=immediate&_pragma=busy_timeout(120000)")
	if err != nil {
		return err
	}
	defer db.Close()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	s.hold()
	return tx.Rollback()
}

// delete does what "rm simba.db*" does.
func (f sqliteFile) delete(ctx context.Context, s scene) error {
	return s.amongSurvivors(ctx, func() error {
		for _, suffix := range []string{"", "-shm", "-wal"} {
			if err := os.Remove(string(f) + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return nil
	})
}
