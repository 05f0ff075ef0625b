package redis

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
)

type session struct {
	*watcher
	store     *store
	id, key   string
	lease     string // in milliseconds
	remaining time.Duration
	client    recovery.Client

	leases, groups *index
	tickets        ticketSet
	// acquireKeys follow the leases in an acquire on one server.
	acquireKeys []string
	// lastRecovery stands in when a keep-alive cannot look at the marker.
	lastRecovery atomic.Pointer[backend.Recovery]

	// unvouched says that an acquire may have left a takeover that the Sentinels did not vouch for.
	unvouched atomic.Bool

	// over stays set even if a failover or a late call brings the key back.
	over atomic.Bool
}

func newSession(store *store, req backend.OpenRequest) *session {
	id := backend.NewSessionID()
	key := sessionKeys.key(id)
	return &session{
		watcher: newWatcher(store.client, key, req),
		store:   store,
		id:      id,
		key:     key,
		lease:   decimal(req.LeaseDuration.Milliseconds()),
		// Scripts round the clock down to a millisecond.
		remaining:   req.LeaseDuration.Truncate(time.Millisecond) - time.Millisecond,
		leases:      &index{&leaseKind, []string{key, key + ":leases"}},
		groups:      &index{&groupKind, []string{key, key + ":groups"}},
		client:      recovery.ClientOf(req),
		acquireKeys: []string{key, key + ":leases", markerKey},
	}
}

func (s *session) ID() string { return s.id }

// answers notes the end of the session if a reply tells of it.
func (s *session) answers(replies []Reply, n int) ([]string, error) {
	found, err := answers(replies, n)
	if errors.Is(err, backend.ErrSessionExpired) {
		s.over.Store(true)
	}
	return found, err
}

// ask runs calls that have n answers in all.
func (s *session) ask(ctx context.Context, d durability, n int, calls []call) ([]string, error) {
	replies := s.store.send(ctx, s.store.client, d, calls)
	if err := firstError(replies); err != nil {
		return nil, err
	}
	found, err := s.answers(replies, n)
	if err = cmp.Or(err, s.store.confirmed(d, replies)); err == nil && d == replicatedAndIdentified {
		_, err = s.vouchFor(ctx, replies)
	}
	return found, err
}

// touch extends the session by lease, or only checks it if that is "0".
func (s *session) touch(lease string) call {
	return call{touchScript, []string{s.key}, []string{lease}}
}

// admit tests that the session is live, and adds keys to its index, before a call that may
// take those keys. The index comes first, so that it lists them even if that call's reply
// is lost. On one server the call's own script does both, so with keys admit sends nothing.
// It returns the answers to the further calls, which share its round trip.
func (s *session) admit(ctx context.Context, to *index, keys []string, further ...call) ([]string, error) {
	if s.over.Load() {
		return nil, backend.ErrSessionExpired
	}
	if !s.store.bySlot && len(keys) > 0 {
		return nil, nil
	}
	calls := slices.Concat(further, to.change(to.enrol, s.lease, keys), []call{s.touch("0")})
	found, err := s.ask(ctx, local, len(calls), calls)
	if err != nil {
		return nil, err
	}
	return found[:len(further)], nil
}

// unindex drops keys from an index after a call gave them up. On one server that call's
// own script has done so.
func (s *session) unindex(ctx context.Context, from *index, keys []string) error {
	if !s.store.bySlot {
		return nil
	}
	_, err := s.store.run(ctx, local, from.change(from.forget, "0", keys)...)
	return err
}

func (s *session) Join(ctx context.Context, req backend.MembershipRequest) error {
	keys := groupKeys.keys(req.Groups)
	if _, err := s.admit(ctx, s.groups, keys); err != nil {
		return err
	}
	found, err := s.ask(ctx, local, len(keys), s.store.cut(joinScript, keys, s.groups.own, []string{s.id, s.lease}, nil))
	for i, answer := range found {
		err = errors.Join(err, damage(keys[i], answer))
	}
	return err
}

func (s *session) Leave(ctx context.Context, req backend.MembershipRequest) error {
	return s.leave(ctx, groupKeys.keys(req.Groups))
}

func (s *session) leave(ctx context.Context, keys []string) error {
	if _, err := s.store.run(ctx, local, s.store.cut(leaveScript, keys, s.groups.own, []string{s.id, s.lease}, nil)...); err != nil {
		return err
	}
	return s.unindex(ctx, s.groups, keys)
}

func (s *session) Close(ctx context.Context) (err error) {
	s.over.Store(true)
	s.stopWatching()
	defer s.awaitWatcher(ctx)
	defer func() { s.store.sweeper.finish(ctx, s, err == nil) }()

	// List the index without reading the records. Reading would drop the names that
	// placeholders keep for this session, and those must be freed too.
	leases, groups := s.survey(s.leases, nil, false), s.survey(s.groups, nil, false)
	end := []call{{script: endScript, keys: []string{s.key}}}
	d := local
	if s.unvouched.Load() {
		d = identified
	}
	replies, err := s.store.run(ctx, d, slices.Concat(end, leases.pages, groups.pages)...)
	if err == nil {
		_, err = s.vouchFor(ctx, replies) // for the reason given at giveBack
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(leases.readIndex(ctx, replies[1:2]), groups.readIndex(ctx, replies[2:])); err != nil {
		return err
	}
	// The tickets go first, or a release might wake one of them and nobody else.
	_, dequeueErr := s.Dequeue(ctx, backend.DequeueRequest{Tickets: s.tickets.all()})
	keys := leases.indexedKeys()
	_, err = s.release(ctx, keys, slices.Repeat([]string{"*"}, len(keys)))
	return errors.Join(dequeueErr, err, s.leave(ctx, groups.indexedKeys()))
}
