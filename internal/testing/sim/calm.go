package sim

import (
	"context"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine"
	"github.com/simba-go/simba/internal/engine/assign"
	"github.com/simba-go/simba/internal/names"
)

// calm demands progress, now that the faults have stopped.
func (w *world) calm() {
	w.logf("the storm is over")
	lease := w.timing.Lease
	w.withdrawAll()
	for _, n := range w.nodes {
		n.step(func() {
			if r := n.engine.Running(engine.Group, groupName); r != nil && r.Partitions != w.partitions {
				r.Runner.(*role).stop()
			}
		})
	}
	// A call that hangs has up to a lease to time out; then G6 allows one more.
	losses := w.losses
	if w.runFor(lease + 10*calmLatency); w.losses != losses {
		w.withdrawAll() // The failover in isKeptOut may have brought a pause or a drain back.
	}
	if w.losses > 0 || len(w.checker.endedEarly) > 0 {
		w.runFor(w.withDrift(lease)) // by now every loss is known, and this is its wait
	}
	for len(w.nodes) < 2 {
		w.addNode()
	}
	for _, n := range w.nodes {
		n.startEverything()
	}
	w.runFor(w.withDrift(lease + time.Second))
	if w.operating > 0 || w.otherCount > 0 {
		w.runFor(w.withDrift(2 * lease)) // for those who have stepped aside, and for a count to change
	}
	w.demandNoOrphans()
	w.demandLeaders("after the storm", w.contested(nil))
	w.demandAssignment()
	w.demandLocks()
	w.demandOrder()
	if w.operating > 0 && w.chance(0.3) {
		w.demandObedience()
	}
	w.demandBalance()

	w.runFor(w.upTo(lease))
	victim := pick(w.rand, w.nodes...)
	contested := w.contested(victim)
	victim.crashNow()
	w.runFor(lease + time.Second)
	w.demandLeaders("a lease and a second after a crash", contested)

	w.demandCleanShutdown()
	w.checker.demandEveryTick()
}

func (w *world) withDrift(d time.Duration) time.Duration {
	return time.Duration(float64(d) / (1 - w.timing.Drift))
}

// contested lists the names for which some node, but for one, stands.
func (w *world) contested(except *node) (leases []string) {
	for _, n := range w.nodes {
		for _, view := range n.engine.Roles() {
			switch {
			case n == except || view.Status == engine.Cooldown || view.Role.Duty.Set != "":
			case view.Role.Kind == engine.Group:
				leases = append(leases, w.partitionNames()...)
			default:
				leases = append(leases, view.Role.Name)
			}
		}
	}
	return leases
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

func (w *world) demandLeaders(when string, leases []string) {
	holders := w.holders(leases...)
	for _, name := range leases {
		if leader := w.leaderOf(name); leader == nil || leader.term.Token != holders[name].Token {
			w.failf("G7: %s has no leader %s", name, when)
		}
	}
}

func (w *world) demandNoOrphans() {
	leases := w.leaseNames()
	for _, name := range leases {
		for _, entry := range w.queue(name) {
			if !slices.ContainsFunc(w.nodes, func(n *node) bool { return n.engine.Session().ID == entry.Session && n.locks(name) }) {
				w.failf("G6: %s has the ticket %+v, and nobody waits with it", name, entry)
			}
		}
	}
	unknown := w.grantsWithoutTerm(leases)
	if len(unknown) == 0 {
		return
	}
	// A set that is being balanced may just have moved a job, and the reply is on its way.
	w.runFor(2 * calmLatency)
	for _, grant := range w.grantsWithoutTerm(leases) {
		if slices.Contains(unknown, grant) {
			w.failf("G6: %s is held with token %d, and nobody has that term", grant.Name, grant.Token)
		}
	}
}

func (w *world) grantsWithoutTerm(leases []string) (grants []backend.Lease) {
	holders := w.holders(leases...)
	for _, name := range leases {
		if holder, held := holders[name]; held && !holder.Shared {
			if leader := w.leaderOf(name); leader == nil || leader.term.Token != holder.Token {
				grants = append(grants, backend.Lease{Name: name, Token: holder.Token})
			}
		}
	}
	return grants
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
		name := names.Partition(groupName, partition)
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

func (n *node) locks(name string) bool {
	return slices.ContainsFunc(n.roles, func(r *role) bool { return r.Kind == engine.Lock && r.Name == name })
}

// demandOrder has readers and writers arrive one by one while the name is held.
func (w *world) demandOrder() {
	const name, waiters, apart = "b", 6, 8 * calmLatency
	nodes := slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return n.isOlder })
	if len(nodes) == 0 {
		return
	}
	var line []*role
	for i := range waiters + 1 {
		n := pick(w.rand, nodes...)
		n.step(func() {
			r := n.start(engine.Role{Kind: engine.Lock, Name: name, Shared: w.chance(0.4)})
			if r.holdFor, line = calmLatency+w.upTo(apart), append(line, r); i == 0 {
				r.holdFor = waiters * apart
			}
		})
		w.runFor(apart)
	}
	w.runFor(w.timing.Lease)
	for i, r := range line {
		if !r.finished {
			w.failf("G7: waiter %d, on node %d, is not served", i, r.node.id)
		}
		for _, earlier := range line[:i] {
			if r.electedAt < earlier.electedAt && (!r.Shared || !earlier.Shared) {
				w.failf("G9: waiter %d, on node %d, overtakes one on node %d", i, r.node.id, earlier.node.id)
			}
		}
	}
	w.marks["served in order"]++
}

func (w *world) demandCleanShutdown() {
	nodes := w.nodes
	for _, n := range nodes {
		n.shutDown()
		n.step(n.engine.HurryAll)
	}
	w.runFor(20 * calmLatency)
	for _, n := range nodes {
		if _, timer := n.engine.NextTimer(); timer || n.engine.Tracked() > 0 || len(n.roles) > 0 {
			w.failf("node %d keeps %d records after its shutdown; a timer: %v", n.id, n.engine.Tracked(), timer)
		}
	}
	if left, _ := w.store.List(context.Background(), backend.ListRequest{}); len(left.Holders)+len(left.Queues)+len(left.Members)+len(left.Sessions) > 0 {
		w.failf("G6: the store still has %+v", left)
	}
}
