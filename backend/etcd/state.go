package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/simba-go/simba/backend"
)

// A value is "TOKEN SEQ", a newline and the bytes. So etcd orders values as their stamps are ordered.
func encodeStamp(stamp backend.Stamp) string {
	return sortable(stamp.Token) + " " + sortable(stamp.Seq)
}

// decodeState gives the zero state for a missing key.
func decodeState(kv keyValue) (state backend.State, _ error) {
	if kv == nil {
		return state, nil
	}
	size := len(encodeStamp(backend.Stamp{})) + 1
	head := string(kv.Value[:min(size, len(kv.Value))])
	if _, err := fmt.Sscanf(head, "%d %d", &state.Stamp.Token, &state.Stamp.Seq); err != nil || head != encodeStamp(state.Stamp)+"\n" {
		return backend.State{}, damaged(kv)
	}
	state.Value = kv.Value[size:]
	return state, nil
}

func (s *store) readSlot(ctx context.Context, names []string, slot string) ([]keyValue, error) {
	answers, err := s.run(ctx, each(names, func(name string) op { return get(s.state(name, slot)) })...)
	return each(answers, single), err
}

func (s *session) ReadState(ctx context.Context, req backend.ReadStateRequest) (backend.ReadStateResult, error) {
	kvs, err := s.readSlot(ctx, []string{req.Name}, req.Slot)
	if err != nil {
		return backend.ReadStateResult{}, err
	}
	state, err := decodeState(kvs[0])
	return backend.ReadStateResult{Found: kvs[0] != nil, State: state}, err
}

func (s *session) ReadStates(ctx context.Context, req backend.ReadStatesRequest) (backend.ReadStatesResult, error) {
	kvs, err := s.readSlot(ctx, req.Names, req.Slot)
	if err != nil {
		return backend.ReadStatesResult{}, err
	}
	results := map[string]backend.ReadStateResult{}
	for i, kv := range kvs {
		if state, err := decodeState(kv); err == nil {
			results[req.Names[i]] = backend.ReadStateResult{Found: kv != nil, State: state}
		}
	}
	return backend.ReadStatesResult{Results: results}, nil
}

// stateWrite is a write on its way.
type stateWrite struct {
	backend.WriteStateRequest
	// ifStored implies that the write follows what is stored. At first it is a guess.
	ifStored []condition
	verdict  error // errContended until there is one
}

func (s *session) WriteState(ctx context.Context, req backend.WriteStateRequest) error {
	w := s.prepare(req)
	if err := s.writeAll(ctx, []*stateWrite{w}); err != nil {
		return err
	}
	return w.verdict
}

func (s *session) WriteStates(ctx context.Context, req backend.WriteStatesRequest) (res backend.WriteStatesResult, _ error) {
	writes := each(req.Writes, s.prepare)
	var parts [][]*stateWrite
	size := 0
	for _, w := range writes {
		if size += len(w.State.Value); parts == nil || size > maxTxnBytes || len(parts[len(parts)-1]) == maxOps {
			parts, size = append(parts, nil), len(w.State.Value)
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], w)
	}
	err := inParallel(ctx, parts, func(ctx context.Context, _ int, part []*stateWrite) error { return s.writeAll(ctx, part) })
	for _, w := range writes {
		if w.verdict == nil {
			res.Accepted = append(res.Accepted, w.Name)
		}
	}
	return res, err
}

func (s *session) prepare(req backend.WriteStateRequest) *stateWrite {
	w, key := &stateWrite{WriteStateRequest: req, verdict: errContended}, s.state(req.Name, req.Slot)
	switch {
	case req.Replaces == nil:
		w.ifStored = []condition{valueIs(key, pb.Compare_GREATER, encodeStamp(backend.Stamp{})), valueIs(key, pb.Compare_LESS, encodeStamp(req.State.Stamp))}
	case *req.Replaces != backend.Stamp{} && req.Follows(*req.Replaces):
		w.ifStored = valueBegins(key, encodeStamp(*req.Replaces))
	default:
		w.ifStored = []condition{writtenAt(key, 0)}
	}
	return w
}

func (s *session) holds(l backend.Lease) condition {
	return valueIs(s.holder(l.Name), pb.Compare_EQUAL, holdingPrefix(l.Token, s.id)+heldWord)
}

func notHeld(l backend.Lease) error {
	return fmt.Errorf("%w: the session does not hold %s with the token %d", backend.ErrStaleWrite, l.Name, l.Token)
}

// writeAll takes one transaction if the guesses were right.
func (s *session) writeAll(ctx context.Context, writes []*stateWrite) error {
	for round := 0; round < maxRounds && len(writes) > 0; round++ {
		res, err := s.write(ctx, nil, each(writes, func(w *stateWrite) op {
			key := s.state(w.Name, w.Slot)
			return onlyIf(s.holds(w.lease()), nested(&pb.TxnRequest{
				Compare: w.ifStored,
				Success: []op{put(key, encodeStamp(w.State.Stamp)+"\n"+string(w.State.Value), forGood)},
				Failure: []op{get(key)},
			}))
		})...)
		if err != nil {
			return err
		}
		for i, w := range writes {
			w.judge(s.state(w.Name, w.Slot), res.Responses[i].GetResponseTxn())
		}
		writes = slices.DeleteFunc(slices.Clone(writes), func(w *stateWrite) bool { return !errors.Is(w.verdict, errContended) })
	}
	return nil
}

func (w *stateWrite) lease() backend.Lease {
	return backend.Lease{Name: w.Name, Token: w.State.Stamp.Token}
}

func (w *stateWrite) judge(key string, ifHeld *pb.TxnResponse) {
	if !ifHeld.Succeeded {
		w.verdict = notHeld(w.lease())
		return
	}
	outcome := ifHeld.Responses[0].GetResponseTxn()
	if outcome.Succeeded {
		w.verdict = nil
		return
	}
	kv := single(outcome.Responses[0])
	switch stored, err := decodeState(kv); {
	case err != nil:
		w.verdict = err
	case !w.Follows(stored.Stamp):
		w.verdict = &backend.StampConflictError{Stored: stored.Stamp}
	default:
		w.ifStored = []condition{writtenAt(key, revisionOf(kv))}
	}
}

func (s *session) DeleteState(ctx context.Context, req backend.DeleteStateRequest) error {
	answers, err := s.run(ctx, each(req.Leases, func(l backend.Lease) op { return onlyIf(s.holds(l), removeAll(s.slots(l.Name))) })...)
	if err != nil {
		return err
	}
	for i, answer := range answers {
		if !answer.GetResponseTxn().Succeeded {
			return notHeld(req.Leases[i])
		}
	}
	return nil
}
