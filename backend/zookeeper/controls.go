package zookeeper

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/zkconn"
)

// controlsName is the name whose slots of state are the controls, each with its version as the token.
// Every write also sets that name's own node, which is what readers look at and watch.
const controlsName = "@controls"

func (l layout) controls() dir { return dir(l.state.child(controlsName)) }

// explainControls lets an account that may not use state go on without controls.
func explainControls(err error) error {
	if errors.Is(err, zk.ErrNoAuth) {
		return fmt.Errorf("%w: controls need all rights below the node %q: %w", errors.ErrUnsupported, zkconn.State, err)
	}
	return err
}

func (s *session) ReadControls(ctx context.Context, req backend.ReadControlsRequest) (backend.ReadControlsResult, error) {
	res, err := call(ctx, s, nil, func(*zkconn.Link) (backend.ReadControlsResult, error) {
		if _, err := s.conn.Sync(s.self); err != nil {
			return backend.ReadControlsResult{}, err
		}
		return s.readControls(ctx, req)
	})
	if lead := s.clockLead.Load(); lead != nil {
		res.StoreTime = time.Now().Round(0).Add(*lead)
	}
	return res, explainControls(err)
}

func (t tree) controlsRevision() (string, error) {
	exists, stat, err := t.conn.Exists(string(t.controls()))
	if err != nil || !exists || stat.Version == 0 {
		return "none", about(string(t.controls()), err)
	}
	// The time tells the transaction ids of a rebuilt ensemble from the old ones.
	return fmt.Sprint(stat.Mzxid, "@", stat.Mtime), nil
}

func (t tree) readControls(ctx context.Context, req backend.ReadControlsRequest) (res backend.ReadControlsResult, err error) {
	keys := []string{req.Key}
	if req.Key == "" {
		if res.Revision, err = t.controlsRevision(); err != nil || res.Revision == req.Unless {
			return res, err
		}
		if keys, err = t.children(t.controls()); err != nil {
			return res, err
		}
	}
	res.Controls, err = gather(ctx, keys, nil, func(key string) (backend.Control, bool, error) {
		control, stat, err := t.readControl(key)
		return control, stat != nil, err
	})
	if err != nil || req.Key != "" {
		return res, err
	}
	after, err := t.controlsRevision()
	if after != res.Revision {
		res.Revision = backend.NewSessionID()
	}
	return res, err
}

// readControl gives a node without a version one, so that it can be replaced. Its value then says that it is damaged.
func (t tree) readControl(key string) (backend.Control, *zk.Stat, error) {
	if err := checkNames(key); err != nil {
		return backend.Control{}, nil, err
	}
	node := t.controls().child(key)
	data, stat, err := t.conn.Get(node)
	if err != nil {
		return backend.Control{}, nil, about(node, unless(zk.ErrNoNode, err))
	}
	state, ok := decodeState(data)
	if !ok {
		return backend.Control{Version: stat.Mzxid, Value: data}, stat, nil
	}
	return backend.Control{Version: state.Stamp.Token, Value: state.Value}, stat, nil
}

func (s *session) WriteControl(ctx context.Context, req backend.WriteControlRequest) error {
	if size := len(req.Control.Value); size > backend.MaxControlBytes {
		return fmt.Errorf("the control takes %d bytes, and the limit is %d", size, backend.MaxControlBytes)
	}
	req.Control.Value = bytes.Clone(req.Control.Value)
	_, err := call(ctx, s, nil, func(*zkconn.Link) (none struct{}, _ error) {
		for ctx.Err() == nil {
			if err := s.swapControl(req); !errors.Is(err, zk.ErrBadVersion) && !errors.Is(err, zk.ErrNodeExists) && !errors.Is(err, zk.ErrNoNode) {
				return none, err
			}
		}
		return none, ctx.Err()
	})
	return explainControls(err)
}

// swapControl fails with one of the driver's errors about a node if a rival write came between.
func (s *session) swapControl(req backend.WriteControlRequest) error {
	if _, err := s.conn.Sync(s.self); err != nil {
		return err
	}
	stored, stat, err := s.readControl(req.Key)
	switch {
	case err != nil || req.IsDone(stored.Version):
		return err
	case !req.Follows(stored.Version):
		return backend.ErrStaleWrite
	}
	parent, node := string(s.controls()), s.controls().child(req.Key)
	data := encodeState(backend.State{Stamp: backend.Stamp{Token: req.Control.Version}, Value: req.Control.Value})
	touch := overwrite(parent, nil)
	switch {
	case len(req.Control.Value) == 0:
		_, err = s.conn.Multi(&zk.DeleteRequest{Path: node, Version: stat.Version}, touch)
	case stat != nil:
		_, err = s.conn.Multi(&zk.SetDataRequest{Path: node, Data: data, Version: stat.Version}, touch)
	default:
		if err = s.ensure(parent); err == nil {
			_, err = s.conn.Multi(&zk.CreateRequest{Path: node, Data: data, Acl: s.acl, Flags: zk.FlagPersistent}, touch)
		}
	}
	return about(node, err)
}

func (s *session) DeleteState(ctx context.Context, req backend.DeleteStateRequest) error {
	leases := slices.Clone(req.Leases)
	_, err := call(ctx, s, nil, func(link *zkconn.Link) (none struct{}, _ error) {
		held, err := s.stillHeld(ctx, link, leases, 0)
		if err == nil {
			err = zkconn.Pipeline(ctx, len(held), func(i int) error { return s.deleteState(held[i]) })
		}
		if err == nil && len(held) < len(leases) {
			err = backend.ErrStaleWrite
		}
		return none, err
	})
	return err
}

func (s *session) deleteState(g grant) error {
	parent := dir(s.state.child(g.name))
	slots, err := s.children(parent)
	if err != nil || len(slots) == 0 {
		return err
	}
	ops := []any{presence(g.anchor), presence(g.node)}
	for _, slot := range slots {
		ops = append(ops, deletion(parent.child(slot)))
	}
	results, err := s.conn.Multi(append(ops, deletion(string(parent)))...)
	if at := failedAt(results); err != nil && (at == 0 || at == 1) {
		return backend.ErrStaleWrite
	}
	return about(string(parent), err)
}
