package postgres

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/sqlstore"
)

const (
	firstRedial   = 100 * time.Millisecond
	longestRedial = 30 * time.Second
	dialLimit     = 10 * time.Second
)

// listener is a session that implements backend.Watcher. It connects at the
// first Watch, so a client that never waits costs no connection.
type listener struct {
	*sqlstore.Session
	pool   pool
	notify func(backend.Hint)
	log    *slog.Logger
	// quiet is how long the connection may be silent before it is pinged.
	quiet time.Duration

	mu      sync.Mutex
	watched map[string]struct{}
	on      bool
	closed  bool
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func newListener(session *sqlstore.Session, p pool, req backend.OpenRequest) *listener {
	l := &listener{
		Session: session, pool: p, notify: req.Notify, log: req.Logger,
		quiet: max(req.LeaseDuration/3, time.Second), watched: map[string]struct{}{},
	}
	if l.log == nil {
		l.log = slog.New(slog.DiscardHandler)
	}
	return l
}

func (l *listener) Watch(req backend.WatchRequest) {
	if l.notify == nil {
		return
	}
	l.mu.Lock()
	for _, name := range req.Names {
		l.watched[name] = struct{}{}
	}
	if l.cancel == nil && !l.closed {
		ctx, cancel := context.WithCancel(context.Background())
		l.cancel = cancel
		l.running.Go(func() { l.run(ctx) })
	}
	on := l.on
	l.mu.Unlock()
	if on {
		l.hint(req.Names...) // A release may just have been passed over.
	}
}

func (l *listener) Unwatch(req backend.WatchRequest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range req.Names {
		delete(l.watched, name)
	}
}

func (l *listener) Close(ctx context.Context) error {
	l.mu.Lock()
	l.closed = true
	if l.cancel != nil {
		l.cancel()
	}
	l.mu.Unlock()
	l.running.Wait()
	return l.Session.Close(ctx)
}

func (l *listener) hint(names ...string) {
	for _, name := range names {
		l.notify(backend.Hint{Kind: backend.HintLease, Name: name})
	}
}

func (l *listener) run(ctx context.Context) {
	for wait := firstRedial; ; wait = min(2*wait, longestRedial) {
		began := time.Now()
		err := l.listen(ctx)
		if ctx.Err() != nil {
			return
		}
		l.log.DebugContext(ctx, "polling for releases", "error", err)
		if errors.Is(err, errCannotListen) {
			return
		}
		if time.Since(began) > longestRedial {
			wait = firstRedial
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// listen reports releases until its connection fails.
func (l *listener) listen(ctx context.Context) error {
	dialing, cancel := context.WithTimeout(ctx, dialLimit)
	defer cancel()
	conn, err := l.pool.detached(dialing)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(dialing, "LISTEN "+releaseChannel); err != nil {
		return err
	}
	l.turn(true, backend.HintsOn)
	defer l.turn(false, backend.HintsOff)
	for err == nil {
		err = l.receive(ctx, conn)
	}
	return err
}

func (l *listener) turn(on bool, kind backend.HintKind) {
	l.mu.Lock()
	l.on = on
	var names []string
	if on {
		names = slices.Collect(maps.Keys(l.watched))
	}
	l.mu.Unlock()
	l.notify(backend.Hint{Kind: kind})
	l.hint(names...)
}

func (l *listener) receive(ctx context.Context, conn *pgx.Conn) error {
	waiting, cancel := context.WithTimeout(ctx, l.quiet)
	defer cancel()
	release, err := conn.WaitForNotification(waiting)
	switch {
	case err != nil && waiting.Err() != nil:
		pinging, cancel := context.WithTimeout(ctx, l.quiet)
		defer cancel()
		return conn.Ping(pinging)
	case err != nil:
		return err
	case release == nil: // The user's OnNotification took it.
		return errCannotListen
	}
	l.mu.Lock()
	_, watched := l.watched[release.Payload]
	l.mu.Unlock()
	if watched {
		l.hint(release.Payload)
	}
	return nil
}
