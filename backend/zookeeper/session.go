package zookeeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/zkconn"
)

var errLinkChanged = errors.New("the session lost its server during the call")

type session struct {
	tree
	*watcher
	store    *store
	id       string
	self     string // the path of its own node
	metadata []byte
	ledger   *ledger
	rounds   rounds

	// A call that its caller gave up keeps its turn until the driver answers, so
	// that the next of its kind cannot overtake it.
	acquiring, releasing, joining turns

	guardCount atomic.Int64
}

func (s *store) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	began := time.Now()
	metadata := backend.EncodeMetadata(req.Metadata)
	switch {
	case req.LeaseDuration < time.Millisecond:
		return backend.OpenResult{}, fmt.Errorf("a lease duration of %v is too short", req.LeaseDuration)
	case len(metadata) > backend.MaxMetadataBytes:
		return backend.OpenResult{}, fmt.Errorf("the metadata takes %d bytes, and the limit is %d", len(metadata), backend.MaxMetadataBytes)
	}
	ledger, watcher := newLedger(s.cfg.MaxBuffer), newWatcher(req.Notify)
	conn, err := zkconn.Dial(ctx, s.cfg, zkconn.Options{
		SessionTimeout: req.LeaseDuration,
		OnLink:         watcher.wake,
		OnChange: func(event zk.Event) {
			ledger.doubt(event.Path)
			watcher.fired(event)
		},
	})
	if err != nil {
		return backend.OpenResult{}, err
	}
	id := formatSessionID(conn.ID())
	session := &session{
		tree: s.tree(conn), watcher: watcher, store: s, id: id, self: s.layout.sessions.child(id),
		metadata: []byte(metadata), ledger: ledger,
		acquiring: make(turns, 1), releasing: make(turns, 1), joining: make(turns, 1),
	}
	log := cmp.Or(req.Logger, slog.New(slog.DiscardHandler))
	link, err := zkconn.Call(ctx, conn, func(link *zkconn.Link) (*zkconn.Link, error) { return link, session.register(ctx, log) })
	if err == nil {
		err = s.remember(session)
	}
	if err != nil {
		discard(ctx, conn)
		return backend.OpenResult{}, err
	}
	timeout := conn.Timeout()
	if timeout != req.LeaseDuration.Truncate(time.Millisecond) {
		log.Warn("ZooKeeper granted another session timeout than the lease duration, and it applies instead; see minSessionTimeout and maxSessionTimeout",
			"lease", req.LeaseDuration, "granted", timeout)
	}
	watcher.start(session.tree)
	return backend.OpenResult{Session: session, Remaining: remaining(link.Began, began, timeout), MaxRenewInterval: timeout / roundsPerTimeout}, nil
}

// register creates what the tree lacks, and the session's own node.
func (s *session) register(ctx context.Context, log *slog.Logger) error {
	subtrees := []dir{s.leases, s.guards, s.groups, s.sessions}
	if err := zkconn.Pipeline(ctx, len(subtrees), func(i int) error { return s.ensure(string(subtrees[i])) }); err != nil {
		return err
	}
	if s.store.cfg.Restricted() {
		// The right to delete a node comes from its parent's ACL.
		acl, _, _ := s.conn.GetACL(string(s.leases))
		if slices.ContainsFunc(acl, func(entry zk.ACL) bool { return entry.Scheme == "world" && entry.Perms&zk.PermDelete != 0 }) {
			log.Warn("anyone may delete leases, because their parent node has an open ACL; restrict it with setAcl", "node", string(s.leases))
		}
	}
	_, err := s.conn.Create(s.self, s.metadata, zk.FlagEphemeral, s.acl)
	return about(s.self, err)
}

func (s *session) ID() string { return s.id }

// call is [zkconn.Call] with the contract's error. If turn is not nil, it holds one meanwhile.
func call[T any](ctx context.Context, s *session, turn turns, calls func(*zkconn.Link) (T, error)) (T, error) {
	result, err := zkconn.Call(ctx, s.conn, func(link *zkconn.Link) (none T, _ error) {
		if turn != nil {
			if err := turn.take(ctx); err != nil {
				return none, err
			}
			defer turn.give()
		}
		return calls(link)
	})
	if errors.Is(err, zk.ErrSessionExpired) {
		err = fmt.Errorf("%w: %w", backend.ErrSessionExpired, err)
	}
	return result, err
}

// confirm sends an empty write through the leader and a quorum. Its success proves
// the session alive there, and later reads see all that was committed before.
func (s *session) confirm() error {
	_, err := s.conn.Multi(presence(s.self))
	return s.aboutSelf(err)
}

func (s *session) aboutSelf(err error) error {
	if errors.Is(err, zk.ErrNoNode) {
		return fmt.Errorf("%s is gone: %w", s.self, zk.ErrSessionExpired)
	}
	return err
}

func (s *session) Close(ctx context.Context) error {
	s.store.forget(s)
	s.stop()
	err := s.conn.Close(ctx)
	select {
	case <-s.stopped:
	case <-ctx.Done():
	}
	return err
}
