package simba_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
	"github.com/simba-go/simba/internal/engine/assign"
)

const partitions = 16

// shards runs one group on many nodes, and fails if two work on one partition.
type shards struct {
	t     *testing.T
	store backend.Backend
	runs  map[*node]*running

	mu     sync.Mutex
	owners [partitions]string
	starts int
}

func (s *shards) join(opts ...simba.GroupOption) *node {
	n := newNode(s.t, s.store)
	s.runs[n] = start(s.t, func(ctx context.Context) error {
		return n.Group("billing", partitions, opts...).Run(ctx, func(ctx context.Context, term *simba.Term, partition int) error {
			s.setOwner(partition, n.Snapshot().Session.ID)
			defer s.setOwner(partition, "")
			if term.Name() != fmt.Sprint("billing.", partition) {
				s.t.Errorf("partition %d has the lease %q", partition, term.Name())
			}
			<-ctx.Done()
			if term.Valid() {
				time.Sleep(time.Second)
			}
			return nil
		})
	})
	return n
}

func (s *shards) setOwner(partition int, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if id != "" {
		s.starts++
		if s.owners[partition] != "" {
			s.t.Errorf("partition %d has two works", partition)
		}
	}
	s.owners[partition] = id
}

// settle waits for the owners that a rule gives, and returns them.
func (s *shards) settle(limit time.Duration, rule func(int, []string) []int, nodes ...*node) [partitions]string {
	s.t.Helper()
	var ids []string
	for _, n := range nodes {
		ids = append(ids, n.Snapshot().Session.ID)
	}
	slices.Sort(ids)
	var want [partitions]string
	for partition, owner := range rule(partitions, ids) {
		want[partition] = ids[owner]
	}
	within(s.t, limit, "the partitions settle", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.owners == want
	})
	return want
}

func newShards(t *testing.T, store backend.Backend) *shards {
	return &shards{t: t, store: store, runs: map[*node]*running{}}
}

func TestOnlyPartitionsThatChangeOwnerMove(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		const handover = 2*poll + time.Second
		s := newShards(t, store)
		a, b := s.join(), s.join()
		owners := s.settle(handover, assign.Plain, a, b)
		change := func(limit time.Duration, act func() []*node) {
			t.Helper()
			want := s.starts
			next := s.settle(limit, assign.Plain, act()...)
			for partition := range next {
				if next[partition] != owners[partition] {
					want++
				}
			}
			wantEqual(t, "works started", s.starts, want)
			owners = next
		}
		var c *node
		change(handover, func() []*node { c = s.join(); return []*node{a, b, c} })
		change(handover, func() []*node { s.runs[a].cancel(); return []*node{b, c} })
		wantIs(t, s.runs[a].wait(), nil)
		change(lease+10*time.Millisecond, func() []*node { b.link.Silence(); return []*node{c} })

		group := c.Group("billing", partitions)
		term, ok := group.Term(3)
		holder, owned, err := a.Group("billing", partitions).Owner(t.Context(), 3)
		if !ok || !owned || err != nil || holder.Token != term.Token() {
			t.Fatalf("Term: %v; Owner: %+v, %v, %v", ok, holder, owned, err)
		}
		wantEqual(t, "partitions held", len(c.Snapshot().Groups[0].Held), partitions)
		for _, partition := range []int{-1, partitions} {
			_, ok := group.Term(partition)
			if _, _, err := group.Owner(t.Context(), partition); ok || err == nil {
				t.Fatalf("partition %d exists", partition)
			}
		}
	})
}

// Under the even spread a crash also moves partitions between survivors, so G7
// leaves no time for a whole poll.
func TestNewOwnerLooksSoonForAPartitionBeingDrained(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New(memory.WithoutHints())
		last, terms := mustAcquire(t, newNode(t, store), "billing.0"), &termLog{}
		n := newNode(t, store)
		start(t, func(ctx context.Context) error {
			return n.Group("billing", 1).Run(ctx, func(ctx context.Context, term *simba.Term, _ int) error { return terms.hold(ctx, term) })
		})
		time.Sleep(20 * time.Millisecond)
		wantIs(t, last.Close(), nil)
		within(t, 50*time.Millisecond, "the next owner", func() bool { return len(terms.valid()) == 1 })
	})
}

func TestGroupStepDownLeavesAndReturns(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		s := newShards(t, store)
		a, b := s.join(), s.join()
		s.settle(lease, assign.Plain, a, b)
		a.Group("billing", partitions).StepDown(time.Minute)
		s.settle(renew, assign.Plain, b)
		wantEqual(t, "status", a.Snapshot().Groups[0].Status, simba.StatusCooldown)
		s.settle(time.Minute+renew, assign.Plain, a, b)
	})
}

func TestEvenSpreadAppliesOnlyWhileAllAskForIt(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		s := newShards(t, store)
		even := []*node{s.join(simba.WithEvenSpread()), s.join(simba.WithEvenSpread()), s.join(simba.WithEvenSpread())}
		s.settle(lease, assign.Even, even...)
		plain := s.join()
		s.settle(lease, assign.Plain, append([]*node{plain}, even...)...)
		wantIs(t, s.runs[plain].stop(), nil)
		s.settle(lease, assign.Even, even...)
		wantEqual(t, "mismatches", len(even[0].eventsOf(simba.EventGroupMismatch)), 0)
	})
}

func TestStuckWorkTakesTheNodeOutOfTheGroup(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		s, stuck, unstick := newShards(t, store), newNode(t, store), make(chan struct{})
		start(t, func(ctx context.Context) error {
			return stuck.Group("billing", partitions).Run(ctx, func(ctx context.Context, _ *simba.Term, partition int) error {
				<-ctx.Done()
				if partition == 0 {
					<-unstick
				}
				return nil
			})
		})
		term, _ := stuck.Group("billing", partitions).Term(0)
		breakLease(t, store, term)
		time.Sleep(renew + lease + time.Millisecond)
		wantEqual(t, "members", len(listStore(t, store).Members["billing"]), 0)
		other := s.join()
		s.settle(poll, assign.Plain, other)
		close(unstick)
		wantEqual(t, "members", len(listStore(t, store).Members["billing"]), 2)
	})
}

func TestFailedPartitionIsRestartedInPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, terms := newNode(t, memory.New()), &termLog{}
		start(t, func(ctx context.Context) error {
			return n.Group("billing", 1).Run(ctx, func(_ context.Context, term *simba.Term, _ int) error {
				terms.add(term)
				return errBroken
			})
		})
		time.Sleep(1600 * time.Millisecond) // runs at 0, 0.1, 0.3, 0.7 and 1.5 s
		wantEqual(t, "runs", len(terms.valid()), 5)
		wantEqual(t, "terms", len(slices.Compact(terms.all())), 1)
	})
}
