// Package assign decides which member of a group contends for each partition.
// Every node must reach the same result from the same members, so these rules
// are part of the storage format.
package assign

import "strconv"

// Weight is a member's claim to a partition: the 64-bit FNV-1a hash of
// "partition@member", passed through the SplitMix64 finaliser. The JVM compares
// weights as signed numbers.
func Weight(partition int, member string) int64 { return prefixOf(partition).weight(member) }

// fnv is an FNV-1a hash so far. Unlike package hash/fnv it is a plain value, so
// a partition's part is hashed once for all the members.
type fnv uint64

func prefixOf(partition int) fnv {
	return fnv(0xcbf29ce484222325).add(strconv.Itoa(partition)).add("@")
}

func (h fnv) add(text string) fnv {
	for i := range len(text) {
		h = (h ^ fnv(text[i])) * 0x100000001b3
	}
	return h
}

func (h fnv) weight(member string) int64 {
	z := uint64(h.add(member))
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return int64(z ^ z>>31)
}

// bid is a member's weight for a partition.
type bid struct {
	weight            int64
	partition, member int
}

// bestBid is the highest of the members that are not full, and in a tie the first.
func bestBid(partition int, members []string, full func(member int) bool) bid {
	best, prefix := bid{partition: partition, member: -1}, prefixOf(partition)
	for i, member := range members {
		if full(i) {
			continue
		}
		if weight := prefix.weight(member); best.member < 0 || weight > best.weight {
			best.member, best.weight = i, weight
		}
	}
	return best
}

// Plain gives each partition to the member with the highest weight, and a tie
// to the smaller id. Members must be sorted and not empty. The result holds an
// index into members for each partition.
func Plain(partitions int, members []string) []int {
	owners := make([]int, partitions)
	for partition := range owners {
		owners[partition] = bestBid(partition, members, func(int) bool { return false }).member
	}
	return owners
}
