package sim

import (
	"slices"
	"time"

	"github.com/simba-go/simba/internal/engine"
	"github.com/simba-go/simba/internal/engine/calendar"
)

const groupName = "shards"

var (
	electionNames = []string{"relay", jobName}
	// Some locks share their names with an election and a partition.
	lockNames = []string{"a", "a", "b", onceName, "relay", groupName + ".0"}
)

// role plays a program that runs an election, a lock or a group.
type role struct {
	engine.Role
	node                       *node
	stopped, drained, finished bool
	holdFor                    time.Duration // if set, for how long a lock is held
	electedAt                  time.Duration
	job                        *calendar.Job
	lastTerm                   *engine.Term // of the job
}

// work is what the program does under one term.
type work struct {
	*node
	role *role
	term *engine.Term

	returned, revoked  bool
	told               bool // to return
	toldAt             engine.Time
	finishing, hasTurn bool
	seenInvalid        bool
	seq                int64
	// letGo says that the program has told the engine that it is done.
	letGo bool
	// wake, if set, cuts short what the work is waiting for.
	wake func()
	// asleep says that this is no run, but a pause between two.
	asleep bool
}

func (n *node) start(spec engine.Role) *role {
	r := &role{Role: spec, node: n}
	r.Runner, r.DrainTimeout = r, n.drainTimeout
	if r.Name == jobName || r.Name == onceName {
		r.job, r.Duty = n.newJob(r.Name), &engine.Duty{Scheduled: true}
		if r.Kind == engine.Election {
			r.Duty.FinishTimeout, r.job.Limited = n.finishTimeout, n.limited
		}
	}
	if n.engine.Start(&r.Role) != nil {
		return nil
	}
	n.logf("node %d starts %s, kind %d, style %d", n.id, r.Name, r.Kind, r.Style)
	n.roles = append(n.roles, r)
	return r
}

func (n *node) startElection(name string) {
	n.start(engine.Role{Kind: engine.Election, Name: name, Style: pick(n.rand, engine.Work, engine.Work, engine.Callbacks)})
}

func (n *node) startGroup() {
	count := n.partitions
	if n.otherCount > 0 && n.fault(0.5) {
		count = n.otherCount
	}
	n.start(engine.Role{Kind: engine.Group, Name: groupName, Partitions: count, Even: n.chance(n.even)})
}

func (n *node) startLock(name string) *role {
	spec := engine.Role{Kind: engine.Lock, Name: name, Style: pick(n.rand, engine.Work, engine.Handle), Try: n.fault(0.3)}
	if spec.Shared = name != onceName && n.fault(0.45); spec.Shared {
		// Most callers agree on the limit.
		if spec.Limit = map[string]int{"a": 2}[name]; n.chance(0.05) {
			spec.Limit = 1
		}
	}
	if n.fault(0.3) {
		spec.WaitEnds = n.clock() + n.upTo(n.timing.Lease)
	}
	return n.start(spec)
}

func (r *role) stop() {
	r.node.logf("node %d stops %s", r.node.id, r.Name)
	r.stopped = true
	r.node.engine.Stop(&r.Role)
}

// Notify implements engine.Runner.
func (r *role) Notify(notice engine.Notice) {
	n := r.node
	var w *work
	if i := slices.IndexFunc(n.works, func(w *work) bool { return w.term == notice.Term }); i >= 0 {
		w = n.works[i]
	}
	n.checker.hearing(r, notice, w)
	switch notice.Kind {
	case engine.Elected:
		w, r.electedAt = &work{node: n, role: r, term: notice.Term}, n.now
		n.works = append(n.works, w)
		w.begin()
	case engine.OrdersChanged:
		for _, each := range n.works {
			if each.role == r {
				each.wakeIfAsleep()
			}
		}
	case engine.Finishing:
		if w.finishing = true; !w.hasTurn {
			w.later(0, w.finish)
		}
		w.wakeIfAsleep()
	case engine.Draining:
		w.tellToReturn()
	case engine.Revoked:
		w.revoked = true
		w.returned = w.returned || r.Style == engine.Handle
		w.tellToReturn()
		w.forgetIfOver()
	case engine.Refused:
		if n.marks["refused"]++; notice.WaitCause.Mismatch {
			n.marks["limits disagree"]++
		}
	case engine.Drained:
		r.stopped, r.drained = true, true
	case engine.Finished:
		r.finished = true
		n.roles = slices.DeleteFunc(slices.Clone(n.roles), func(each *role) bool { return each == r })
	}
}

func (w *work) begin() {
	switch {
	case w.term.Name == onceName && w.role.Style == engine.Work:
		w.runOnce()
	case w.role.holdFor > 0:
		w.later(w.role.holdFor, w.finish)
	case w.role.Kind == engine.Lock:
		w.later(w.duringStorm(w.upTo(w.timing.Lease)), w.finish)
	case w.role.Style == engine.Callbacks, w.role.Duty.Set != "":
	case w.role.Kind == engine.Election && w.fault(w.failing):
		w.later(w.duringStorm(w.upTo(w.timing.Lease)), func() {
			w.engine.WorkFailed(w.term)
			w.finish()
		})
	case w.chance(0.1):
		w.later(w.upTo(w.timing.Lease), w.finish) // returns early, and keeps the term
	case w.term.Name == jobName:
		w.followCalendar()
	default:
		w.resumeFromCheckpoint()
	}
}

func (w *work) tellToReturn() {
	if w.told {
		return
	}
	w.told, w.toldAt = true, w.clock()
	delay := w.upTo(w.timing.Lease / 5)
	if w.fault(w.stuck) {
		delay = w.upTo(4 * w.timing.Lease)
	}
	w.later(w.duringStorm(delay), w.finish)
	if w.wake != nil {
		w.later(0, w.wake)
	}
}

func (w *work) wakeIfAsleep() {
	if w.asleep {
		w.later(0, w.wake)
	}
}

func (w *work) finish() {
	if !w.returned {
		w.logf("node %d: the work of %s %d returns", w.id, w.term.Name, w.term.Token)
		w.returned = true
		w.forgetIfOver()
	}
	w.letGo = true
	w.engine.WorkDone(w.term)
}

func (w *work) forgetIfOver() {
	if w.returned && w.revoked {
		w.works = slices.DeleteFunc(slices.Clone(w.works), func(each *work) bool { return each == w })
	}
}

// remaining is what Valid would see at this instant, also during a pause.
func (w *work) remaining() time.Duration {
	left := w.term.Remaining(w.clock())
	if left > 0 && w.seenInvalid {
		w.failf("G3: term %d of %s is valid again", w.term.Token, w.term.Name)
	}
	w.seenInvalid = left == 0
	return left
}
