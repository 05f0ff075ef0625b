package memstore

import (
	"bytes"
	"context"
	"maps"
	"strconv"

	"github.com/simba-go/simba/backend"
)

type controls struct {
	byKey map[string]backend.Control
	// latest numbers the latest write, and serves as the revision.
	latest int64
}

func (c controls) clone() controls {
	copied := controls{byKey: make(map[string]backend.Control, len(c.byKey)), latest: c.latest}
	for key, control := range c.byKey {
		copied.byKey[key] = cloneControl(control)
	}
	return copied
}

func cloneControl(control backend.Control) backend.Control {
	control.Value = bytes.Clone(control.Value)
	return control
}

func (s *session) ReadControls(ctx context.Context, req backend.ReadControlsRequest) (res backend.ReadControlsResult, err error) {
	err = s.store.atomically(ctx, func() error {
		all := s.store.controls
		res = backend.ReadControlsResult{Revision: strconv.FormatInt(all.latest, 10), StoreTime: s.store.now}
		if control, found := all.byKey[req.Key]; found {
			res.Controls = map[string]backend.Control{req.Key: cloneControl(control)}
		} else if req.Key == "" && req.Unless != res.Revision {
			res.Controls = all.clone().byKey
		}
		return nil
	})
	return res, err
}

func (s *session) WriteControl(ctx context.Context, req backend.WriteControlRequest) error {
	return s.store.atomically(ctx, func() error {
		all := &s.store.controls
		stored, removes := all.byKey[req.Key].Version, len(req.Control.Value) == 0
		switch {
		case !req.Follows(stored):
			return backend.ErrStaleWrite
		case req.IsDone(stored):
			return nil
		case removes:
			delete(all.byKey, req.Key)
		default:
			all.byKey[req.Key] = cloneControl(req.Control)
		}
		s.store.controlWrites++
		all.latest = s.store.controlWrites
		s.store.broadcast(backend.Hint{Kind: backend.HintControls}, s)
		return nil
	})
}

func (s *session) DeleteState(ctx context.Context, req backend.DeleteStateRequest) error {
	return s.store.atomically(ctx, func() (err error) {
		held := map[string]bool{}
		for _, given := range req.Leases {
			if l := s.owned(given.Name); s.live() && l != nil && l.token == given.Token {
				held[given.Name] = true
			} else {
				err = backend.ErrStaleWrite
			}
		}
		maps.DeleteFunc(s.store.states, func(key slotKey, _ backend.State) bool { return held[key.name] })
		return err
	})
}
