package assign

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestWeightsAreThoseOfTheJVM(t *testing.T) {
	got := []int64{Weight(0, "a"), Weight(7, "node-1"), Weight(15, "0:42@10.0.0.1")}
	if want := []int64{-312225022020847644, -6755311613153260892, 5071331791018506376}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOwnersArePartOfTheStorageFormat(t *testing.T) {
	for _, c := range []struct {
		spread  func(int, []string) []int
		members []string
		want    string
	}{
		{Plain, []string{"a", "b", "c"}, "cbacbbcc"},
		{Even, []string{"a", "b", "c"}, "abacbbcc"},
		{Even, []string{"a", "b", "c", "d", "e"}, "ceacbbeecaebcddbbaaaddcedcdeaedb"},
	} {
		got := ""
		for _, owner := range c.spread(len(c.want), c.members) {
			got += c.members[owner]
		}
		if got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func sessions(random *rand.Rand, count int) []string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64())
	}
	slices.Sort(ids)
	return ids
}

func countsOf(owners []int, members int) []int {
	counts := make([]int, members)
	for _, owner := range owners {
		counts[owner]++
	}
	return counts
}

// evenAsDocumented is the rule in docs/storage.md, word for word.
func evenAsDocumented(partitions int, members []string) []int {
	var pairs []bid
	for partition := range partitions {
		for i, member := range members {
			pairs = append(pairs, bid{Weight(partition, member), partition, i})
		}
	}
	slices.SortStableFunc(pairs, func(a, b bid) int { return cmp.Compare(b.weight, a.weight) })
	owners, counts := slices.Repeat([]int{-1}, partitions), make([]int, len(members))
	share, larger := partitions/len(members), 0
	for _, pair := range pairs {
		count := counts[pair.member]
		if owners[pair.partition] < 0 && (count < share || count == share && larger < partitions%len(members)) {
			owners[pair.partition] = pair.member
			counts[pair.member]++
			if count == share {
				larger++
			}
		}
	}
	return owners
}

func TestEvenFollowsItsRuleAndIsEven(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		partitions, members := 1+random.IntN(100), sessions(random, 1+random.IntN(20))
		owners := Even(partitions, members)
		if want := evenAsDocumented(partitions, members); !slices.Equal(owners, want) {
			t.Fatalf("%d over %v: got %v, want %v", partitions, members, owners, want)
		}
		if counts := countsOf(owners, len(members)); slices.Max(counts)-slices.Min(counts) > 1 {
			t.Fatalf("%d over %v: the counts are %v", partitions, members, counts)
		}
	}
}

// moves counts the partitions that changed owner, and the fewest that could have.
type moves struct{ made, fewest int }

func (m moves) ratio() float64 { return float64(m.made) / float64(m.fewest) }

// measure draws a group, and adds the moves of one join and one leave.
func measure(random *rand.Rand, partitions, size int, join, leave *moves) {
	without := func(ids []string, i int) []string { return slices.Delete(slices.Clone(ids), i, i+1) }
	joined := sessions(random, size+1)
	members := without(joined, random.IntN(size+1))
	before := Even(partitions, members)
	movedAmong := func(others []string) (count int) {
		for partition, owner := range Even(partitions, others) {
			if others[owner] != members[before[partition]] {
				count++
			}
		}
		return count
	}
	join.made += movedAmong(joined)
	join.fewest += partitions / (size + 1)
	leaver := random.IntN(size)
	leave.made += movedAmong(without(members, leaver))
	leave.fewest += countsOf(before, size)[leaver]
}

var sizes = []struct {
	partitions, members, trials int
	bound                       float64
}{{16, 4, 100, 2}, {64, 8, 50, 2}, {256, 16, 20, 2}, {1024, 32, 5, 2}, {4096, 64, 1, 2}, {1024, 100, 2, 4.5}, {4096, 100, 1, 3}}

func TestEvenMovesLittle(t *testing.T) {
	for _, size := range sizes {
		random := rand.New(rand.NewPCG(1, 1))
		var join, leave moves
		for range size.trials {
			measure(random, size.partitions, size.members, &join, &leave)
		}
		if max(join.ratio(), leave.ratio()) >= size.bound {
			t.Errorf("%+v: a join moves %.2f times the minimum, and a leave %.2f", size, join.ratio(), leave.ratio())
		}
	}
}

func BenchmarkMoves(b *testing.B) {
	for _, size := range sizes {
		b.Run(fmt.Sprintf("%dx%d", size.partitions, size.members), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 1))
			var join, leave moves
			for b.Loop() {
				measure(random, size.partitions, size.members, &join, &leave)
			}
			b.ReportMetric(join.ratio(), "join/min")
			b.ReportMetric(leave.ratio(), "leave/min")
		})
	}
}

func BenchmarkLargestGroup(b *testing.B) {
	members := sessions(rand.New(rand.NewPCG(1, 1)), 100)
	for name, spread := range map[string]func(int, []string) []int{"plain": Plain, "even": Even} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				spread(65536, members)
			}
		})
	}
}
