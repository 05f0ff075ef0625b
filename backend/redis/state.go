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
	tokenText, rest, _ := strings.Cut(stored, ":")
	seqText, value, whole := strings.Cut(rest, ":")
	token, tokenErr := parseToken(tokenText)
	seq, seqErr := strconv.ParseInt(seqText, 10, 64)
	if !whole || tokenErr != nil || seqErr != nil || seq < 0 {
		return backend.ReadStateResult{}, damage(key, "!its state has no stamp")
	}
	res.State = backend.State{Stamp: backend.Stamp{Token: token, Seq: seq}, Value: []byte(value)}
	return res, nil
}

func (s *session) WriteState(ctx context.Context, req backend.WriteStateRequest) error {
	stamp, value := req.State.Stamp, req.State.Value
	switch {
	case len(value) > backend.MaxStateBytes:
		return fmt.Errorf("redis: the state of %q has %d bytes; the limit is %d", req.Name, len(value), backend.MaxStateBytes)
	case stamp.Seq < 0:
		return fmt.Errorf("redis: the state of %q has the negative sequence number %d", req.Name, stamp.Seq)
	}
	keys := []string{leaseKeys.key(req.Name)}
	content := decimal(stamp.Token) + ":" + decimal(stamp.Seq) + ":" + string(value)
	args := []string{s.id, s.lease, stateField + req.Slot, content}

	var found []string
	var err error
	if s.store.bySlot || s.over.Load() {
		err = s.admit(ctx, s.leases, nil)
	}
	if err == nil {
		found, err = s.ask(ctx, replicated, len(keys), s.store.cut(writeStateScript, keys, s.leases.own, args, nil))
	}
	switch {
	case errors.Is(err, backend.ErrSessionExpired):
		return fmt.Errorf("redis: %w: %w", backend.ErrStaleWrite, err)
	case err != nil:
		return err
	case found[0] == "":
		return fmt.Errorf("redis: %w", backend.ErrStaleWrite)
	}
	return damage(keys[0], found[0])
}
