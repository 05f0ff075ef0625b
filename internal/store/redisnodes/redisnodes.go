// Package redisnodes matches a driver's connections with a Cluster's map of slots.
package redisnodes

import (
	"iter"
	"maps"
	"slices"
)

// Pick returns those of a driver's nodes, by address, that own slots. If the
// driver knows an owner by another address it returns all, so that none is missed.
func Pick[Node any](nodes map[string]Node, owners []string) map[string]Node {
	picked := map[string]Node{}
	for _, addr := range owners {
		node, known := nodes[addr]
		if !known {
			return nodes
		}
		picked[addr] = node
	}
	return picked
}

// Slots has a few of the slots of each primary, by its address.
type Slots map[string][]int

// Add notes a range of slots. It keeps the middle too, since a range is moved from its ends.
func (s Slots) Add(owner string, first, last int) {
	s[owner] = append(s[owner], slices.Compact([]int{first + (last-first)/2, first, last})...)
}

// Owners gives the nodes of [Pick] in the order of their addresses, each with some of its
// slots. A node that is not known to own any gets those of the owners that no node matches.
func Owners[Node any](nodes map[string]Node, owned Slots) iter.Seq2[Node, []int] {
	owners := slices.Sorted(maps.Keys(owned))
	var unmatched []int
	for _, addr := range owners {
		if _, known := nodes[addr]; !known {
			unmatched = append(unmatched, owned[addr]...)
		}
	}
	return func(yield func(Node, []int) bool) {
		for _, addr := range slices.Sorted(maps.Keys(Pick(nodes, owners))) {
			slots, isOwner := owned[addr]
			if !isOwner {
				slots = unmatched
			}
			if !yield(nodes[addr], slots) {
				return
			}
		}
	}
}
