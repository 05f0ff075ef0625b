package kubernetes

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/simba-go/simba/backend"
)

// A session's groups are spread over a few Leases of their own, its shards. So a keep-alive
// does not write them, and a reader of one group gets only a part of each session's.
const (
	shardCount = 8
	// everyShard is the shard label of sessions, so that one list gives members and their sessions.
	everyShard = "all"
	groupsKey  = ownKeys + "groups"
)

func byShard(groups []string) map[string][]string {
	shards := map[string][]string{}
	for _, group := range groups {
		shard := strconv.Itoa(int(crc32.ChecksumIEEE([]byte(group)) % shardCount))
		shards[shard] = append(shards[shard], group)
	}
	return shards
}

func (l layout) isShard(object string) bool {
	return strings.HasPrefix(object, l.place(kindGroups, "").object)
}

func groupsIn(shard *lease) []string { return strings.Fields(shard.Metadata.Annotations[groupsKey]) }

func (s *session) Join(ctx context.Context, req backend.MembershipRequest) error {
	if err := s.alive(); err != nil {
		return err
	}
	err := s.changeGroups(ctx, req.Groups, func(stored, given []string) []string { return append(stored, given...) })
	if err != nil {
		return err
	}
	return s.alive()
}

func (s *session) Leave(ctx context.Context, req backend.MembershipRequest) error {
	return s.changeGroups(ctx, req.Groups, func(stored, given []string) []string {
		return slices.DeleteFunc(stored, func(group string) bool { return slices.Contains(given, group) })
	})
}

func (s *session) changeGroups(ctx context.Context, groups []string, apply func(stored, given []string) []string) error {
	shards := byShard(groups)
	return forEach(ctx, slices.Collect(maps.Keys(shards)), func(ctx context.Context, _ int, shard string) error {
		return s.edit(ctx, s.place(kindGroups, shard+"."+s.id), func(l *lease) (action, error) {
			next := slices.Compact(slices.Sorted(slices.Values(apply(groupsIn(l), shards[shard]))))
			text := strings.Join(next, " ")
			switch text {
			case l.Metadata.Annotations[groupsKey]:
				return leave, nil
			case "":
				return erase, nil
			}
			l.Metadata.Labels[shardLabel], l.Metadata.Labels[sessionLabels+s.id] = shard, ""
			l.Metadata.Annotations[groupsKey], l.Spec.HolderIdentity = text, fmt.Sprintf("%d groups, hash %.16s", len(next), digest(text))
			return write, nil
		})
	})
}

// ownGroups reads only the shards whose rows differ from what this process saw last.
func (s *session) ownGroups(ctx context.Context, rows []row) ([]string, error) {
	groups := make([][]string, len(rows))
	err := forEach(ctx, rows, func(ctx context.Context, i int, r row) (err error) {
		shard := s.cache.get(r.object)
		if shard == nil || shard.Spec.HolderIdentity != r.summary {
			if shard, err = s.get(ctx, place{kindGroups, r.object}); err != nil {
				return err
			}
			s.cache.put(shard)
		}
		groups[i] = groupsIn(shard)
		return nil
	})
	return slices.Concat(groups...), err
}

func (s *store) Members(ctx context.Context, req backend.MembersRequest) (res backend.MembersResult, _ error) {
	if len(req.Groups) == 0 {
		return res, nil
	}
	shards := append(slices.Sorted(maps.Keys(byShard(req.Groups))), everyShard)
	all, err := s.list(ctx, shardLabel+" in ("+strings.Join(shards, ",")+")")
	if err != nil {
		return res, err
	}
	c, wanted := s.readersCensus(), slices.Sorted(slices.Values(req.Groups))
	if err := c.learnFrom(ctx, all.Items); err != nil {
		return res, err
	}
	res.Members = members(c, all.Items, func(group string) bool { _, found := slices.BinarySearch(wanted, group); return found })
	if req.Sessions {
		res.Sessions = map[string]backend.SessionInfo{}
		for _, id := range res.SessionIDs() {
			res.Sessions[id] = c.of(id).info()
		}
	}
	return res, nil
}

// members is for a listing from which the census has learned.
func members(c *census, all []*lease, wanted func(group string) bool) map[string][]backend.Member {
	byGroup := map[string][]backend.Member{}
	for _, shard := range all {
		id := shard.id()
		owner := c.of(id)
		if shard.kind() != kindGroups || owner == nil {
			continue
		}
		for _, group := range groupsIn(shard) {
			if wanted(group) {
				byGroup[group] = append(byGroup[group], backend.Member{Session: id, Remaining: remaining(owner.end)})
			}
		}
	}
	return byGroup
}
