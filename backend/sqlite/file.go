package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	_ "modernc.org/sqlite" // the driver

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/sqlstore"
)

// file is the sqlstore.Driver for a database that a URL names. Only Create makes
// the file, so reading leaves no trace. Each file that has the path gets its own pool.
type file struct {
	*follower
	path    string
	makeDir bool
	// sawDeletion is set from finding the remains of a deleted file until the next is open.
	sawDeletion atomic.Bool

	mu     sync.Mutex
	closed bool
	db     *sql.DB
	// anchor stays open, since SQLite removes the journal's files with the last connection.
	anchor *sql.Conn
}

func newFile(path string, makeDir bool) *file {
	f := &file{path: path, makeDir: makeDir}
	f.follower = newFollower(f.open)
	return f
}

// Capacity leaves out the anchor.
func (*file) Capacity() int { return sqlstore.OwnConnections - 1 }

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

func (f *file) open(context.Context, *pinned) (_ *pinned, err error) {
	defer func() { err = explain(f.path, err) }()
	if err := f.checkPath(); err != nil {
		return nil, err
	}
	orphaned, err := removeOrphanedJournal(f.path)
	if err != nil {
		return nil, err
	}
	p := &pinned{path: f.path, followsDeletion: f.sawDeletion.Swap(false) || orphaned}
	if p.id, err = identifyFile(f.path); err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, errors.New("the store is closed")
	}
	if p.db, err = connect(f.path, "rw"); err != nil {
		return nil, err
	}
	f.db = sqlstore.OwnPool(p.db)
	p.leave = func() { _ = f.disconnect() } // The file was replaced, so a failure loses nothing.
	return p, nil
}

func (f *file) checkPath() error {
	if _, err := os.Stat(filepath.Dir(f.path)); errors.Is(err, fs.ErrNotExist) && !f.makeDir {
		return backend.Refused(err)
	}
	switch info, err := os.Stat(f.path); {
	case errors.Is(err, fs.ErrNotExist):
		return errNoFile
	case err != nil:
		return err
	case info.IsDir():
		return backend.Refused(errors.New("it is a directory"))
	default:
		return refuseNetwork(f.path)
	}
}

// Pin implements sqlstore.Pinner. From here on the journal's files are watched too:
// processes with different ones do not see each other's writes.
func (f *file) Pin(ctx context.Context) (sqlstore.Driver, error) {
	p, err := f.present(ctx)
	if err != nil {
		return nil, err
	}
	if p.journal.Load() == nil {
		err = f.watchJournal(ctx, p)
	}
	return p, explain(f.path, cmp.Or(repeatIfReplaced(p.verify()), err))
}

func (f *file) watchJournal(ctx context.Context, p *pinned) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.db != p.db {
		return errors.New("the store is closed")
	}
	if f.anchor == nil {
		if f.anchor, err = p.db.Conn(ctx); err != nil {
			return err
		}
	}
	// Only a read opens the journal.
	if err := readSchema(ctx, f.anchor); err != nil {
		if errors.Is(err, sql.ErrConnDone) {
			f.anchor = nil
		}
		return err
	}
	found, err := p.labelJournal()
	p.journal.CompareAndSwap(nil, found)
	return err
}

func (f *file) Create(ctx context.Context, statements []string) error {
	if err := f.createFile(ctx); err != nil {
		return explain(f.path, err)
	}
	return f.follower.Create(ctx, statements)
}

func (f *file) createFile(ctx context.Context) error {
	if f.makeDir {
		if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
			return err
		}
	}
	if err := refuseNetwork(filepath.Dir(f.path)); err != nil {
		return err
	}
	if removed, err := removeOrphanedJournal(f.path); err != nil {
		return err
	} else if removed {
		f.sawDeletion.Store(true)
	}
	db, err := connect(f.path, "rwc")
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, "PRAGMA journal_mode = WAL")
	return err
}

// Close disconnects, and keeps later calls from opening the file again.
func (f *file) Close() error {
	f.mu.Lock()
	f.closed = true
	f.mu.Unlock()
	return f.disconnect()
}

// disconnect is safe after another file has taken the path: when SQLite closes a file
// that has moved, it leaves the journal alone, which by then may be the new file's.
func (f *file) disconnect() (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.anchor != nil {
		_ = f.anchor.Close() // It only goes back to the pool.
	}
	if f.db != nil {
		err = f.db.Close()
	}
	f.anchor, f.db = nil, nil
	return err
}
