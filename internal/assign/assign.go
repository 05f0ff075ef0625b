// Package assign decides which member of a group contends for each partition.
// Every node must reach the same result from the same members, so these rules
// are part of the storage format.
package assign

import (
	"hash/fnv"
	"strconv"
)

// Weight is a member's claim to a partition: the 64-bit FNV-1a hash of
// "partition@member", passed through the SplitMix64 finaliser. The JVM compares
// weights as signed numbers.
func Weight(partition int, member string) int64 {
	var buffer [48]byte
	text := append(append(strconv.AppendInt(buffer[:0], int64(partition), 10), '@'), member...)
	hash := fnv.New64a()
	hash.Write(text)
	z := hash.Sum64()
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return int64(z ^ z>>31)
}

// Plain gives each partition to the member with the highest weight, and a tie
// to the smaller id. Members must be sorted and not empty. The result holds an
// index into members for each partition.
func Plain(partitions int, members []string) []int {
	owners := make([]int, partitions)
	for partition := range owners {
		best := Weight(partition, members[0])
		for i, member := range members[1:] {
			if weight := Weight(partition, member); weight > best {
				best, owners[partition] = weight, i+1
			}
		}
	}
	return owners
}
