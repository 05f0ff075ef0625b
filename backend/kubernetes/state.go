package kubernetes

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"

	"github.com/simba-go/simba/backend"
)

const (
	// stateKeys and a slot make the key of an annotation: TOKEN SEQUENCE BASE64.
	stateKeys = ownKeys + "state."
	// maxStateBytes is for all slots of a name as they are stored. It leaves room for the record with a full queue.
	maxStateBytes = maxAnnotationBytes - 80<<10
)

func isStateKey(key, _ string) bool { return strings.HasPrefix(key, stateKeys) }

func (r *record) stateBytes() (n int) {
	for key, value := range r.lease.Metadata.Annotations {
		if isStateKey(key, value) {
			n += len(key) + len(value)
		}
	}
	return n
}

func (r *record) hasState() bool { return r.stateBytes() > 0 }

func (r *record) state(slot string) (state backend.State, found bool, err error) {
	text, found := r.lease.Metadata.Annotations[stateKeys+slot]
	if !found {
		return state, false, nil
	}
	if _, err = fmt.Sscanf(text, "%d %d", &state.Stamp.Token, &state.Stamp.Seq); err == nil {
		state.Value, err = base64.StdEncoding.DecodeString(text[strings.LastIndexByte(text, ' ')+1:])
	}
	if err != nil {
		return backend.State{}, false, backend.Refused(&damageError{r.lease.Metadata.Name, "has a damaged annotation " + stateKeys + slot})
	}
	return state, true, nil
}

func (s *session) ReadState(ctx context.Context, req backend.ReadStateRequest) (res backend.ReadStateResult, _ error) {
	if err := s.stateTurns.Acquire(ctx, 1); err != nil {
		return res, err
	}
	defer s.stateTurns.Release(1)
	l, err := s.get(ctx, s.placeOfName(req.Name))
	r, err := s.recordOf(fetched{l, err})
	if err != nil {
		return res, err
	}
	res.StoreTime = l.read.serverNow()
	res.State, res.Found, err = r.state(req.Slot)
	return res, err
}

// changeHeld edits a record only while this session holds it with that token. A takeover
// writes the same Lease, so whoever follows sees the edit, or the edit fails.
func (s *session) changeHeld(ctx context.Context, held backend.Lease, edit func(*record) error) error {
	if err := s.stateTurns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.stateTurns.Release(1)
	return s.change(ctx, held.Name, func(r *record) error {
		if s.alive() != nil || !r.isHeldBy(s.id) || r.Token != held.Token {
			return backend.ErrStaleWrite
		}
		return edit(r)
	})
}

func (s *session) WriteState(ctx context.Context, req backend.WriteStateRequest) error {
	stamp := req.State.Stamp
	text := fmt.Sprintf("%d %d %s", stamp.Token, stamp.Seq, base64.StdEncoding.EncodeToString(req.State.Value))
	return s.changeHeld(ctx, backend.Lease{Name: req.Name, Token: stamp.Token}, func(r *record) error {
		stored, _, err := r.state(req.Slot)
		if err != nil {
			return err
		}
		if !req.Follows(stored.Stamp) {
			return &backend.StampConflictError{Stored: stored.Stamp}
		}
		if r.lease.Metadata.Annotations[stateKeys+req.Slot] = text; r.stateBytes() > maxStateBytes {
			return backend.Refused(fmt.Errorf("the state of %s would be over %d KiB in all, which is what a Lease has room for", req.Name, maxStateBytes/4*3>>10))
		}
		return nil
	})
}

func (s *session) DeleteState(ctx context.Context, req backend.DeleteStateRequest) error {
	var stale atomic.Bool
	err := forEach(ctx, req.Leases, func(ctx context.Context, _ int, held backend.Lease) error {
		err := s.changeHeld(ctx, held, func(r *record) error {
			maps.DeleteFunc(r.lease.Metadata.Annotations, isStateKey)
			return nil
		})
		if errors.Is(err, backend.ErrStaleWrite) {
			stale.Store(true)
			return nil
		}
		return err
	})
	if err == nil && stale.Load() {
		return backend.ErrStaleWrite
	}
	return err
}
