package kubernetes

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
)

// The annotations of a session.
const (
	durationKey = ownKeys + "lease"
	metadataKey = ownKeys + "metadata"
	renewalsKey = ownKeys + "renewals"
)

// closeLimit bounds what a close does beyond its caller's wish.
const closeLimit = time.Second

type session struct {
	*store
	id, host string
	length   time.Duration
	client   recovery.Client
	logger   *slog.Logger
	watcher  *watcher

	// life ends at Close, which waits for the goroutines in background.
	life       context.Context
	stop       context.CancelFunc
	background sync.WaitGroup

	mu sync.Mutex
	// own is the session's Lease as it was last seen.
	own *lease
	// expires is a lease after the latest confirmed write was sent. It is zero once the session is over.
	expires time.Time
	closed  bool
	// sweeping is closed when the latest sweep has ended.
	sweeping chan struct{}
	// unreleased has the tokens of the grants that no release has named.
	unreleased map[string]int64
}

func (s *store) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	began := time.Now()
	ctx = urgently(ctx)
	opened := &session{
		store: s, id: backend.NewSessionID(), host: req.Metadata["host"], length: req.LeaseDuration, client: s.recoveryClient(req),
		logger: req.Logger, expires: began.Add(req.LeaseDuration), unreleased: map[string]int64{},
	}
	recovered, err := s.keeper.Check(ctx, opened.client, req.Loss)
	if err != nil {
		return backend.OpenResult{}, err
	}
	l := s.blank(s.place(kindSession, opened.id))
	l.Metadata.Labels[shardLabel] = everyShard
	l.Metadata.Annotations[durationKey], l.Metadata.Annotations[metadataKey] = req.LeaseDuration.String(), backend.EncodeMetadata(req.Metadata)
	l.Spec = leaseSpec{HolderIdentity: opened.host, LeaseDurationSeconds: int64((req.LeaseDuration + time.Second - 1) / time.Second)}
	if opened.own, err = s.putRenewed(ctx, l); err != nil {
		return backend.OpenResult{}, err
	}
	if opened.logger == nil {
		opened.logger = slog.New(slog.DiscardHandler)
	}
	opened.life, opened.stop = context.WithCancel(context.Background())
	opened.watcher = newWatcher(opened, req.Notify)
	s.remember(opened)
	opened.sweepIfDue()
	return backend.OpenResult{
		Session: opened, Abilities: backend.AbilitiesOf(opened), Remaining: req.LeaseDuration, Recovers: true, Recovery: recovered,
	}, nil
}

// putRenewed always changes the session, since a write that changes nothing makes no new version.
func (s *store) putRenewed(ctx context.Context, session *lease) (*lease, error) {
	next := session.clone()
	next.Metadata.Annotations[renewalsKey] = strconv.FormatInt(number(next.Metadata.Annotations[renewalsKey])+1, 10)
	next.Spec.RenewTime = microTime{time.Now()}
	written, err := s.put(ctx, next)
	if err == nil {
		s.endOf(written)
	}
	return written, err
}

func (s *session) ID() string { return s.id }

// alive is the session's own verdict, and is final. Nobody else can think it over sooner.
func (s *session) alive() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.aliveLocked()
}

func (s *session) aliveLocked() error {
	if time.Now().Before(s.expires) {
		return nil
	}
	s.expires = time.Time{}
	return backend.ErrSessionExpired
}

// renew does not wait for an earlier keep-alive that hangs: of two that replace one version, the loser reads again.
func (s *session) renew(ctx context.Context) error {
	began := time.Now()
	for {
		s.mu.Lock()
		own, err := s.own, s.aliveLocked()
		s.mu.Unlock()
		if err != nil {
			return err
		}
		latest, err := s.putRenewed(ctx, own)
		renewed := err == nil
		if errors.Is(err, errConflict) || errors.Is(err, errMissing) {
			latest, err = s.get(ctx, own.place())
		}
		if err != nil {
			return err
		}
		s.mu.Lock()
		if latest.Metadata.UID != own.Metadata.UID || !latest.Metadata.Deleted.IsZero() {
			s.expires = time.Time{}
		} else {
			s.own = latest
		}
		if err = s.aliveLocked(); err == nil && renewed && began.Add(s.length).After(s.expires) {
			s.expires = began.Add(s.length)
		}
		s.mu.Unlock()
		if err != nil || renewed {
			return err
		}
	}
}

// census knows this session without a read.
func (s *session) census() *census {
	c := s.writersCensus()
	c.known[s.id] = &standing{end: time.Now().Add(s.length), length: s.length}
	return c
}

// spawn starts nothing once the session is closed.
func (s *session) spawn(work func(context.Context)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.background.Go(func() { work(s.life) })
	}
}

func (s *session) Close(ctx context.Context) error {
	s.mu.Lock()
	own, sweeping := s.own, s.sweeping
	s.expires, s.closed = time.Time{}, true
	s.mu.Unlock()
	s.watcher.silence()
	defer s.forget(s)
	defer s.background.Wait()
	defer s.stop()

	// The deletion frees all that the session has, in one step.
	if err := s.remove(urgently(ctx), own.Metadata.Name, preconditions{UID: own.Metadata.UID}); err != nil && !errors.Is(err, errConflict) {
		return err
	}
	s.sightings.forget(s.id)
	// The rest wakes those who wait, and spares a later sweep the work.
	ctx, cancel := context.WithTimeout(ctx, closeLimit)
	defer cancel()
	if rows, err := s.rows(ctx, sessionLabels+s.id); err == nil {
		c := s.writersCensus()
		c.known[s.id] = nil
		_ = s.tidy(ctx, c, rows)
	}
	if sweeping != nil {
		// Where every process is short-lived, a sweep that did not outlast its session would never end.
		select {
		case <-sweeping:
		case <-ctx.Done():
		}
	}
	return nil
}
