package status

import (
	"cmp"
	"maps"
	"slices"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
)

// Group is a group that has a live member, or has had one of this release.
type Group struct {
	Name    string   `json:"name"`
	Members []Member `json:"members"`
	// Partitions is the count that it works with, if that is recorded. Waiting has the nodes that stay out,
	// for another count, a drained host or a step-down.
	Partitions int      `json:"partitions,omitempty"`
	Waiting    []Member `json:"waiting,omitempty"`
	// Owners has the session that holds each partition, or "". A JVM node declares no count,
	// so if it holds partition 7 there are taken to be at least 8.
	Owners []string `json:"-"`
}

// Member is a live session in a group.
type Member struct {
	Session string `json:"session"`
	// Partitions is the count that the member declares. A JVM node declares none.
	Partitions *int `json:"partitions"`
	// Held lists the partitions whose leases the member holds, in order.
	Held []int `json:"-"`
}

// Count is the highest partition count that the group works with, and whether all
// who declare one agree on it.
func (g Group) Count() (count int, agreed bool) {
	count = g.Partitions
	agreed = !slices.ContainsFunc(g.Waiting, func(m Member) bool { return count != 0 && *m.Partitions != count })
	for _, member := range g.Members {
		if declared := member.Partitions; declared != nil {
			agreed = agreed && (count == 0 || count == *declared)
			count = max(count, *declared)
		}
	}
	return count, agreed
}

// Unowned lists the partitions that nobody holds.
func (g Group) Unowned() (partitions []int) {
	for partition, owner := range g.Owners {
		if owner == "" {
			partitions = append(partitions, partition)
		}
	}
	return partitions
}

func (g Group) readOwners(holders map[string]backend.Holder) []string {
	count, _ := g.Count()
	for _, member := range g.Members {
		if member.Partitions == nil && len(member.Held) > 0 {
			count = max(count, slices.Max(member.Held)+1)
		}
	}
	owners := make([]string, min(count, names.MaxPartitions)) // another program may have written a larger count
	for partition := range owners {
		owners[partition] = holders[names.Partition(g.Name, partition)].Session
	}
	return owners
}

type membership struct{ group, session string }

func readGroups(listed *listing, only string) []Group {
	held := map[membership][]int{}
	for name, holder := range listed.Holders {
		if group, partition, ok := names.CutPartition(name); ok {
			key := membership{group, holder.Session}
			held[key] = append(held[key], partition)
		}
	}

	groups := []Group{}
	known := slices.Collect(maps.Keys(listed.Members))
	for _, c := range listed.controls {
		if c.Count != nil && listed.Members[c.Name] == nil {
			known = append(known, c.Name)
		}
	}
	slices.Sort(known)
	for _, name := range known {
		if only != "" && name != only {
			continue
		}
		group, declared := Group{Name: name, Members: []Member{}}, maps.Clone(listed.counts[name])
		if count := listed.controlOf(name).Count; count != nil {
			group.Partitions = count.Partitions
		}
		memberOf := func(session string) Member {
			partitions := held[membership{name, session}]
			slices.Sort(partitions)
			defer delete(declared, session)
			return Member{Session: session, Partitions: unlessEmpty(declared[session]), Held: partitions}
		}
		for _, member := range listed.Members[name] {
			group.Members = append(group.Members, memberOf(member.Session))
		}
		for _, session := range slices.Sorted(maps.Keys(declared)) {
			if member := memberOf(session); member.Partitions != nil {
				group.Waiting = append(group.Waiting, member)
			}
		}
		slices.SortFunc(group.Members, func(a, b Member) int { return cmp.Compare(a.Session, b.Session) })
		group.Owners = group.readOwners(listed.Holders)
		groups = append(groups, group)
	}
	return groups
}
