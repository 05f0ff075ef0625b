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
	return visit(ctx, s, func(t tree) (backend.BreakResult, error) {
		if holder, err := t.holder(req.Lease.Name); err != nil {
			return backend.BreakResult{}, err
		} else if holder.Shared {
			return t.breakShare(ctx, req)
		}
		if req.Reserve {
			return t.reserve(ctx, s.cfg, req.Lease)
		}
		return t.breakNow(ctx, req.Lease)
	})
}

// breakNow frees a lease and reserves nothing. It must search for the anchor, and a JVM
// holder has none.
func (t tree) breakNow(ctx context.Context, lease backend.Lease) (res backend.BreakResult, _ error) {
	holder, err := t.holder(lease.Name)
	if err != nil || holder.Token == 0 || holder.Shared || holder.Token != lease.Token {
		return res, err
	}
	anchor, err := t.findAnchor(ctx, holder.Session, lease)
	if err != nil {
		return res, err
	}
	node := t.leases.child(lease.Name)
	if anchor != "" {
		_, err = t.conn.Multi(deletion(anchor), deletion(node))
	} else {
		// The anchor may be missing because the name has just changed hands.
		if holder, err = t.holder(lease.Name); err != nil || holder.Token != lease.Token {
			return res, err
		}
		res.Unguarded = true
		err = t.conn.Delete(node, anyVersion)
	}
	res.Freed = err == nil
	return res, about(node, unless(zk.ErrNoNode, err))
}

// findAnchor returns the path of a grant's anchor, or "". The grants of one batch
// share a token, so the anchor's content must match too.
func (t tree) findAnchor(ctx context.Context, session string, lease backend.Lease) (string, error) {
	anchors, err := t.children(t.anchors)
	if err != nil {
		return "", err
	}
	anchors = slices.DeleteFunc(anchors, func(anchor string) bool { return !strings.HasPrefix(anchor, session+"-") })
	matches, err := gather(ctx, anchors, nil, func(anchor string) (string, bool, error) {
		node := t.anchors.child(anchor)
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
