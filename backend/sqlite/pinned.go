package sqlite

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/sqlstore"
)

var errReplaced = fmt.Errorf("%w: the file was deleted or replaced", backend.ErrSessionExpired)

// fileID tells a file from another that later has its path. It is zero for a missing
// file. It leaves out the device, whose number may change with each boot.
type fileID struct {
	number uint64
	// born is the creation time, as a new file may reuse a number. It is 0 if the system does not say.
	born int64
}

// pinned is the sqlstore.Driver for one file. SQLite goes on using a file that has
// lost its path, where no other process will ever see it. So pinned looks at the path
// around each statement, and once that leads elsewhere runs no more.
type pinned struct {
	pool
	// path is empty for a database in memory.
	path string
	id   fileID
	// followsDeletion says that the file was made where another had been deleted in use.
	followsDeletion bool
	// journal is set once file.anchor is open. Until then SQLite itself may remove the journal.
	journal atomic.Pointer[journal]
	// leave frees what was opened for the file.
	leave    func()
	leaving  sync.Once
	replaced atomic.Bool
}

func (p *pinned) Run(ctx context.Context, st sqlstore.Statement) (sqlstore.Written, error) {
	if err := p.verify(); err != nil {
		return sqlstore.Written{}, explain(p.path, err)
	}
	written, err := p.pool.Run(ctx, st)
	// A connection that was opened for this statement may have found another file.
	if changed := p.verifyWith(nil); changed != nil {
		return sqlstore.Written{}, explain(p.path, changed)
	}
	return written, explain(p.path, err)
}

func (p *pinned) Create(ctx context.Context, statements []string) error {
	for _, statement := range statements {
		if _, err := p.Run(ctx, sqlstore.Statement{SQL: statement}); err != nil {
			return err
		}
	}
	return nil
}

// verify checks that the path still leads to the file. It must not open it: on Unix,
// closing any descriptor of a file drops all of the process's locks on it, SQLite's too.
func (p *pinned) verify() error { return p.verifyWith(p.journal.Load()) }

func (p *pinned) verifyWith(watched *journal) error {
	if p.path == "" {
		return nil
	}
	if !p.replaced.Load() {
		id, err := identifyFile(p.path)
		if err != nil || id == p.id && watched.isInPlace() {
			return err
		}
		p.replaced.Store(true)
	}
	p.leaving.Do(p.leave)
	return errReplaced
}

// labelJournal returns nil unless the file has a journal of WAL mode.
func (p *pinned) labelJournal() (*journal, error) {
	found, err := findJournal(p.path)
	if err != nil || !found.isComplete() {
		return nil, err
	}
	// Had the file been replaced by now, that could be the next one's journal.
	if id, err := identifyFile(p.path); err != nil || id != p.id {
		return nil, err
	}
	found.label(p.id)
	return found, nil
}

// identify is sqlstore.Dialect.Identify.
func identify(_ context.Context, db *sqlstore.DB, _ sqlstore.Facts, _ sqlstore.Identity) (server sqlstore.Server, _ error) {
	p, isPinned := db.Driver().(*pinned)
	if !isPinned {
		return server, errors.New("the recovery marker was read without pinning its file")
	}
	if p.path != "" {
		server.Host, server.Table = sqlstore.Fingerprint(strconv.FormatUint(p.id.number, 10)), p.id.born
	}
	if p.followsDeletion {
		server.IfUnmarked = backend.CauseServerChanged
	}
	return server, nil
}

func explain(path string, err error) error {
	if err == nil || path == "" {
		return err
	}
	return fmt.Errorf("SQLite file %s: %w", path, err)
}
