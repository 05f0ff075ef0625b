package zookeeper

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
)

// While a name has shares, its lease is a container whose children they are. So it
// is taken for as long as any of their sessions lives.
const (
	sharingText = "shared by its children"
	// sharingVersion is the container's. Nobody writes to a holder's lease, so a delete
	// of this version cannot hit one that has taken the container's place.
	sharingVersion = 1
	// sharingSession stands for all shares where one holder is asked for.
	sharingSession = "shared"
	// unrevokedVersion is that of a share's node until a break writes to it.
	unrevokedVersion = 0
)

// standsForShares goes by what a Stat shows, where a container looks like a persistent node.
func standsForShares(lease *zk.Stat) bool {
	return lease.EphemeralOwner == 0 && lease.Version == sharingVersion && int(lease.DataLength) == len(sharingText)
}

// endSharing frees a lease whose shares are all gone. The servers would too, but only once a minute.
func (t tree) endSharing(name string) error {
	node := t.leases.child(name)
	err := t.conn.Delete(node, sharingVersion)
	if errors.Is(err, zk.ErrNotEmpty) || errors.Is(err, zk.ErrNoNode) || errors.Is(err, zk.ErrBadVersion) {
		return nil
	}
	return aboutName(node, err)
}

// readShares gives a name's shares, in no order.
func (t tree) readShares(ctx context.Context, name string) ([]place, error) {
	children, err := t.childrenOfName(t.shares(name))
	if err != nil {
		return nil, err
	}
	shares := parsePlaces(name, children)
	stats, err := t.statsOf(ctx, t.shares(name), shares, func(place) bool { return true })
	shares = slices.DeleteFunc(shares, func(p place) bool { return stats[p.child] == nil })
	for i, p := range shares {
		shares[i].Token, shares[i].Revoked = stats[p.child].Czxid, stats[p.child].Version != unrevokedVersion
	}
	return shares, err
}

func (t tree) readQueue(ctx context.Context, name string) ([]place, error) {
	children, err := t.childrenOfName(t.queue(name))
	if err != nil {
		return nil, err
	}
	return t.inOrder(ctx, name, children)
}

// childrenOfName is [tree.children] for a node that belongs to one name.
func (t tree) childrenOfName(parent dir) ([]string, error) {
	children, err := t.children(parent)
	if errors.Is(err, zk.ErrNoAuth) {
		err = damage{err}
	}
	return children, err
}

// entries reads the queues of some names. An account that may not read a queue cannot
// join it either, so it sees none. Ages are by this host's clock.
func (t tree) entries(ctx context.Context, names []string) (map[string][]backend.Entry, error) {
	return gather(ctx, names, map[string]error{}, func(name string) (entries []backend.Entry, _ bool, _ error) {
		if checkNames(name) != nil {
			return nil, false, nil
		}
		places, err := t.readQueue(ctx, name)
		if err != nil || len(places) == 0 {
			return nil, false, err
		}
		stats, err := t.statsOf(ctx, t.queue(name), places, func(place) bool { return true })
		if err != nil {
			return nil, false, err
		}
		shares, err := t.readShares(ctx, name)
		granted := map[string]backend.Ticket{}
		for _, share := range shares {
			granted[share.child] = share.Ticket
		}
		for _, p := range places {
			share, isShare := granted[p.label()]
			if isShare {
				p.Ticket = share
			}
			// A ticket that was written to and has no share has just given that back.
			if stat := stats[p.child]; stat != nil && (isShare || stat.Version == 0) {
				entries = append(entries, backend.Entry{Ticket: p.Ticket, Session: p.session, Age: max(time.Since(time.UnixMilli(stat.Ctime)), 0)})
			}
		}
		return entries, len(entries) > 0, err
	})
}

// breakShare revokes or removes the share with a token. No other grant has a node of its name.
func (t tree) breakShare(ctx context.Context, req backend.BreakRequest) (res backend.BreakResult, _ error) {
	name := req.Lease.Name
	shares, err := t.readShares(ctx, name)
	at := slices.IndexFunc(shares, func(p place) bool { return p.Token == req.Lease.Token })
	if err != nil || at < 0 {
		return res, err
	}
	node := t.shares(name).child(shares[at].child)
	ops := []any{overwrite(node, nil)}
	if !req.Reserve {
		places, err := t.readQueue(ctx, name)
		if err != nil {
			return res, err
		}
		ops = []any{deletion(node)}
		for _, p := range places {
			if p.label() == shares[at].child {
				ops = append(ops, deletion(t.queue(name).child(p.child)))
			}
		}
	}
	if _, err := t.conn.Multi(ops...); err != nil {
		return res, about(node, unless(zk.ErrNoNode, err))
	}
	return backend.BreakResult{Freed: true}, t.endSharing(name)
}
