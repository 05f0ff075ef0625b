package sim

import (
	"context"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine"
)

// storm lets programs come and go while faults strike.
func (w *world) storm() {
	for w.stormy() {
		for len(w.nodes) < w.size {
			w.addNode().startEverything()
		}
		n := pick(w.rand, w.nodes...)
		n.step(n.act)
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
		name := pick(w.rand, w.leaseNames()...)
		lease := backend.Lease{Name: name, Token: w.holders(name)[name].Token}
		if res, _ := w.store.Break(context.Background(), backend.BreakRequest{Lease: lease}); res.Freed {
			w.logf("%v is freed by force", lease)
			w.checker.forced[lease] = true
		}
	}
}

func (w *world) holders(names ...string) map[string]backend.Holder {
	res, _ := w.store.Holders(context.Background(), backend.HoldersRequest{Names: names})
	return res.Holders
}

func (w *world) partitionNames() (names []string) {
	for partition := range w.partitions {
		names = append(names, engine.PartitionName(groupName, partition))
	}
	return names
}

func (w *world) leaseNames() []string {
	return append(append(w.partitionNames(), electionNames...), "a", "b")
}
