package postgres

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/sqlstore"
)

const (
	firstRedial   = 100 * time.Millisecond
	longestRedial = 30 * time.Second
	dialLimit     = 10 * time.Second
)

// listener is a session that implements backend.Watcher. It connects at the
// first Watch or the first ticket that must wait, so a client that never waits costs no connection.
type listener struct {
	*sqlstore.Session
	pool   pool
	notify func(backend.Hint)
	log    *slog.Logger
	// quiet is how long the connection may be silent before it is pinged.
	quiet time.Duration

	mu      sync.Mutex
	watched map[string]struct{}
	firsts  map[string]*firstTicket
	on      bool
	closed  bool
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func newListener(session *sqlstore.Session, p pool, req backend.OpenRequest) *listener {
	return &listener{
		Session: session, pool: p, notify: req.Notify, log: cmp.Or(req.Logger, slog.New(slog.DiscardHandler)),
		quiet: max(req.LeaseDuration/3, time.Second), watched: map[string]struct{}{}, firsts: map[string]*firstTicket{},
	}
}

func (l *listener) Watch(req backend.WatchRequest) {
	if l.notify == nil {
		return
	}
	names := topicsOf(req)
	l.mu.Lock()
	for _, name := range names {
		l.watched[name] = struct{}{}
	}
	l.start()
	on := l.on
	l.mu.Unlock()
	if on {
		l.hint(names...) // A release just before this call was ignored, as nobody watched the name.
	}
}

// topicsOf has the controls as one more name, under which their writes are announced.
func topicsOf(req backend.WatchRequest) []string {
	if req.Controls {
		return append(slices.Clip(req.Names), sqlstore.ControlsName)
	}
	return req.Names
}

// start needs the lock.
func (l *listener) start() {
	if l.cancel == nil && !l.closed {
		ctx, cancel := context.WithCancel(context.Background())
		l.cancel = cancel
		l.running.Go(func() { l.run(ctx) })
	}
}

func (l *listener) Unwatch(req backend.WatchRequest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range topicsOf(req) {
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
		if name == sqlstore.ControlsName {
			l.notify(backend.Hint{Kind: backend.HintControls})
		} else {
			l.notify(backend.Hint{Kind: backend.HintLease, Name: name})
		}
	}
}

func (l *listener) run(ctx context.Context) {
	listen := l.listen
	if own, is := l.pool.(sqlPool); is && l.UsesOneConnection() {
		listen = func(ctx context.Context) error { return l.listenBetweenStatements(ctx, own) }
	}
	for wait := firstRedial; ; wait = min(2*wait, longestRedial) {
		began := time.Now()
		err := listen(ctx)
		if ctx.Err() != nil || errors.Is(err, sqlstore.ErrWidened) {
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
	if _, err := conn.Exec(dialing, l.listenCommand()); err != nil {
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
	case release == nil: // The user's pool has an OnNotification handler, which gets them all.
		return errCannotListen
	}
	l.heard(release)
	return nil
}

func (l *listener) listenCommand() string {
	return "LISTEN " + releaseChannel + "; LISTEN " + turnChannel + l.ID()
}

func (l *listener) heard(n *pgconn.Notification) {
	if n.Channel == releaseChannel {
		l.released(n.Payload)
	} else if n.Channel == turnChannel+l.ID() {
		l.called(n.Payload)
	}
}

func (l *listener) released(name string) {
	l.mu.Lock()
	_, watched := l.watched[name]
	isFirst := l.firsts[name].released()
	l.mu.Unlock()
	if isFirst {
		l.notify(backend.Hint{Kind: backend.HintTicket, Name: name})
	}
	if watched {
		l.hint(name)
	}
}
