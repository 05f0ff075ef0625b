package sim

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/records/control"
)

const hosts = 3

// spreadNames are scheduled elections of one set, which only hold their terms.
var spreadNames = []string{"t1", "t2", "t3", "t4"}

// operator is the world's state about controls. It reaches the store at once, and never fails.
type operator struct {
	controls backend.ControlStore
	// pauses has the jobs that are paused.
	pauses      map[string]*pause
	everPaused  bool
	triggerRuns map[int64]int
	// drainedAtGrant has the grants that the store made to a node on a drained host.
	drainedAtGrant map[backend.Lease]bool
}

// pause is in force once the terms that it found have acknowledged it or ended, which is when Job.Pause returns.
type pause struct {
	found   backend.Holder
	inForce bool
	losses  int
}

func (w *world) openOperator() {
	opened, _ := w.store.OpenSession(context.Background(), backend.OpenRequest{LeaseDuration: 1, Scratch: true})
	_ = opened.Session.Close(context.Background())
	w.operator = operator{controls: opened.Abilities.ControlStore, pauses: map[string]*pause{}, triggerRuns: map[int64]int{}, drainedAtGrant: map[backend.Lease]bool{}}
}

func hostName(number int) string { return "h" + strconv.Itoa(number%hosts) }

func (w *world) controlOf(subject control.Subject) control.Control {
	res, _ := w.controls.ReadControls(context.Background(), backend.ReadControlsRequest{Key: subject.Key()})
	return control.Decode(res.Controls[subject.Key()])
}

func (w *world) change(subject control.Subject, edit func(c *control.Control, now time.Time)) {
	c, now := w.controlOf(subject), epoch.Add(w.now)
	edit(&c, now)
	req, _ := c.Write(subject, now, control.NewVersion(w.rand.Uint64()))
	w.logf("the operator writes %s", req.Control.Value)
	if err := w.controls.WriteControl(context.Background(), req); err != nil {
		w.failf("the operator's write fails: %v", err)
	}
}

// operate is one thing that an operator might do.
func (w *world) operate() {
	job := pick(w.rand, jobName, jobName, onceName)
	switch roll := w.rand.IntN(100); {
	case roll < 20:
		w.pauseJob(job)
	case roll < 40:
		w.resumeJob(job)
	case roll < 60:
		w.trigger()
	case roll < 80:
		w.handOver(pick(w.rand, electionNames...), pick(w.rand, w.nodes...))
	default:
		w.setDrained(hostName(w.rand.IntN(hosts)), roll < 90)
	}
}

func (w *world) pauseJob(name string) {
	w.change(control.Subject{Name: name}, func(c *control.Control, now time.Time) {
		c.Pause = &control.Pause{ID: w.rand.Int64(), Since: now}
	})
	p := &pause{found: w.holders(name)[name], losses: w.losses}
	w.pauses[name], w.everPaused = p, true
	var look func()
	look = func() {
		heard := w.controlOf(control.Subject{Name: name}).Pause
		switch holder := w.holders(name)[name]; {
		case w.pauses[name] != p || heard == nil:
		case holder.Token == p.found.Token && holder.Token != 0 && !heard.WasHeardBy(holder.Session):
			w.after(w.timing.Lease/20, look)
		case holder.Token == p.found.Token && holder.Token != 0:
			w.marks["pause acknowledged"]++
			p.inForce = true
		default:
			p.inForce = true
		}
	}
	look()
}

func (w *world) resumeJob(name string) {
	delete(w.pauses, name)
	w.change(control.Subject{Name: name}, func(c *control.Control, now time.Time) {
		if c.Pause.Holds(now) {
			c.Pause = &control.Pause{Since: c.Pause.Since, Until: now, Resumed: true}
			w.checker.accountUntil(now)
		}
	})
}

func (w *world) trigger() (id int64) {
	w.change(control.Subject{Name: jobName}, func(c *control.Control, now time.Time) {
		c.Triggers = control.WithTrigger(c.Triggers[max(len(c.Triggers)-3, 0):], 0, control.Trigger{}, now)
		id = c.Triggers[len(c.Triggers)-1].ID
	})
	return id
}

func (w *world) handOver(name string, to *node) {
	if holder, held := w.holders(name)[name]; held && holder.Session != to.engine.Session().ID {
		w.change(control.Subject{Name: name}, func(c *control.Control, now time.Time) {
			c.Handover = &control.Handover{Token: holder.Token, To: to.engine.Session().ID, Until: now.Add(time.Hour)}
		})
	}
}

func (w *world) setDrained(host string, drained bool) {
	w.change(control.Subject{Host: host}, func(c *control.Control, now time.Time) {
		if c.DrainedAt = (time.Time{}); drained {
			c.DrainedAt = now
		}
	})
}

// withdrawAll ends what the operator has asked for.
func (w *world) withdrawAll() {
	for _, name := range []string{jobName, onceName} {
		w.resumeJob(name)
	}
	for _, name := range electionNames {
		w.change(control.Subject{Name: name}, func(c *control.Control, _ time.Time) { c.Handover = nil })
	}
	for host := range hosts {
		w.setDrained(hostName(host), false)
	}
	if w.everPaused && w.losses > 0 {
		w.checker.accountUntil(epoch.Add(w.now)) // A loss may have undone a pause, or its end.
	}
}

// obeys is false for a term of which controls promise nothing.
func (c *checker) obeys(w *work) bool {
	return !w.isOlder && !c.forced[leaseOf(w.term)] && !c.reserved[leaseOf(w.term)] && !c.endedEarly[w.term.SessionID()]
}

func (c *checker) runStarts(t *turn, run calendar.Action) {
	if p := c.pauses[t.term.Name]; p != nil && p.inForce && p.losses == c.losses && c.obeys(t.work) && !c.mayBeForgotten(t.term) {
		c.failf("G10: a run of %s starts during a pause", t.term.Name)
	}
	if run.Trigger == 0 {
		c.tickStarts(t, run)
		return
	}
	if c.triggerRuns[run.Trigger]++; c.triggerRuns[run.Trigger] > 1 {
		c.failf("G10: trigger %d starts twice", run.Trigger)
	}
	c.marks["triggered"]++
}

// checkPlacement judges a new term of an election or a partition.
func (c *checker) checkPlacement(r *role, t *engine.Term) {
	if r.Kind == engine.Election && c.drainedAtGrant[leaseOf(t)] {
		c.failf("G11: %s is elected on a drained host", t.Name)
	}
	if r.Kind != engine.Group {
		return
	}
	if c.lastCount != 0 && c.lastCount != r.Partitions {
		c.marks["resized"]++
	}
	c.lastCount = r.Partitions
	for _, n := range c.nodes {
		for _, other := range n.works {
			if other.role.Kind == engine.Group && other.role.Partitions != r.Partitions && !c.forced[leaseOf(other.term)] && other.remaining() > 0 {
				c.failf("G11: %s of %d partitions begins beside %s of %d", t.Name, r.Partitions, other.term.Name, other.role.Partitions)
			}
		}
	}
}

// demandObedience has a healthy fleet carry out a trigger, a handover and a drain.
func (w *world) demandObedience() {
	if w.older > 0 || w.without == Controls {
		return
	}
	hearing := w.withDrift(w.timing.Lease + w.finishTimeout)
	if leader := w.leaderOf(jobName); leader != nil && leader.hasTurn {
		id := w.trigger()
		if w.runFor(4 * hearing); w.triggerRuns[id] != 1 {
			w.failf("G7: a trigger has not run")
		}
	}
	const name = "relay"
	target := pick(w.rand, w.nodes...)
	w.handOver(name, target)
	if w.runFor(hearing); w.leaderOf(name) == nil || w.leaderOf(name).node != target {
		w.failf("G7: %s was not handed over to node %d", name, target.id)
	}
	w.marks["handed over"]++
	if !slices.ContainsFunc(w.nodes, func(n *node) bool { return n.host != target.host }) {
		return
	}
	w.setDrained(target.host, true)
	w.runFor(3 * hearing)
	for _, lease := range append(w.partitionNames(), electionNames...) {
		if leader := w.leaderOf(lease); leader == nil || leader.host == target.host {
			w.failf("G7: %s has not moved off the drained host", lease)
		}
	}
	w.marks["drained"]++
	w.setDrained(target.host, false)
	w.runFor(2 * hearing)
}

// demandBalance follows a change of the set's members.
func (w *world) demandBalance() {
	if !w.spreads {
		return
	}
	w.addNode().startEverything()
	w.runFor(4 * w.timing.Lease)
	led := map[*node]int{}
	for _, name := range spreadNames {
		leader := w.leaderOf(name)
		if leader == nil {
			w.failf("G7: %s has no leader", name)
		}
		if led[leader.node]++; led[leader.node] > (len(spreadNames)+len(w.nodes)-1)/len(w.nodes) {
			w.failf("G7: node %d leads %d of the set's jobs, among %d nodes", leader.id, led[leader.node], len(w.nodes))
		}
	}
	w.marks["balanced"]++
}

func (w *world) allPartitionNames() (leases []string) {
	for partition := range max(w.partitions, w.otherCount) {
		leases = append(leases, names.Partition(groupName, partition))
	}
	return leases
}
