package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // the driver

	"github.com/simba-go/simba/internal/sqlstore"
)

var errNoFile = errors.New("the file does not exist")

// file is the sqlstore.Driver for a database that a URL names. Only Create makes
// the file, so reading leaves no trace.
type file struct {
	pool
	path    string
	makeDir bool
}

// connect leaves SQLite's busy timeout off: its sleeps grow to 100 ms and favour
// nobody, while sqlstore lets keep-alives go first.
func connect(path, mode string) (*sql.DB, error) {
	location := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "mode=" + mode + "&_pragma=synchronous(FULL)",
	}
	return sql.Open("sqlite", location.String())
}

func (f file) Run(ctx context.Context, st sqlstore.Statement) (int64, error) {
	count, err := f.pool.Run(ctx, st)
	if err != nil && strings.Contains(err.Error(), "unable to open database file") {
		if err = f.checkPath(); err == nil {
			count, err = f.pool.Run(ctx, st) // Another process may just have made it.
		}
	}
	return count, f.explain(err)
}

// checkPath only looks: closing a descriptor of the file would drop SQLite's locks.
func (f file) checkPath() error {
	if _, err := os.Stat(filepath.Dir(f.path)); err != nil && !f.makeDir {
		return err
	}
	info, err := os.Stat(f.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errNoFile
	case err == nil && info.IsDir():
		return errors.New("it is a directory")
	default:
		return err
	}
}

func (f file) Create(ctx context.Context, statements []string) error {
	if f.makeDir {
		if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
			return err
		}
	}
	db, err := connect(f.path, "rwc")
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil {
		return f.explain(err)
	}
	return f.explain(f.pool.Create(ctx, statements))
}

func (f file) Classify(err error) sqlstore.Fault {
	if errors.Is(err, errNoFile) {
		return sqlstore.MissingTable
	}
	return f.pool.Classify(err)
}

func (f file) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("SQLite file %s: %w", f.path, err)
}
