package zookeeper

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/zkconn"
)

func (s *store) Holders(ctx context.Context, req backend.HoldersRequest) (backend.HoldersResult, error) {
	names := slices.Clone(req.Names)
	return visit(ctx, s, func(t tree) (res backend.HoldersResult, err error) {
		res.Damaged = map[string]error{}
		if res.Holders, err = t.holders(ctx, names, res.Damaged); err == nil && req.Queues {
			res.Queues, err = t.entries(ctx, names)
		}
		if err != nil || !req.Metadata {
			return res, err
		}
		sessions, err := t.sessionInfo(ctx, ownersOf(res.Holders, res.Queues))
		for _, entries := range res.Queues {
			for i, entry := range entries {
				entries[i].Metadata = maps.Clone(sessions[entry.Session].Metadata)
			}
		}
		for name, holder := range res.Holders {
			holder.Metadata = maps.Clone(sessions[holder.Session].Metadata)
			res.Holders[name] = holder
		}
		return res, err
	})
}

func (s *store) Members(ctx context.Context, req backend.MembersRequest) (backend.MembersResult, error) {
	groups := slices.Clone(req.Groups)
	if err := checkNames(groups...); err != nil {
		return backend.MembersResult{}, err
	}
	return visit(ctx, s, func(t tree) (res backend.MembersResult, err error) {
		if res.Members, err = t.members(ctx, groups, nil); err == nil && req.Sessions {
			res.Sessions, err = t.sessionInfo(ctx, res.SessionIDs())
		}
		return res, err
	})
}

func (s *store) List(ctx context.Context, req backend.ListRequest) (backend.ListResult, error) {
	return visit(ctx, s, func(t tree) (res backend.ListResult, err error) {
		below := func(parent dir, prefix string) (names []string) {
			if err == nil {
				names, err = t.children(parent)
			}
			return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
		}
		names, groups, ids := below(t.leases, req.Prefix), below(t.groups, req.Prefix), below(t.sessions, "")
		var stateful []string
		if req.Slot != "" {
			stateful = below(t.state, req.Prefix)
		}
		if err != nil {
			return res, err
		}
		queued := below(t.queues, req.Prefix)
		if err = unless(zk.ErrNoAuth, err); err == nil {
			res.Queues, err = t.entries(ctx, queued)
		}
		if err != nil {
			return res, err
		}
		res.Damaged = map[string]error{}
		if res.Holders, err = t.holders(ctx, names, res.Damaged); err != nil {
			return res, err
		}
		if res.Members, err = t.members(ctx, groups, res.Damaged); err != nil {
			return res, err
		}
		res.States, err = gather(ctx, stateful, res.Damaged, func(name string) (backend.State, bool, error) {
			state, stat, err := t.readState(name, req.Slot)
			return state, stat != nil, err
		})
		if err != nil {
			return res, err
		}
		if req.Controls {
			read, err := t.readControls(ctx, backend.ReadControlsRequest{})
			if res.Controls = read.Controls; unless(zk.ErrNoAuth, err) != nil {
				return res, err
			}
		}
		if res.Sessions, err = t.sessionInfo(ctx, slices.DeleteFunc(ids, isForeign)); err != nil {
			return res, err
		}
		if err := t.addRenewals(ctx, res.Sessions); err != nil {
			return res, err
		}
		addUndescribedSessions(res)
		// An account that may read only some of the tree still sees the rest.
		res.Recovery, err = s.keeper.Peek(withSource(ctx, markerReader{t}))
		return res, unless(zk.ErrNoAuth, err)
	})
}

// addRenewals goes by the node that each keep-alive writes.
func (t tree) addRenewals(ctx context.Context, sessions map[string]backend.SessionInfo) error {
	renewed, err := gather(ctx, slices.Collect(maps.Keys(sessions)), nil, func(id string) (time.Time, bool, error) {
		exists, stat, err := t.conn.Exists(t.timeoutNode(id))
		if err != nil || !exists {
			return time.Time{}, false, unless(zk.ErrNoAuth, err)
		}
		return time.UnixMilli(stat.Mtime), true, nil
	})
	for id, at := range renewed {
		sessions[id] = backend.SessionInfo{Metadata: sessions[id].Metadata, Renewed: at}
	}
	return err
}

// addUndescribedSessions adds the sessions of JVM nodes. They have no node of their own, and
// show only as holders and members.
func addUndescribedSessions(res backend.ListResult) {
	ids := ownersOf(res.Holders, res.Queues)
	for _, members := range res.Members {
		for _, member := range members {
			ids = append(ids, member.Session)
		}
	}
	for _, id := range ids {
		if _, described := res.Sessions[id]; !described {
			res.Sessions[id] = backend.SessionInfo{}
		}
	}
}

func ownersOf(holders map[string]backend.Holder, queues map[string][]backend.Entry) []string {
	owners := map[string]struct{}{}
	for _, holder := range holders {
		if !holder.Shared {
			owners[holder.Session] = struct{}{}
		}
	}
	for _, entries := range queues {
		for _, entry := range entries {
			owners[entry.Session] = struct{}{}
		}
	}
	return slices.Collect(maps.Keys(owners))
}

func isForeign(sessionID string) bool { return !sessionIDPattern.MatchString(sessionID) }

// gather reads many keys at once and keeps what it finds. Damage is noted in
// damaged, or fails the whole if that is nil.
func gather[T any](ctx context.Context, keys []string, damaged map[string]error, read func(key string) (T, bool, error)) (map[string]T, error) {
	var mu sync.Mutex
	values := map[string]T{}
	err := zkconn.Pipeline(ctx, len(keys), func(i int) error {
		value, found, err := read(keys[i])
		mu.Lock()
		defer mu.Unlock()
		switch {
		case err == nil && found:
			values[keys[i]] = value
		case err != nil && damaged != nil && isDamage(err):
			damaged[keys[i]], err = err, nil
		}
		return err
	})
	return values, err
}

func (t tree) holders(ctx context.Context, names []string, damaged map[string]error) (map[string]backend.Holder, error) {
	return gather(ctx, names, damaged, func(name string) (backend.Holder, bool, error) {
		holder, stat, err := t.readLease(name)
		if holder.Token != 0 {
			holder.Since = time.UnixMilli(stat.Ctime).UTC()
		}
		return holder, holder.Token != 0, err
	})
}

func (t tree) members(ctx context.Context, groups []string, damaged map[string]error) (map[string][]backend.Member, error) {
	return gather(ctx, groups, damaged, func(group string) (members []backend.Member, _ bool, _ error) {
		ids, err := t.childrenOfName(t.group(group))
		for _, id := range slices.DeleteFunc(ids, isForeign) {
			members = append(members, backend.Member{Session: id})
		}
		return members, len(members) > 0, err
	})
}

// sessionInfo leaves out the sessions that have no node. Metadata only informs,
// so a session whose node may not be read has none.
func (t tree) sessionInfo(ctx context.Context, ids []string) (map[string]backend.SessionInfo, error) {
	return gather(ctx, ids, nil, func(id string) (backend.SessionInfo, bool, error) {
		data, _, err := t.conn.Get(t.sessions.child(id))
		if err != nil {
			return backend.SessionInfo{}, errors.Is(err, zk.ErrNoAuth), unless(zk.ErrNoAuth, unless(zk.ErrNoNode, err))
		}
		return backend.SessionInfo{Metadata: backend.DecodeMetadata(string(data))}, true, nil
	})
}
