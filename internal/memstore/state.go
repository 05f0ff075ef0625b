package memstore

import (
	"bytes"
	"cmp"
	"context"

	"github.com/simba-go/simba/backend"
)

type slotKey struct{ name, slot string }

func cloneState(state backend.State) backend.State {
	state.Value = bytes.Clone(state.Value)
	return state
}

func (s *session) ReadState(ctx context.Context, req backend.ReadStateRequest) (res backend.ReadStateResult, err error) {
	err = s.store.atomically(ctx, func() error {
		state, found := s.store.states[slotKey{req.Name, req.Slot}]
		res = backend.ReadStateResult{Found: found, State: cloneState(state), StoreTime: s.store.now}
		return nil
	})
	return res, err
}

func (s *session) WriteState(ctx context.Context, req backend.WriteStateRequest) error {
	return s.store.atomically(ctx, func() error {
		key := slotKey{req.Name, req.Slot}
		l, stamp, stored := s.owned(req.Name), req.State.Stamp, s.store.states[key].Stamp
		older := cmp.Or(cmp.Compare(stamp.Token, stored.Token), cmp.Compare(stamp.Seq, stored.Seq)) < 0
		if !s.live() || l == nil || l.token != stamp.Token || older {
			return backend.ErrStaleWrite
		}
		s.store.states[key] = cloneState(req.State)
		return nil
	})
}
