package simba

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/simba-go/simba/backend"
)

const checkpointSlot = "checkpoint"

// Checkpoint stores up to 64 KiB under the term's name, for this term or a later
// one to resume from. The store itself refuses a write from a term that has
// ended, and a delayed write never replaces a newer one.
//
// In a drain the work's context has ended, so pass [Term.Context]. The error
// matches [ErrTermExpired] if nothing was written because the term is over. After
// [ErrUnavailable] the value may or may not have been stored. If the store has no
// place for checkpoints, the error matches [errors.ErrUnsupported].
func (t *Term) Checkpoint(ctx context.Context, value []byte) error {
	if len(value) > backend.MaxStateBytes {
		return fmt.Errorf("simba: %q: a checkpoint of %d bytes is over the limit of %d", t.Name(), len(value), backend.MaxStateBytes)
	}
	return t.writeState(ctx, checkpointSlot, bytes.Clone(value))
}

// LastCheckpoint reads the latest value that this or any earlier term of the name
// stored, and reports false if there is none. It fails as [Term.Checkpoint] does.
func (t *Term) LastCheckpoint(ctx context.Context) ([]byte, bool, error) {
	res, err := t.readState(ctx, checkpointSlot)
	return res.State.Value, res.Found, err
}

// stateWrites numbers a term's writes. They take turns, so that the store
// refuses one only if the term is over.
type stateWrites struct {
	turn chan struct{}
	seq  int64
}

func (t *Term) writeState(ctx context.Context, slot string, value []byte) error {
	if err := t.EnsureValid(0); err != nil {
		return err
	}
	if t.writes.Load() == nil {
		t.writes.CompareAndSwap(nil, &stateWrites{turn: make(chan struct{}, 1)})
	}
	writes := t.writes.Load()
	select {
	case writes.turn <- struct{}{}:
		defer func() { <-writes.turn }()
	case <-ctx.Done():
		return named(t.Name(), ctx.Err())
	}
	writes.seq++
	req := backend.WriteStateRequest{
		Name: t.Name(), Slot: slot, State: backend.State{Stamp: backend.Stamp{Token: t.Token(), Seq: writes.seq}, Value: value},
	}
	_, err := askState(ctx, t.client, t.core.Session(), t.Name(), func(ctx context.Context, store backend.StateStore) (struct{}, error) {
		return struct{}{}, store.WriteState(ctx, req)
	})
	if errors.Is(err, backend.ErrStaleWrite) || errors.Is(err, backend.ErrSessionExpired) {
		// The store knows that the term is over before any keep-alive has said so.
		t.client.step(func() { t.client.engine.Disown(t.core, errors.Is(err, backend.ErrSessionExpired)) })
		return t.expired(0)
	}
	return err
}

func (t *Term) readState(ctx context.Context, slot string) (backend.ReadStateResult, error) {
	if err := t.EnsureValid(0); err != nil {
		return backend.ReadStateResult{}, err
	}
	return t.client.readState(ctx, t.core.Session(), t.Name(), slot)
}

func (c *Client) readState(ctx context.Context, session backend.Session, name, slot string) (backend.ReadStateResult, error) {
	return askState(ctx, c, session, name, func(ctx context.Context, store backend.StateStore) (backend.ReadStateResult, error) {
		return store.ReadState(ctx, backend.ReadStateRequest{Name: name, Slot: slot})
	})
}

func askState[R any](ctx context.Context, c *Client, session backend.Session, name string, call func(context.Context, backend.StateStore) (R, error)) (R, error) {
	store, ok := session.(backend.StateStore)
	if !ok {
		var none R
		return none, named(name, fmt.Errorf("this backend keeps no stored state: %w", errors.ErrUnsupported))
	}
	result, err := ask(ctx, c, name, func(ctx context.Context) (R, error) { return call(ctx, store) })
	if failed, ok := errors.AsType[*UnavailableError](err); ok && errors.Is(failed.Err, errors.ErrUnsupported) {
		err = named(name, failed.Err) // no outage, so trying again does not help
	}
	return result, err
}
