package zookeeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
	"github.com/simba-go/simba/internal/store/zkconn"
)

var errLinkChanged = errors.New("the session lost its server during the call")

type session struct {
	tree
	*watcher
	store    *store
	id       string
	self     string          // the path of its own node
	client   recovery.Client // its Lease is the timeout that was first granted
	ensemble string          // see [tree.identifyEnsemble]
	ledger   *ledger
	lines    *lines
	survey   *survey
	rounds   rounds

	// A call that its caller gave up keeps its turn until the driver answers, so
	// that the next of its kind cannot overtake it.
	acquiring, releasing, joining turns

	// clockLead is how far the leader's clock was ahead of this host's at the latest confirm.
	clockLead   atomic.Pointer[time.Duration]
	anchorCount atomic.Int64
	// breaksSeen is the version of its own node when all its leases were last read.
	breaksSeen atomic.Int32
	// catchingUp is set while [session.catchUpOnReads] runs.
	catchingUp atomic.Bool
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
	lines, survey := &lines{layout: s.layout, byName: map[string]*line{}}, new(survey)
	conn, err := zkconn.Dial(ctx, s.cfg, zkconn.Options{
		SessionTimeout: req.LeaseDuration,
		OnLink:         watcher.wake,
		OnChange: func(event zk.Event) {
			ledger.noteChange(event.Path)
			survey.outdate(event.Path)
			lines.fired(event)
			watcher.fired(event)
		},
	})
	if err != nil {
		return backend.OpenResult{}, err
	}
	id, timeout := formatSessionID(conn.ID()), conn.Timeout()
	session := &session{
		tree: s.tree(conn), watcher: watcher, store: s, id: id, self: s.layout.sessions.child(id),
		client: recovery.Client{Lease: timeout, Scratch: req.Scratch}, ledger: ledger, lines: lines, survey: survey,
		acquiring: make(turns, 1), releasing: make(turns, 1), joining: make(turns, 1),
	}
	lines.follow = session.follow
	log := cmp.Or(req.Logger, slog.New(slog.DiscardHandler))
	res, err := zkconn.Call(ctx, conn, func(link *zkconn.Link) (res backend.OpenResult, err error) {
		if err = session.register(ctx, metadata, log); err == nil {
			res.Recovery, err = session.checkMarker(ctx, req.Loss)
		}
		if err == nil {
			session.surveyQueues(ctx, link, res.Recovery)
		}
		res.Remaining = remaining(link.Began, began, conn.Timeout())
		return res, err
	})
	if err == nil {
		err = s.remember(session)
	}
	if err != nil {
		discard(ctx, conn)
		return backend.OpenResult{}, err
	}
	if timeout != req.LeaseDuration.Truncate(time.Millisecond) {
		log.Warn("ZooKeeper granted another session timeout than the lease duration, and it applies instead; see minSessionTimeout and maxSessionTimeout",
			"lease", req.LeaseDuration, "granted", timeout)
	}
	watcher.start(session.tree)
	res.Session, res.Abilities = session, backend.AbilitiesOf(session)
	res.MaxRenewInterval, res.PollPerName, res.Recovers = conn.Timeout()/roundsPerTimeout, pollPerName, true
	return res, nil
}

// register creates what the tree lacks, and the session's own nodes.
func (s *session) register(ctx context.Context, metadata string, log *slog.Logger) (err error) {
	if err := s.prepare(ctx); err != nil {
		return err
	}
	if s.store.cfg.Restricted() {
		// The right to delete a node comes from its parent's ACL.
		acl, _, _ := s.conn.GetACL(string(s.leases))
		if slices.ContainsFunc(acl, func(rule zk.ACL) bool { return rule.Scheme == "world" && rule.Perms&zk.PermDelete != 0 }) {
			log.Warn("anyone may delete leases, because their parent node has an open ACL; restrict it with setAcl", "node", string(s.leases))
		}
	}
	if _, err := s.conn.Multi(s.ephemeral(s.self, metadata), s.ephemeral(s.timeoutNode(s.id), s.timeoutText())); err != nil {
		return about(s.self, err)
	}
	s.ensemble, err = s.identifyEnsemble()
	return err
}

func (s *session) timeoutText() string { return strconv.FormatInt(s.client.Lease.Milliseconds(), 10) }

func (s *session) ID() string { return s.id }

// call is [zkconn.Call] with the contract's error. Calls that share a turn, which may be
// nil, run one at a time.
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

// confirm sends a small write through the leader and a quorum. Its success proves
// the session alive there, and later reads see all that was committed before. It
// returns the leader's clock, with which the write was stamped.
func (s *session) confirm() (time.Time, error) {
	results, err := s.conn.Multi(presence(s.self), overwrite(s.timeoutNode(s.id), []byte(s.timeoutText())))
	if errors.Is(err, zk.ErrNoNode) {
		return time.Time{}, fmt.Errorf("%s is gone: %w", s.self, zk.ErrSessionExpired)
	}
	if err != nil {
		return time.Time{}, err
	}
	written, err := lastWrite(results, 2)
	if err != nil {
		return time.Time{}, err
	}
	s.clockLead.Store(new(time.Until(time.UnixMilli(written.Mtime))))
	return time.UnixMilli(written.Mtime), nil
}

func (s *session) Close(ctx context.Context) error {
	s.store.forget(s)
	s.stop()
	s.endAllReservations(ctx)
	s.giveBackShares(ctx)
	err := s.conn.Close(ctx)
	select {
	case <-s.stopped:
	case <-ctx.Done():
	}
	return err
}
