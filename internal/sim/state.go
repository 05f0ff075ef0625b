package sim

import (
	"context"
	"errors"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/calendar"
)

// jobName is the election whose leader follows a calendar. All other work keeps
// checkpoints.
const jobName = "nightly"

const checkpointSlot = "checkpoint"

// read and write carry on as a careless program would: also after the term has
// ended, and until the work returns.
func (w *work) read(slot string, then func(backend.ReadStateResult)) {
	if w.returned {
		return
	}
	store := w.term.Session().(backend.StateStore)
	exchange(w.node, w.timing.Lease, func() backend.ReadStateResult {
		res, _ := store.ReadState(context.Background(), backend.ReadStateRequest{Name: w.term.Name, Slot: slot})
		return res
	}, then, func() { w.read(slot, then) })
}

func (w *work) write(slot string, value []byte, accepted func(backend.Stamp)) {
	if w.returned {
		return
	}
	w.seq++
	store := w.term.Session().(backend.StateStore)
	state := backend.State{Stamp: backend.Stamp{Token: w.term.Token, Seq: w.seq}, Value: value}
	exchange(w.node, w.timing.Lease, func() error {
		return store.WriteState(context.Background(), backend.WriteStateRequest{Name: w.term.Name, Slot: slot, State: state})
	}, func(err error) {
		if errors.Is(err, backend.ErrStaleWrite) {
			w.marks["stale write"]++
			w.checker.refusedWrite(w)
			w.engine.Disown(w.term, false)
			return
		}
		accepted(state.Stamp)
	}, func() { w.write(slot, value, accepted) })
}

func (w *work) resumeFromCheckpoint() {
	acknowledged := w.checker.checkpoints[w.term.Name]
	w.read(checkpointSlot, func(res backend.ReadStateResult) {
		if below(res.State.Stamp, acknowledged) {
			w.failf("checkpoints: %s resumes from %v, after %v was acknowledged", w.term.Name, res.State.Stamp, acknowledged)
		}
		w.keepCheckpoints()
	})
}

func (w *work) keepCheckpoints() {
	w.write(checkpointSlot, nil, func(stamp backend.Stamp) {
		if below(w.checker.checkpoints[w.term.Name], stamp) {
			w.checker.checkpoints[w.term.Name] = stamp
		}
		if w.stormy() {
			w.later(w.timing.Lease/4+w.upTo(w.timing.Lease), w.keepCheckpoints)
		}
	})
}

func below(a, b backend.Stamp) bool { return a.Token < b.Token || a.Token == b.Token && a.Seq < b.Seq }

// wallClock sometimes steps.
func (n *node) wallClock() time.Time {
	if n.fault(0.02) {
		n.skew += pick[time.Duration](n.rand, -2, 2) * n.timing.Lease
	}
	return epoch.Add(n.now + n.skew)
}

func (w *work) followCalendar(since time.Time) {
	plan := calendar.Plan{Calendar: calendar.Every(w.timing.Lease / 2), CatchUp: w.timing.Lease, Attempts: 2}
	again := func(backend.Stamp) { w.followCalendar(since) }
	save := func(record calendar.Record, then func(backend.Stamp)) {
		value, _ := record.Encode()
		w.write(calendar.Slot, value, then)
	}
	w.read(calendar.Slot, func(res backend.ReadStateResult) {
		var record calendar.Record
		if res.Found {
			var err error
			if record, err = calendar.Decode(res.State.Value); err != nil {
				w.failf("calendar: %v", err)
			}
		}
		now := w.wallClock()
		switch step := plan.Decide(record, since, now, "host"); {
		case step.Run:
			save(step.Record, func(backend.Stamp) {
				if w.told || w.remaining() == 0 {
					return
				}
				w.checker.tickStarts(w, step.Record)
				took := w.upTo(w.timing.Lease)
				w.later(took, func() {
					ended := plan.End(step.Record, pick(w.rand, calendar.Completed, calendar.Failed), w.wallClock(), took)
					ended, _ = plan.SkipOverrun(ended, now, took)
					save(ended, again)
				})
			})
		case step.Changed:
			save(step.Record, again)
		default:
			w.later(step.Wake.Sub(now), func() { w.followCalendar(since) })
		}
	})
}
