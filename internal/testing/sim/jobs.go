package sim

import (
	"errors"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/names"
)

const (
	// jobName is the election whose leader follows a calendar, and onceName the lock whose
	// holders each want its latest tick. All other work keeps checkpoints.
	jobName  = "nightly"
	onceName = "backup"
)

// plan makes the leader's ticks come during every recovery, and the others outlast one.
func (w *world) plan(name string) calendar.Plan {
	period := w.timing.Lease / 2
	if name == onceName {
		period = 3 * w.timing.Lease
	}
	return calendar.Plan{Calendar: calendar.Every(period), CatchUp: 2 * w.timing.Lease, Attempts: 2}
}

func (n *node) newJob(name string) *calendar.Job {
	return &calendar.Job{Plan: n.plan(name), Name: name, Host: "host", Started: n.clock(), Lease: n.timing.Lease, Drift: n.timing.Drift}
}

// wallClock sometimes steps.
func (n *node) wallClock() time.Time {
	if n.fault(0.01) {
		n.skew += pick[time.Duration](n.rand, -2, 2) * n.timing.Lease
	}
	return epoch.Add(n.now + n.skew)
}

func (w *work) recovery() *backend.Recovery {
	if w.without == DoubtedTicks {
		return nil
	}
	return w.term.Recovery
}

func (w *work) followCalendar() {
	r := w.role
	if r.lastTerm != nil {
		r.job.TermEnded(r.lastTerm.Token, r.lastTerm.AloneUntil())
	}
	r.lastTerm = w.term
	w.startTurn(r.job.Follow(w.term.Token, w.recovery()))
}

func (w *work) runOnce() {
	tick := calendar.LatestBy(w.plan(onceName).Calendar, w.wallClock())
	w.startTurn(w.role.job.Once(w.term.Token, w.recovery(), tick))
}

// turn is the simulation's counterpart of the client's driver of a calendar.Turn.
type turn struct {
	*work
	machine *calendar.Turn
	// foundRecord says whether the latest read did.
	foundRecord bool
}

func (w *work) startTurn(machine *calendar.Turn) {
	t := &turn{work: w, machine: machine}
	w.hasTurn = true
	w.later(0, func() { t.next(machine.Start) })
}

// next answers the machine, and carries out its action.
func (t *turn) next(answer func(calendar.Now) calendar.Action) {
	if t.returned {
		return
	}
	t.asleep = false
	action := answer(calendar.Now{
		Wall: t.wallClock(), Clock: t.clock(), Valid: t.remaining() > 0, Stopping: t.told || t.finishing, Orders: t.engine.Orders(&t.role.Role),
	})
	if t.trace != nil {
		t.logf("node %d, %s %d: action %d %+v %s %v", t.id, t.term.Name, t.term.Token, action.Kind, action.Reports, action.Write.State.Value, action.Err)
	}
	t.checker.turnActs(t, action)
	for _, report := range action.Reports {
		if report.Kind == calendar.WriteLost {
			t.engine.FoundLoss(report.WrittenAt)
		}
	}
	switch action.Kind {
	case calendar.Read:
		t.read(action.Slot)
	case calendar.Write:
		t.later(action.Delay, func() { t.write(action.Write) })
	case calendar.Run:
		outcome := pick(t.rand, calendar.Completed, calendar.Failed)
		t.await(t.upTo(t.timing.Lease), func(now calendar.Now) calendar.Action {
			if t.told {
				outcome = calendar.Interrupted
			} else if t.finishing {
				t.marks["finished"]++
			}
			return t.machine.Ran(now, outcome, "")
		})
	case calendar.Sleep:
		t.asleep = true
		t.await(t.trueTime(action.Delay), t.machine.Woke)
	case calendar.Admit:
		t.await(t.duringStorm(t.upTo(t.timing.Lease)), t.machine.Admitted)
	case calendar.Return:
		t.finish()
	}
}

// await answers after a delay, or when the work is told to return.
func (t *turn) await(delay time.Duration, answer func(calendar.Now) calendar.Action) {
	answered := false
	t.wake = func() {
		if !answered {
			answered = true
			t.next(answer)
		}
	}
	if t.told {
		delay = 0
	}
	t.later(delay, t.wake)
}

func (t *turn) read(slot string) {
	t.readState(slot, func(res backend.ReadStateResult, err error) {
		if past := t.pastRecords[t.term.Name+" "+slot]; err == nil && len(past) > 1 && t.fault(t.staleRead) {
			res.Found, res.State = true, past[max(0, len(past)-2-t.rand.IntN(4))]
		}
		if slot == names.RunSlot {
			t.foundRecord = res.Found
		}
		t.next(func(now calendar.Now) calendar.Action { return t.machine.Read(now, res, err) })
	})
}

func (t *turn) write(req backend.WriteStateRequest) {
	if t.without == CompareAndSet {
		req.Replaces = nil
	}
	t.writeState(req, func() {
		if t.pastRecords == nil {
			t.pastRecords = map[string][]backend.State{}
		}
		key := req.Name + " " + req.Slot
		if t.pastRecords[key] = append(t.pastRecords[key], req.State); req.Slot == names.RunSlot {
			t.checker.recordStored(req)
		}
	}, func(err error) {
		if conflict, ok := errors.AsType[*backend.StampConflictError](err); ok && req.Replaces != nil {
			if conflict.Stored.Compare(*req.Replaces) > 0 {
				t.marks["stale read refused"]++
			} else {
				t.marks["write restored"]++
			}
		}
		t.next(func(now calendar.Now) calendar.Action { return t.machine.Wrote(now, err) })
	})
}
