package sim

import (
	"context"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine"
	"github.com/simba-go/simba/internal/names"
)

// storm lets programs come and go while faults strike.
func (w *world) storm() {
	for w.stormy() {
		for len(w.nodes) < w.size {
			w.addNode().startEverything()
		}
		n := pick(w.rand, w.nodes...)
		n.step(n.act)
		if w.chance(w.operating) {
			w.operate()
		}
		w.strike(pick(w.rand, w.nodes...))
		w.runFor(min(w.upTo(3*w.actionEvery)+1, w.stormLength-w.now))
	}
}

func (n *node) startEverything() {
	n.step(func() {
		for _, name := range electionNames {
			n.startElection(name)
		}
		n.startGroup()
		for _, name := range spreadNames {
			if n.spreads {
				n.start(engine.Role{Kind: engine.Election, Name: name, Duty: &engine.Duty{Scheduled: true, Set: "set"}})
			}
		}
	})
}

// act is one thing that a program might do.
func (n *node) act() {
	switch roll := n.rand.IntN(100); {
	case roll < 55:
		if r := n.startLock(pick(n.rand, lockNames...)); r != nil {
			n.later(n.duringStorm(n.upTo(n.timing.Lease)), func() { n.engine.GiveUp(&r.Role) })
		}
	case roll < 70:
		n.startElection(pick(n.rand, electionNames...))
	case roll < 78:
		n.startGroup()
	case roll < 80 && len(n.nodes) > 1:
		n.after(0, n.shutDown)
	case len(n.roles) == 0:
	case roll < 88:
		pick(n.rand, n.roles...).stop()
	default:
		if r := pick(n.rand, n.roles...); r.Kind != engine.Lock {
			n.logf("node %d steps down from %s", n.id, r.Name)
			n.engine.StepDown(&r.Role, pick(n.rand, 0, n.upTo(n.timing.Lease)))
		}
	}
}

func (w *world) strike(n *node) {
	until := w.now + w.duringStorm(w.upTo(3*w.timing.Lease))
	switch {
	case w.chance(w.pause):
		w.logf("node %d is paused until %v", n.id, until)
		n.pausedUntil = max(n.pausedUntil, until)
	case w.chance(w.cut):
		w.logf("node %d is cut off until %v", n.id, until)
		n.cutUntil = until
	case w.chance(w.outage):
		w.logf("the store is down until %v", until)
		w.outageUntil = until
	case w.chance(w.crash):
		n.crashNow()
	case w.chance(w.force):
		w.breakLease(false)
	case w.chance(w.reserve):
		w.breakLease(true)
	case w.chance(w.endSession):
		w.endSessionEarly(n)
	case w.chance(w.replaceServer):
		w.failOver()
	case w.chance(w.wipe):
		w.deleteByHand()
	}
	w.replicate()
}

func (w *world) breakLease(reserve bool) {
	name := pick(w.rand, w.leaseNames()...)
	lease := backend.Lease{Name: name, Token: w.holders(name)[name].Token}
	if queue := w.queue(name); len(queue) > 0 && w.holders(name)[name].Shared {
		lease.Token = pick(w.rand, queue...).Token
	}
	res, _ := w.store.Break(context.Background(), backend.BreakRequest{Lease: lease, Reserve: reserve && w.without != Reservations})
	if !res.Freed {
		return
	}
	w.logf("%v is broken; reserved: %v", lease, reserve)
	if reserve {
		w.checker.reserving(lease)
	} else {
		w.checker.forced[lease] = true
	}
}

func (w *world) holders(leases ...string) map[string]backend.Holder {
	res, _ := w.store.Holders(context.Background(), backend.HoldersRequest{Names: leases})
	return res.Holders
}

func (w *world) queue(name string) []backend.Entry {
	res, _ := w.store.Holders(context.Background(), backend.HoldersRequest{Names: []string{name}, Queues: true})
	return res.Queues[name]
}

func (w *world) partitionNames() (leases []string) {
	for partition := range w.partitions {
		leases = append(leases, names.Partition(groupName, partition))
	}
	return leases
}

func (w *world) leaseNames() []string {
	leases := append(append(w.allPartitionNames(), electionNames...), "a", "b", onceName)
	if w.spreads {
		leases = append(leases, spreadNames...)
	}
	return leases
}
