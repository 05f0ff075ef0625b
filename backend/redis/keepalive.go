package redis

import (
	"cmp"
	"context"
	"slices"

	"github.com/simba-go/simba/backend"
)

func (s *session) KeepAlive(ctx context.Context, req backend.KeepAliveRequest) (backend.KeepAliveResult, error) {
	if s.over.Load() {
		return backend.KeepAliveResult{}, backend.ErrSessionExpired
	}
	leases, groups := s.survey(s.leases, req.Names), s.survey(s.groups, req.Groups)
	if err := s.renew(ctx, leases, groups); err != nil {
		return backend.KeepAliveResult{}, err
	}
	if err := cmp.Or(leases.readUnlisted(ctx), groups.readUnlisted(ctx)); err != nil {
		return backend.KeepAliveResult{}, err
	}
	if s.store.bySlot {
		if _, err := s.store.run(ctx, local, append(leases.repairs(), groups.repairs()...)...); err != nil {
			return backend.KeepAliveResult{}, err
		}
	}

	res := backend.KeepAliveResult{Remaining: s.remaining, Leases: make([]backend.Lease, 0, len(leases.tokens))}
	for key, text := range leases.tokens {
		if name, ok := leaseKeys.name(key); ok && text != "" {
			token, err := parseToken(text)
			if err != nil {
				return backend.KeepAliveResult{}, err
			}
			res.Leases = append(res.Leases, backend.Lease{Name: name, Token: token})
		}
	}
	for key, in := range groups.tokens {
		if group, ok := groupKeys.name(key); ok && in != "" {
			res.Groups = append(res.Groups, group)
		}
	}
	return res, nil
}

// renew extends the session and what the request listed, and reads the indexes.
func (s *session) renew(ctx context.Context, leases, groups *survey) error {
	leaseCalls, groupCalls := leases.renewals(leases.listed, s.lease), groups.renewals(groups.listed, s.lease)
	calls := slices.Concat([]call{s.touch(s.lease)}, leases.pages, groups.pages, leaseCalls, groupCalls)

	// Routed by slot, renewals cannot check the session, so they wait for its answer.
	first := len(calls)
	if s.store.bySlot {
		first -= len(leaseCalls) + len(groupCalls)
	}
	replies := s.store.send(ctx, s.store.client, replicated, calls[:first])
	if err := firstError(replies); err != nil {
		return err
	}
	if _, err := s.answers(replies[:1], 1); err != nil {
		return err
	}
	if err := s.store.confirmed(replicated, replies); err != nil {
		return err
	}
	rest, err := s.store.run(ctx, replicated, calls[first:]...)
	if err != nil {
		return err
	}

	replies = append(replies[1:], rest...)
	next := func(calls []call) (part []Reply) {
		part, replies = replies[:len(calls)], replies[len(calls):]
		return part
	}
	return cmp.Or(
		leases.readIndex(ctx, next(leases.pages)),
		groups.readIndex(ctx, next(groups.pages)),
		leases.readRenewals(leases.listed, next(leaseCalls)),
		groups.readRenewals(groups.listed, next(groupCalls)),
	)
}
