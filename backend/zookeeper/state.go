package zookeeper

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/zkconn"
)

// encodeState writes the token, a space, the sequence number, a line feed and the value.
func encodeState(state backend.State) []byte {
	return append(fmt.Appendf(nil, "%d %d\n", state.Stamp.Token, state.Stamp.Seq), state.Value...)
}

func decodeState(data []byte) (backend.State, bool) {
	header, value, complete := bytes.Cut(data, []byte("\n"))
	first, second, _ := bytes.Cut(header, []byte(" "))
	token, tokenErr := strconv.ParseInt(string(first), 10, 64)
	seq, seqErr := strconv.ParseInt(string(second), 10, 64)
	return backend.State{Stamp: backend.Stamp{Token: token, Seq: seq}, Value: value}, complete && tokenErr == nil && seqErr == nil
}

// readState returns a nil Stat if nothing is stored.
func (t tree) readState(name, slot string) (backend.State, *zk.Stat, error) {
	if err := checkNames(name, slot); err != nil {
		return backend.State{}, nil, err
	}
	node := t.slot(name, slot)
	data, stat, err := t.conn.Get(node)
	if err != nil {
		return backend.State{}, nil, aboutName(node, unless(zk.ErrNoNode, err))
	}
	state, ok := decodeState(data)
	if !ok {
		return backend.State{}, nil, damage{fmt.Errorf("%s does not begin with a token and a sequence number; delete it to use the slot", node)}
	}
	return state, stat, nil
}

func (s *session) ReadState(ctx context.Context, req backend.ReadStateRequest) (backend.ReadStateResult, error) {
	return call(ctx, s, nil, func(*zkconn.Link) (backend.ReadStateResult, error) {
		storeTime, err := s.confirm()
		if err != nil {
			return backend.ReadStateResult{}, err
		}
		state, stat, err := s.readState(req.Name, req.Slot)
		return backend.ReadStateResult{Found: stat != nil, State: state, StoreTime: storeTime}, err
	})
}

func (s *session) WriteState(ctx context.Context, req backend.WriteStateRequest) error {
	if size := len(req.State.Value); size > backend.MaxStateBytes {
		return fmt.Errorf("the state takes %d bytes, and the limit is %d", size, backend.MaxStateBytes)
	}
	req = cloneWrite(req)
	stamp := req.State.Stamp
	_, err := call(ctx, s, nil, func(link *zkconn.Link) (none struct{}, _ error) {
		held, err := s.stillHeld(ctx, link, []backend.Lease{{Name: req.Name, Token: stamp.Token}}, 0)
		if err != nil {
			return none, err
		}
		if len(held) == 0 {
			return none, errNotHeld(req.Name, stamp)
		}
		for ctx.Err() == nil {
			if err := s.swapState(held[0], req); !errors.Is(err, zk.ErrBadVersion) && !errors.Is(err, zk.ErrNodeExists) {
				return none, err
			}
		}
		return none, ctx.Err()
	})
	if errors.Is(err, backend.ErrSessionExpired) {
		return fmt.Errorf("%w: %w", backend.ErrStaleWrite, err)
	}
	return err
}

// cloneWrite is for a call that may outlive its caller.
func cloneWrite(req backend.WriteStateRequest) backend.WriteStateRequest {
	req.State.Value = bytes.Clone(req.State.Value)
	if req.Replaces != nil {
		req.Replaces = new(*req.Replaces)
	}
	return req
}

func errNotHeld(name string, stamp backend.Stamp) error {
	return fmt.Errorf("%w: the session does not hold %q with token %d", backend.ErrStaleWrite, name, stamp.Token)
}

// swapState writes if the grant's anchor is there and the slot is still as it was
// read. A rival write makes it fail with ErrBadVersion or ErrNodeExists.
func (s *session) swapState(g grant, req backend.WriteStateRequest) error {
	stored, stat, err := s.readState(g.name, req.Slot)
	if err != nil {
		return err
	}
	node, data := s.slot(g.name, req.Slot), encodeState(req.State)
	follows, ops := req.Follows(stored.Stamp), []any{presence(g.anchor), presence(g.node)}
	switch {
	case !follows:
		// Nothing is written, but only a holder may be told of a conflict.
	case stat != nil:
		ops = append(ops, &zk.SetDataRequest{Path: node, Data: data, Version: stat.Version})
	default:
		if err := s.ensure(path.Dir(node)); err != nil {
			return err
		}
		ops = append(ops, &zk.CreateRequest{Path: node, Data: data, Acl: s.acl, Flags: zk.FlagPersistent})
	}
	results, err := s.conn.Multi(ops...)
	switch {
	case errors.Is(err, zk.ErrNoNode) && len(results) > 1 && (results[0].Error != nil || results[1].Error != nil):
		return errNotHeld(g.name, req.State.Stamp)
	case err == nil && !follows:
		return &backend.StampConflictError{Stored: stored.Stamp}
	}
	return about(node, err)
}

func (s *session) ReadStates(ctx context.Context, req backend.ReadStatesRequest) (backend.ReadStatesResult, error) {
	req.Names = slices.Clone(req.Names)
	return call(ctx, s, nil, func(*zkconn.Link) (backend.ReadStatesResult, error) {
		storeTime, err := s.confirm()
		if err != nil {
			return backend.ReadStatesResult{}, err
		}
		var mu sync.Mutex
		res := backend.ReadStatesResult{Results: make(map[string]backend.ReadStateResult, len(req.Names))}
		return res, zkconn.Pipeline(ctx, len(req.Names), func(i int) error {
			if state, stat, err := s.readState(req.Names[i], req.Slot); err == nil {
				mu.Lock()
				defer mu.Unlock()
				res.Results[req.Names[i]] = backend.ReadStateResult{Found: stat != nil, State: state, StoreTime: storeTime}
			}
			return nil
		})
	})
}

func (s *session) WriteStates(ctx context.Context, req backend.WriteStatesRequest) (backend.WriteStatesResult, error) {
	var leases []backend.Lease
	writes := map[string]backend.WriteStateRequest{}
	for _, write := range req.Writes {
		leases, writes[write.Name] = append(leases, backend.Lease{Name: write.Name, Token: write.State.Stamp.Token}), cloneWrite(write)
	}
	return call(ctx, s, nil, func(link *zkconn.Link) (res backend.WriteStatesResult, _ error) {
		held, err := s.stillHeld(ctx, link, leases, 0)
		if err != nil {
			return res, err
		}
		var mu sync.Mutex
		err = zkconn.Pipeline(ctx, len(held), func(i int) error {
			if s.swapState(held[i], writes[held[i].name]) == nil {
				mu.Lock()
				defer mu.Unlock()
				res.Accepted = append(res.Accepted, held[i].name)
			}
			return nil
		})
		return res, err
	})
}
