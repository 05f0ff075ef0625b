package memstore

import (
	"bytes"
	"context"

	"github.com/simba-go/simba/backend"
)

type slotKey struct{ name, slot string }

type states map[slotKey]backend.State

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
		if l := s.owned(req.Name); !s.live() || l == nil || l.token != req.State.Stamp.Token {
			return backend.ErrStaleWrite
		}
		if stored := s.store.states[key].Stamp; !req.Follows(stored) {
			return &backend.StampConflictError{Stored: stored}
		}
		s.store.states[key] = cloneState(req.State)
		return nil
	})
}

func (s *session) ReadStates(ctx context.Context, req backend.ReadStatesRequest) (backend.ReadStatesResult, error) {
	results := make(map[string]backend.ReadStateResult, len(req.Names))
	for _, name := range req.Names {
		if res, err := s.ReadState(ctx, backend.ReadStateRequest{Name: name, Slot: req.Slot}); err == nil {
			results[name] = res
		}
	}
	return backend.ReadStatesResult{Results: results}, nil
}

func (s *session) WriteStates(ctx context.Context, req backend.WriteStatesRequest) (res backend.WriteStatesResult, _ error) {
	for _, write := range req.Writes {
		if s.WriteState(ctx, write) == nil {
			res.Accepted = append(res.Accepted, write.Name)
		}
	}
	return res, nil
}
