package sim

import (
	"context"
	"errors"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
)

// readState tries once.
func (w *work) readState(slot string, then func(backend.ReadStateResult, error)) {
	store := w.term.StateStore()
	exchange(w.node, w.timing.Lease, func() backend.ReadStateResult {
		res, _ := store.ReadState(context.Background(), backend.ReadStateRequest{Name: w.term.Name, Slot: slot})
		return res
	}, func(res backend.ReadStateResult) { then(res, nil) }, func() { then(backend.ReadStateResult{}, errNetwork) })
}

// writeState tries once, and like the client ends a term that the store calls over.
func (w *work) writeState(req backend.WriteStateRequest, landed func(), then func(error)) {
	store := w.term.StateStore()
	exchange(w.node, w.timing.Lease, func() error {
		err := store.WriteState(context.Background(), req)
		if err == nil {
			landed()
		}
		return err
	}, func(err error) {
		if errors.Is(err, backend.ErrStaleWrite) && !errors.As(err, new(*backend.StampConflictError)) {
			w.marks["stale write"]++
			w.checker.refusedWrite(w)
			w.engine.Disown(w.term, false)
		}
		then(err)
	}, func() { then(errNetwork) })
}

// resumeFromCheckpoint and keepCheckpoints carry on as a careless program would: also
// after the term has ended, and until the work returns.
func (w *work) resumeFromCheckpoint() {
	if w.returned {
		return
	}
	acknowledged, losses := w.checker.checkpoints[w.term.Name], w.losses
	w.readState(names.CheckpointSlot, func(res backend.ReadStateResult, err error) {
		if err != nil {
			w.resumeFromCheckpoint()
			return
		}
		if res.State.Stamp.Compare(acknowledged) < 0 && losses == w.losses {
			w.failf("checkpoints: %s resumes from %v, after %v was acknowledged", w.term.Name, res.State.Stamp, acknowledged)
		}
		w.keepCheckpoints()
	})
}

func (w *work) keepCheckpoints() {
	if w.returned {
		return
	}
	w.seq++
	stamp, losses := backend.Stamp{Token: w.term.Token, Seq: w.seq}, w.losses
	w.writeState(backend.WriteStateRequest{Name: w.term.Name, Slot: names.CheckpointSlot, State: backend.State{Stamp: stamp}}, func() {}, func(err error) {
		if errors.Is(err, errNetwork) {
			w.keepCheckpoints()
		}
		if err != nil {
			return
		}
		if w.checker.checkpoints[w.term.Name].Compare(stamp) < 0 && losses == w.losses {
			w.checker.checkpoints[w.term.Name] = stamp
		}
		if w.stormy() {
			w.later(w.timing.Lease/4+w.upTo(w.timing.Lease), w.keepCheckpoints)
		}
	})
}
