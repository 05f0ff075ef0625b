package status

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/simba-go/simba/backend"
)

// Group is a group with a live member.
type Group struct {
	Name    string   `json:"name"`
	Members []Member `json:"members"`
}

// Member is a live session in a group.
type Member struct {
	Session string `json:"session"`
	// Partitions is the count that the member declares. A JVM node declares none.
	Partitions *int `json:"partitions"`
	// Held lists the partitions whose leases the member holds, in order.
	Held []int `json:"-"`
}

// Count is the highest partition count that a member declares, and whether all
// who declare one agree on it.
func (g Group) Count() (count int, agreed bool) {
	agreed = true
	for _, member := range g.Members {
		if declared := member.Partitions; declared != nil {
			agreed = agreed && (count == 0 || count == *declared)
			count = max(count, *declared)
		}
	}
	return count, agreed
}

type membership struct{ group, session string }

// readGroups folds the groups "NAME@N", by which members declare their
// partition count, into the group NAME.
func readGroups(listed backend.ListResult, only string) []Group {
	declared := map[membership]*int{}
	for name, members := range listed.Members {
		if group, count, ok := cutNumber(name, '@'); ok {
			for _, member := range members {
				declared[membership{group, member.Session}] = &count
			}
		}
	}
	held := map[membership][]int{}
	for name, holder := range listed.Holders {
		if group, partition, ok := cutNumber(name, '.'); ok {
			key := membership{group, holder.Session}
			held[key] = append(held[key], partition)
		}
	}

	groups := []Group{}
	for _, name := range slices.Sorted(maps.Keys(listed.Members)) {
		if strings.ContainsAny(name, "@+") || only != "" && name != only {
			continue
		}
		group := Group{Name: name}
		for _, member := range listed.Members[name] {
			key := membership{name, member.Session}
			slices.Sort(held[key])
			group.Members = append(group.Members, Member{Session: member.Session, Partitions: declared[key], Held: held[key]})
		}
		slices.SortFunc(group.Members, func(a, b Member) int { return cmp.Compare(a.Session, b.Session) })
		groups = append(groups, group)
	}
	return groups
}
