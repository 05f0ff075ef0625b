package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/simba-go/simba/backend"
)

func (s *session) ReadState(ctx context.Context, req backend.ReadStateRequest) (backend.ReadStateResult, error) {
	found, err := s.store.ask(ctx, readStateScript, []string{leaseKeys.key(req.Name)}, stateField+req.Slot)
	if err != nil {
		return backend.ReadStateResult{}, err
	}
	return parseState(req.Name, found[0])
}

// parseState reads "TIME", or "TIME TOKEN:SEQ:VALUE".
func parseState(name, answer string) (backend.ReadStateResult, error) {
	key := leaseKeys.key(name)
	millis, stored, found := strings.Cut(answer, " ")
	sinceEpoch, err := parseMillis(millis)
	if err != nil {
		return backend.ReadStateResult{}, cmp.Or(damage(key, answer), err)
	}
	res := backend.ReadStateResult{Found: found, StoreTime: time.UnixMilli(sinceEpoch.Milliseconds())}
	if !found {
		return res, nil
	}
	stamp, value, whole := cutStamp(stored)
	if !whole || stamp.Token == 0 {
		return backend.ReadStateResult{}, damage(key, noStamp)
	}
	res.State = backend.State{Stamp: stamp, Value: []byte(value)}
	return res, nil
}

const noStamp = "!its state has no stamp"

// cutStamp reads "TOKEN:SEQ:VALUE".
func cutStamp(stored string) (stamp backend.Stamp, value string, whole bool) {
	tokenText, rest, _ := strings.Cut(stored, ":")
	seqText, value, whole := strings.Cut(rest, ":")
	token, tokenErr := strconv.ParseInt(tokenText, 10, 64)
	seq, seqErr := strconv.ParseInt(seqText, 10, 64)
	return backend.Stamp{Token: token, Seq: seq}, value, whole && tokenErr == nil && seqErr == nil && token >= 0 && seq >= 0
}

func formatStamp(stamp backend.Stamp) string { return decimal(stamp.Token) + ":" + decimal(stamp.Seq) }

func (s *session) ReadStates(ctx context.Context, req backend.ReadStatesRequest) (backend.ReadStatesResult, error) {
	keys := make([]string, len(req.Names))
	for i, name := range req.Names {
		keys[i] = leaseKeys.key(name)
	}
	found, err := s.store.ask(ctx, readStateScript, keys, stateField+req.Slot)
	results := make(map[string]backend.ReadStateResult, len(found))
	for i, answer := range found {
		if res, err := parseState(req.Names[i], answer); err == nil {
			results[req.Names[i]] = res
		}
	}
	return backend.ReadStatesResult{Results: results}, err
}

// writeStates gives the script's answer for each write.
func (s *session) writeStates(ctx context.Context, writes ...backend.WriteStateRequest) ([]string, error) {
	var calls []call
	for _, req := range writes {
		stamp, value := req.State.Stamp, req.State.Value
		switch {
		case len(value) > backend.MaxStateBytes:
			return nil, fmt.Errorf("redis: the state of %q has %d bytes; the limit is %d", req.Name, len(value), backend.MaxStateBytes)
		case stamp.Seq < 0:
			return nil, fmt.Errorf("redis: the state of %q has the negative sequence number %d", req.Name, stamp.Seq)
		}
		replaces := ""
		if req.Replaces != nil {
			replaces = formatStamp(*req.Replaces)
		}
		args := []string{s.id, s.lease, stateField + req.Slot, formatStamp(stamp) + ":" + string(value), replaces}
		calls = append(calls, s.store.cut(writeStateScript, []string{leaseKeys.key(req.Name)}, s.leases.own, args, nil)...)
	}
	if s.store.bySlot || s.over.Load() {
		if _, err := s.admit(ctx, s.leases, nil); err != nil {
			return nil, err
		}
	}
	return s.ask(ctx, replicatedAndIdentified, len(calls), calls)
}

const written = "1"

func (s *session) WriteStates(ctx context.Context, req backend.WriteStatesRequest) (res backend.WriteStatesResult, _ error) {
	found, err := s.writeStates(ctx, req.Writes...)
	if err != nil {
		return res, err
	}
	for i, answer := range found {
		if answer == written {
			res.Accepted = append(res.Accepted, req.Writes[i].Name)
		}
	}
	return res, nil
}

func (s *session) WriteState(ctx context.Context, req backend.WriteStateRequest) error {
	found, err := s.writeStates(ctx, req)
	switch {
	case errors.Is(err, backend.ErrSessionExpired):
		return fmt.Errorf("redis: %w: %w", backend.ErrStaleWrite, err)
	case err != nil:
		return err
	case found[0] == "":
		return fmt.Errorf("redis: %w", backend.ErrStaleWrite)
	case found[0] == written:
		return nil
	}
	if stored, _, whole := cutStamp(found[0] + ":"); whole {
		return fmt.Errorf("redis: %w", &backend.StampConflictError{Stored: stored})
	}
	key := leaseKeys.key(req.Name)
	return cmp.Or(damage(key, found[0]), damage(key, noStamp))
}
