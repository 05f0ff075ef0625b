package zookeeper

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/zkconn"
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
		// The leader stamps a write with its clock, and the read behind it is up to date.
		written, err := s.conn.Set(s.self, s.metadata, anyVersion)
		if err != nil {
			return backend.ReadStateResult{}, s.aboutSelf(err)
		}
		state, stat, err := s.readState(req.Name, req.Slot)
		return backend.ReadStateResult{Found: stat != nil, State: state, StoreTime: time.UnixMilli(written.Mtime)}, err
	})
}

func (s *session) WriteState(ctx context.Context, req backend.WriteStateRequest) error {
	if size := len(req.State.Value); size > backend.MaxStateBytes {
		return fmt.Errorf("the state takes %d bytes, and the limit is %d", size, backend.MaxStateBytes)
	}
	stamp, data := req.State.Stamp, encodeState(req.State)
	_, err := call(ctx, s, nil, func(link *zkconn.Link) (none struct{}, _ error) {
		held, err := s.stillHeld(ctx, link, []backend.Lease{{Name: req.Name, Token: stamp.Token}}, 0)
		if err != nil {
			return none, err
		}
		if len(held) == 0 {
			return none, errNotHeld(req.Name, stamp)
		}
		for ctx.Err() == nil {
			if err := s.swapState(held[0], req.Slot, stamp, data); !errors.Is(err, zk.ErrBadVersion) && !errors.Is(err, zk.ErrNodeExists) {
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

func errNotHeld(name string, stamp backend.Stamp) error {
	return fmt.Errorf("%w: the session does not hold %q with token %d", backend.ErrStaleWrite, name, stamp.Token)
}

// swapState writes if the grant's guard is there and the slot is still as it was
// read. A rival write makes it fail with ErrBadVersion or ErrNodeExists.
func (s *session) swapState(g grant, slot string, stamp backend.Stamp, data []byte) error {
	stored, stat, err := s.readState(g.name, slot)
	if err != nil {
		return err
	}
	node := s.slot(g.name, slot)
	var write any = &zk.CreateRequest{Path: node, Data: data, Acl: s.acl, Flags: zk.FlagPersistent}
	switch {
	case stat == nil:
		if err := s.ensure(path.Dir(node)); err != nil {
			return err
		}
	case cmp.Or(cmp.Compare(stamp.Token, stored.Stamp.Token), cmp.Compare(stamp.Seq, stored.Stamp.Seq)) < 0:
		return fmt.Errorf("%w: %s has token %d and sequence number %d", backend.ErrStaleWrite, node, stored.Stamp.Token, stored.Stamp.Seq)
	default:
		write = &zk.SetDataRequest{Path: node, Data: data, Version: stat.Version}
	}
	results, err := s.conn.Multi(presence(g.guard), presence(g.node), write)
	if errors.Is(err, zk.ErrNoNode) && len(results) > 1 && (results[0].Error != nil || results[1].Error != nil) {
		return errNotHeld(g.name, stamp)
	}
	return about(node, err)
}
