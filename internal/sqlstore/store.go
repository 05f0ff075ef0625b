package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/backend"
)

// Store implements backend.Backend, Validator, Lister and Breaker.
type Store struct {
	dialect    *Dialect
	cfg        Config
	db, urgent *DB
	lastSweep  atomic.Pointer[time.Time]
}

// Owned is a store with the pool that was made for it.
type Owned struct {
	*Store
	io.Closer
}

// New returns a store. A nil driver stands for a nil pool, which Validate reports.
func New(driver Driver, dialect *Dialect, cfg Config) *Store {
	if driver == nil {
		driver = noPool{}
	}
	s := &Store{dialect: dialect, cfg: cfg}
	s.db, s.urgent = newDBs(driver, dialect, cfg.QueryTimeout)
	return s
}

// Validate implements backend.Validator.
func (s *Store) Validate() error {
	if s.db.driver == (noPool{}) {
		return fmt.Errorf("%s: %w", s.dialect.Name, errNoPool)
	}
	if s.cfg.QueryTimeout < 0 {
		return fmt.Errorf("%s: the query timeout is %v: it must not be negative", s.dialect.Name, s.cfg.QueryTimeout)
	}
	return nil
}

// OpenSession implements backend.Backend. The session is a [*Session].
func (s *Store) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	session := &Session{store: s, id: backend.NewSessionID(), leaseMillis: req.LeaseDuration.Milliseconds(), log: req.Logger}
	if session.log == nil {
		session.log = slog.New(slog.DiscardHandler)
	}
	if session.remaining() <= 0 {
		return backend.OpenResult{}, fmt.Errorf("the lease is %v: it must be at least 2ms", req.LeaseDuration)
	}
	metadata := backend.EncodeMetadata(req.Metadata)
	if len(metadata) > backend.MaxMetadataBytes {
		return backend.OpenResult{}, fmt.Errorf("the metadata takes %d bytes: the limit is %d", len(metadata), backend.MaxMetadataBytes)
	}
	if err := s.prepare(ctx, session.log); err != nil {
		return backend.OpenResult{}, err
	}
	// Many sessions end before their first keep-alive, and must do their share.
	if s.sweepIsDue() {
		session.sweep(ctx)
	}
	const insert = `INSERT INTO simba_session (session_id, expires_at, metadata) VALUES ($1, {now} + $2, $3)`
	if _, err := s.db.Exec(ctx, insert, session.id, session.leaseMillis, metadata); err != nil {
		return backend.OpenResult{}, err
	}
	return backend.OpenResult{Session: session, Remaining: session.remaining()}, nil
}

var errNoPool = errors.New("the connection pool is nil")

type noPool struct{}

func (noPool) Run(context.Context, Statement) (int64, error) { return 0, errNoPool }
func (noPool) Create(context.Context, []string) error        { return errNoPool }
func (noPool) Classify(error) Fault                          { return OtherFault }
func (noPool) Capacity() int                                 { return 0 }
