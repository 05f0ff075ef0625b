package redis

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/backend"
)

type session struct {
	*watcher
	store     *store
	id, key   string
	lease     string // in milliseconds
	remaining time.Duration

	leases, groups *index

	// over stays set even if a failover or a late call brings the key back.
	over atomic.Bool
}

func newSession(store *store, req backend.OpenRequest) *session {
	id := backend.NewSessionID()
	key := sessionKeys.key(id)
	return &session{
		watcher: newWatcher(store.client, req),
		store:   store,
		id:      id,
		key:     key,
		lease:   decimal(req.LeaseDuration.Milliseconds()),
		// Scripts round the clock down to a millisecond.
		remaining: req.LeaseDuration.Truncate(time.Millisecond) - time.Millisecond,
		leases:    &index{&leaseKind, []string{key, key + ":leases"}},
		groups:    &index{&groupKind, []string{key, key + ":groups"}},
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
	return found, cmp.Or(err, s.store.confirmed(d, replies))
}

// touch extends the session by lease, or only checks it if that is "0".
func (s *session) touch(lease string) call {
	return call{touchScript, []string{s.key}, []string{lease}}
}

// admit comes before a call that needs a live session and may add keys to an
// index. On one server that call sees to both. Routed by slot it cannot, and the
// index comes first so that it shows whatever the call takes.
func (s *session) admit(ctx context.Context, to *index, keys []string) error {
	if s.over.Load() {
		return backend.ErrSessionExpired
	}
	if !s.store.bySlot && len(keys) > 0 {
		return nil
	}
	calls := append(to.change(to.enrol, s.lease, keys), s.touch("0"))
	_, err := s.ask(ctx, local, len(calls), calls)
	return err
}

// dismiss follows a call that gave up keys. On one server that call saw to the index.
func (s *session) dismiss(ctx context.Context, from *index, keys []string) error {
	if !s.store.bySlot {
		return nil
	}
	_, err := s.store.run(ctx, local, from.change(from.forget, "0", keys)...)
	return err
}

func (s *session) Join(ctx context.Context, req backend.MembershipRequest) error {
	keys := groupKeys.keys(req.Groups)
	if err := s.admit(ctx, s.groups, keys); err != nil {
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
	return s.dismiss(ctx, s.groups, keys)
}

func (s *session) Close(ctx context.Context) error {
	s.over.Store(true)
	s.stopWatching()
	defer s.awaitWatcher(ctx)

	leases, groups := s.survey(s.leases, nil), s.survey(s.groups, nil)
	end := []call{{script: endScript, keys: []string{s.key}}}
	replies, err := s.store.run(ctx, local, slices.Concat(end, leases.pages, groups.pages)...)
	if err != nil {
		return err
	}
	if err := cmp.Or(leases.readIndex(ctx, replies[1:2]), groups.readIndex(ctx, replies[2:])); err != nil {
		return err
	}
	keys := leases.indexedKeys()
	_, err = s.release(ctx, keys, slices.Repeat([]string{"*"}, len(keys)))
	return errors.Join(err, s.leave(ctx, groups.indexedKeys()))
}
