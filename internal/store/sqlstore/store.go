package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
)

// Store implements backend.Backend, Validator, Lister and Breaker.
type Store struct {
	dialect   *Dialect
	cfg       Config
	db        *DB
	keeper    *recovery.Keeper
	lastSweep atomic.Pointer[time.Time]
	located   atomic.Bool
	tickets   ticketAccess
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
	return &Store{
		dialect: dialect, cfg: cfg, db: newDB(driver, dialect, cfg.QueryTimeout),
		keeper: recovery.NewKeeper(newMarkerSource(dialect), cfg.RecoveryWait),
	}
}

// Validate implements backend.Validator.
func (s *Store) Validate() error {
	if s.db.driver == (noPool{}) {
		return fmt.Errorf("%s: %w", s.dialect.Name, errNoPool)
	}
	if err := s.cfg.validate(); err != nil {
		return fmt.Errorf("%s: %w", s.dialect.Name, err)
	}
	return nil
}

// OpenSession implements backend.Backend. The session is a [*Session].
func (s *Store) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	unreserve := func() {}
	if shared, is := s.db.driver.(Reserver); is {
		unreserve = shared.Reserve()
	}
	res, err := s.openSession(ctx, req, unreserve)
	if err != nil {
		unreserve()
	}
	return res, err
}

func (s *Store) openSession(ctx context.Context, req backend.OpenRequest, unreserve func()) (backend.OpenResult, error) {
	session := &Session{store: s, unreserve: unreserve, id: backend.NewSessionID(), leaseMillis: req.LeaseDuration.Milliseconds(), client: recovery.ClientOf(req)}
	session.log = cmp.Or(req.Logger, slog.New(slog.DiscardHandler))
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
	s.warnOfOtherSets(ctx, session.log)
	db, err := s.db.pin(ctx)
	if err != nil {
		return backend.OpenResult{}, err
	}
	session.db, session.urgent, session.stateDB = db, db.with(forKeepAlive), db.with(forState)
	recovered, err := session.check(ctx, &visit{db: db}, req.Loss)
	if err != nil {
		return backend.OpenResult{}, err
	}
	// Keep-alives start sweeps, but a short command ends before its first one. If all
	// clients were such, nothing else would ever delete expired rows.
	if s.sweepIsDue() {
		session.sweepOnce(ctx)
	}
	if _, err := db.Exec(ctx, s.dialect.AddSession, session.id, session.leaseMillis, metadata); err != nil {
		return backend.OpenResult{}, err
	}
	if s.dialect.Qualify != nil {
		qualifiers.Store(session.id, s.dialect.Qualify)
	}
	return backend.OpenResult{
		Session: session, Abilities: backend.AbilitiesOf(session),
		Remaining: session.remaining(), Recovers: true, Recovery: recovered,
	}, nil
}

var errNoPool = errors.New("the connection pool is nil")

type noPool struct{}

func (noPool) Run(context.Context, Statement) (Written, error) { return Written{}, errNoPool }
func (noPool) Create(context.Context, []string) error          { return errNoPool }
func (noPool) Classify(error) Fault                            { return OtherFault }
func (noPool) Capacity() int                                   { return 0 }
