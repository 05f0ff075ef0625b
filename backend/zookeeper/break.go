package zookeeper

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
)

func (s *store) Break(ctx context.Context, req backend.BreakRequest) (backend.BreakResult, error) {
	return visit(ctx, s, func(t tree) (backend.BreakResult, error) { return t.evict(ctx, req.Lease) })
}

// evict frees a lease whose guard is not known, and may not exist.
func (t tree) evict(ctx context.Context, lease backend.Lease) (res backend.BreakResult, _ error) {
	holder, err := t.holder(lease.Name)
	if err != nil || holder.Token == 0 || holder.Token != lease.Token {
		return res, err
	}
	guard, err := t.findGuard(ctx, holder.Session, lease)
	if err != nil {
		return res, err
	}
	node := t.leases.child(lease.Name)
	if guard != "" {
		_, err = t.conn.Multi(deletion(guard), deletion(node))
	} else {
		// The guard may be missing because the name has just changed hands.
		if holder, err = t.holder(lease.Name); err != nil || holder.Token != lease.Token {
			return res, err
		}
		res.Unguarded = true
		err = t.conn.Delete(node, anyVersion)
	}
	res.Freed = err == nil
	return res, about(node, unless(zk.ErrNoNode, err))
}

// findGuard returns the path of a grant's guard, or "". The grants of one batch
// share a token, so the guard's content must match too.
func (t tree) findGuard(ctx context.Context, session string, lease backend.Lease) (string, error) {
	guards, err := t.children(t.guards)
	if err != nil {
		return "", err
	}
	guards = slices.DeleteFunc(guards, func(guard string) bool { return !strings.HasPrefix(guard, session+"-") })
	matches, err := gather(ctx, guards, nil, func(guard string) (string, bool, error) {
		node := t.guards.child(guard)
		name, stat, err := t.conn.Get(node)
		if errors.Is(err, zk.ErrNoNode) {
			return "", false, nil
		}
		return node, err == nil && stat.Czxid == lease.Token && string(name) == lease.Name, about(node, err)
	})
	for _, node := range matches {
		return node, err
	}
	return "", err
}
