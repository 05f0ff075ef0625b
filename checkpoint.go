package simba

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/names"
)

// Checkpoint stores up to 64 KiB under the term's name, for this term or a later
// one to resume from. The store itself refuses a write from a term that has
// ended, and a delayed write never replaces a newer one.
//
// In a drain the work's context has ended, so pass [Term.Context]. The error
// matches [ErrTermExpired] if nothing was written because the term is over. After
// [ErrUnavailable] the value may or may not have been stored. If the store has no
// place for checkpoints, the error matches [errors.ErrUnsupported], and if the
// stored one has a higher token than this term, [ErrStateAhead]. A shared term
// can only read checkpoints, and gets [ErrSharedTerm].
func (t *Term) Checkpoint(ctx context.Context, value []byte) error {
	if t.Shared() {
		return named(t.Name(), fmt.Errorf("a checkpoint: %w", ErrSharedTerm))
	}
	if len(value) > backend.MaxStateBytes {
		return fmt.Errorf("simba: %q: a checkpoint of %d bytes is over the limit of %d", t.Name(), len(value), backend.MaxStateBytes)
	}
	return t.writeCheckpoint(ctx, bytes.Clone(value))
}

// LastCheckpoint reads the latest value that this or any earlier term of the name
// stored, and reports false if there is none. It fails as [Term.Checkpoint] does.
func (t *Term) LastCheckpoint(ctx context.Context) ([]byte, bool, error) {
	res, err := t.readState(ctx, names.CheckpointSlot)
	return res.State.Value, res.Found, err
}

// stateWrites numbers a term's checkpoints. They take turns, so that the store
// refuses one only if the term is over.
type stateWrites struct {
	turn chan struct{}
	seq  int64
}

func (t *Term) writeCheckpoint(ctx context.Context, value []byte) error {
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
	err := t.writeState(ctx, backend.WriteStateRequest{
		Name: names.Stored(t.Name()), Slot: names.CheckpointSlot, State: backend.State{Stamp: backend.Stamp{Token: t.Token(), Seq: writes.seq}, Value: value},
	})
	if conflict, ok := errors.AsType[*backend.StampConflictError](err); ok {
		return named(t.Name(), calendar.StampAhead("checkpoint", conflict.Stored, t.Token()))
	}
	return err
}

// writeState ends the term if the store says that it is over.
func (t *Term) writeState(ctx context.Context, req backend.WriteStateRequest) error {
	if err := t.EnsureValid(0); err != nil {
		return err
	}
	err := t.sendState(ctx, req)
	if conflict, ok := errors.AsType[*backend.StampConflictError](err); ok {
		return conflict
	}
	if errors.Is(err, backend.ErrStaleWrite) || errors.Is(err, backend.ErrSessionExpired) {
		// The store knows that the term is over before any keep-alive has said so.
		t.client.step(func() { t.client.engine.Disown(t.core, errors.Is(err, backend.ErrSessionExpired)) })
		return t.expired(0)
	}
	return err
}

func (t *Term) sendState(ctx context.Context, req backend.WriteStateRequest) error {
	_, err := askState(ctx, t.client, t.core.StateStore(), t.Name(), func(ctx context.Context) (struct{}, error) {
		return struct{}{}, t.core.StateStore().WriteState(ctx, req)
	})
	return err
}

func (t *Term) readState(ctx context.Context, slot string) (backend.ReadStateResult, error) {
	if err := t.EnsureValid(0); err != nil {
		return backend.ReadStateResult{}, err
	}
	return t.client.readState(ctx, t.core.StateStore(), t.Name(), slot)
}

func (c *Client) readState(ctx context.Context, store backend.StateStore, name, slot string) (backend.ReadStateResult, error) {
	return askState(ctx, c, store, name, func(ctx context.Context) (backend.ReadStateResult, error) {
		return store.ReadState(ctx, backend.ReadStateRequest{Name: names.Stored(name), Slot: slot})
	})
}

func askState[R any](ctx context.Context, c *Client, store backend.StateStore, name string, call func(context.Context) (R, error)) (R, error) {
	if store == nil {
		var none R
		return none, named(name, fmt.Errorf("this backend keeps no stored state: %w", errors.ErrUnsupported))
	}
	return askOptional(ctx, c, name, call)
}

// askOptional is ask for what a store may have no place for.
func askOptional[R any](ctx context.Context, c *Client, name string, call func(context.Context) (R, error)) (R, error) {
	result, err := ask(ctx, c, name, call)
	if failed, ok := errors.AsType[*UnavailableError](err); ok && errors.Is(failed.Err, errors.ErrUnsupported) {
		err = named(name, failed.Err) // no outage, so trying again does not help
	}
	return result, err
}
