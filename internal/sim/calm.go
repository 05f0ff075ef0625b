package sim

import (
	"context"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/assign"
	"github.com/simba-go/simba/internal/engine"
)

// calm demands progress, now that the faults have stopped.
func (w *world) calm() {
	w.logf("the storm is over")
	lease := w.timing.Lease
	// A call that hangs has up to a lease to time out; then G6 allows one more.
	w.runFor(lease + 10*calmLatency)
	for len(w.nodes) < 2 {
		w.addNode()
	}
	for _, n := range w.nodes {
		n.startEverything()
	}
	w.runFor(w.withDrift(lease + time.Second))
	w.demandNoOrphans()
	w.demandLeaders("after the storm", w.contested(nil))
	w.demandAssignment()
	w.demandLocks()

	w.runFor(w.upTo(lease))
	victim := pick(w.rand, w.nodes...)
	contested := w.contested(victim)
	victim.crashNow()
	w.runFor(lease + time.Second)
	w.demandLeaders("a lease and a second after a crash", contested)

	w.demandCleanShutdown()
}

func (w *world) withDrift(d time.Duration) time.Duration {
	return time.Duration(float64(d) / (1 - w.timing.Drift))
}

// contested lists the names for which some node, but for one, stands.
func (w *world) contested(except *node) (names []string) {
	for _, n := range w.nodes {
		for _, view := range n.engine.Roles() {
			switch {
			case n == except || view.Status == engine.Cooldown:
			case view.Role.Kind == engine.Group:
				names = append(names, w.partitionNames()...)
			default:
				names = append(names, view.Role.Name)
			}
		}
	}
	return names
}

func (w *world) leaderOf(name string) *work {
	for _, n := range w.nodes {
		for _, each := range n.works {
			if each.term.Name == name && each.remaining() > 0 {
				return each
			}
		}
	}
	return nil
}

func (w *world) demandLeaders(when string, names []string) {
	holders := w.holders(names...)
	for _, name := range names {
		if leader := w.leaderOf(name); leader == nil || leader.term.Token != holders[name].Token {
			w.failf("G7: %s has no leader %s", name, when)
		}
	}
}

func (w *world) demandNoOrphans() {
	names := w.leaseNames()
	holders := w.holders(names...)
	for _, name := range names {
		if holder, held := holders[name]; held {
			if leader := w.leaderOf(name); leader == nil || leader.term.Token != holder.Token {
				w.failf("G6: %s is held with token %d, and nobody has that term", name, holder.Token)
			}
		}
	}
}

func (w *world) demandAssignment() {
	var members []string
	even := true
	for _, n := range w.nodes {
		members = append(members, n.engine.Session().ID)
		even = even && n.engine.Running(engine.Group, groupName).Even
	}
	slices.Sort(members)
	spread := assign.Plain
	if even {
		spread = assign.Even
	}
	for partition, owner := range spread(w.partitions, members) {
		name := engine.PartitionName(groupName, partition)
		if got := w.leaderOf(name).term.SessionID(); got != members[owner] {
			w.failf("G7: %s is with %s, not with %s", name, got, members[owner])
		}
	}
}

// demandLocks has every node wait for one lock, with no limit.
func (w *world) demandLocks() {
	var waiting []*role
	for _, n := range w.nodes {
		n.step(func() { waiting = append(waiting, n.startLock("a"), n.startLock("a")) })
	}
	w.runFor(w.timing.Lease)
	for _, r := range waiting {
		if !r.finished {
			w.failf("G7: node %d still waits for a lock", r.node.id)
		}
	}
}

func (w *world) demandCleanShutdown() {
	nodes := w.nodes
	for _, n := range nodes {
		n.shutDown()
	}
	w.runFor(20 * calmLatency)
	for _, n := range nodes {
		if _, timer := n.engine.NextTimer(); timer || n.engine.Tracked() > 0 || len(n.roles) > 0 {
			w.failf("node %d keeps %d records after its shutdown; a timer: %v", n.id, n.engine.Tracked(), timer)
		}
	}
	if left, _ := w.store.List(context.Background(), backend.ListRequest{}); len(left.Holders)+len(left.Members)+len(left.Sessions) > 0 {
		w.failf("G6: the store still has %+v", left)
	}
}
