package assign

import "container/heap"

// Even is like [Plain], but the members' counts differ by at most one. Pairs of
// partition and member are taken by falling weight, and a pair is skipped if
// the partition has an owner or the member is full.
func Even(partitions int, members []string) []int {
	share, spare := partitions/len(members), partitions%len(members)
	counts := make([]int, len(members))
	full := func(member int) bool { return counts[member] > share || counts[member] == share && spare == 0 }

	open := make(bids, partitions)
	for partition := range open {
		open[partition] = bestBid(partition, members, full)
	}
	heap.Init(&open)
	owners := make([]int, partitions)
	for len(open) > 0 {
		top := open[0]
		if full(top.member) {
			open[0] = bestBid(top.partition, members, full)
			heap.Fix(&open, 0)
			continue
		}
		heap.Pop(&open)
		owners[top.partition] = top.member
		if counts[top.member]++; counts[top.member] > share {
			spare--
		}
	}
	return owners
}

// bids is a heap, highest weight first, and in a tie the lower partition.
type bids []bid

func (b *bids) Len() int      { return len(*b) }
func (b *bids) Swap(i, j int) { (*b)[i], (*b)[j] = (*b)[j], (*b)[i] }
func (b *bids) Push(x any)    { *b = append(*b, x.(bid)) }

func (b *bids) Less(i, j int) bool {
	x, y := (*b)[i], (*b)[j]
	return x.weight > y.weight || x.weight == y.weight && x.partition < y.partition
}

func (b *bids) Pop() any {
	*b = (*b)[:len(*b)-1]
	return nil
}
