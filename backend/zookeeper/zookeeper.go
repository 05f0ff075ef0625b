// Package zookeeper keeps Simba's leases on ZooKeeper 3.5 or later. A session is
// one ZooKeeper session, a lease is an ephemeral node, and its token is the id of
// the transaction that created the node.
//
// Importing the package registers URLs of the form
//
//	zookeeper://host1:2181,host2:2181/root?auth.credentials=user:password
//
// The servers decide how long a session lasts, and may grant more or less than the
// lease duration. The backend goes by what they granted, and logs the difference.
package zookeeper

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
	"github.com/simba-go/simba/internal/store/zkconn"
)

const (
	// maxVisits keeps a burst of reads well below the servers' limit on connections from one host.
	maxVisits = 4
	// visitTimeout is the session timeout of a connection that only serves one call.
	visitTimeout = 10 * time.Second
	// closeLimit is how long a close that nobody has given a context waits for the servers.
	closeLimit = time.Second
)

var errClosed = errors.New("the ZooKeeper backend is closed")

func init() {
	for _, scheme := range zkconn.Schemes() {
		backend.Register(scheme, openURL)
	}
}

func openURL(url string) (backend.Owned, error) {
	cfg, err := zkconn.ParseURL(url)
	if err != nil {
		return nil, err
	}
	return owned{newStore(cfg), cfg.Describe()}, nil
}

// New returns a backend on the ensemble that connectString lists, as in
// "zk1:2181,zk2:2181". A path at its end is a chroot, which the root lies below.
//
// It does not call the servers, and needs no closing: each session has its own
// connection, and a read borrows one or connects for the length of the call. The
// backend is also a [backend.Validator], a [backend.Lister] and a [backend.Breaker].
func New(connectString string, opts ...Option) backend.Backend {
	s := settings{zkconn.NewConfig(connectString)}
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	return newStore(s.Config)
}

type store struct {
	cfg    zkconn.Config
	layout layout
	visits turns
	keeper *recovery.Keeper

	mu       sync.Mutex
	sessions map[*session]struct{}
	closed   bool
}

func newStore(cfg zkconn.Config) *store {
	return &store{
		cfg: cfg, layout: newLayout(cfg.RootPath()), visits: make(turns, maxVisits),
		keeper: recovery.NewKeeper(callerSource{}, cfg.RecoveryWait), sessions: map[*session]struct{}{},
	}
}

func (s *store) Validate() error { return s.cfg.Validate() }

func (s *store) tree(conn *zkconn.Conn) tree {
	return tree{layout: s.layout, conn: conn, acl: s.cfg.NodeACL()}
}

func (s *store) remember(session *session) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	s.sessions[session] = struct{}{}
	return nil
}

func (s *store) forget(session *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sessions, session)
}

// borrow returns the connection of a session that has a server, or nil.
func (s *store) borrow() (*zkconn.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	for session := range s.sessions {
		if session.conn.Link() != nil && !session.conn.Over() {
			return session.conn, nil
		}
	}
	return nil, nil
}

// visit runs calls that need no session of ours, on a server that has caught up
// with its leader.
func visit[T any](ctx context.Context, s *store, calls func(tree) (T, error)) (none T, _ error) {
	on := func(conn *zkconn.Conn) (T, error) {
		return zkconn.Call(ctx, conn, func(*zkconn.Link) (T, error) {
			if _, err := conn.Sync("/"); err != nil {
				return none, err
			}
			return calls(s.tree(conn))
		})
	}
	conn, err := s.borrow()
	if err != nil {
		return none, err
	}
	if conn != nil {
		// If the borrowed session ends or loses its server, try again on a new connection.
		if result, err := on(conn); !errors.Is(err, zk.ErrSessionExpired) && !errors.Is(err, zk.ErrConnectionClosed) {
			return result, err
		}
	}
	if err := s.visits.take(ctx); err != nil {
		return none, err
	}
	defer s.visits.give()
	if conn, err = zkconn.Dial(ctx, s.cfg, zkconn.Options{SessionTimeout: visitTimeout}); err != nil {
		return none, err
	}
	defer discard(ctx, conn)
	return on(conn)
}

// discard closes a connection without waiting long. If the servers miss that, the
// session runs out by itself.
func discard(ctx context.Context, conn *zkconn.Conn) {
	ctx, cancel := context.WithTimeout(ctx, closeLimit)
	defer cancel()
	_ = conn.Close(ctx)
}

// owned is a store that was opened by URL.
type owned struct {
	*store
	backend.Description
}

// Close ends the sessions that are still open.
func (o owned) Close() error {
	o.mu.Lock()
	o.closed = true
	sessions := slices.Collect(maps.Keys(o.sessions))
	o.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), closeLimit)
	defer cancel()
	var err error
	for _, session := range sessions {
		err = errors.Join(err, session.Close(ctx))
	}
	return err
}

// turns is a semaphore.
type turns chan struct{}

func (t turns) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turns) give() { <-t }
