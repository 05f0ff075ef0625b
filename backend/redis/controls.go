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
	"github.com/simba-go/simba/internal/store/layout"
)

// revisionField is the one field of the hash of controls that is no control.
const revisionField = "revision"

func (s *session) ReadControls(ctx context.Context, req backend.ReadControlsRequest) (backend.ReadControlsResult, error) {
	return s.store.readControls(ctx, req)
}

func (s *store) readControls(ctx context.Context, req backend.ReadControlsRequest) (res backend.ReadControlsResult, _ error) {
	replies, err := s.run(ctx, local, call{readControlsScript, []string{layout.RedisControls}, []string{req.Unless, req.Key}})
	if err != nil {
		return res, err
	}
	values := replies[0].Values
	if len(values) < 2 || len(values)%2 != 0 {
		return res, errBadReply
	}
	sinceEpoch, err := parseMillis(values[0])
	res = backend.ReadControlsResult{StoreTime: time.UnixMilli(sinceEpoch.Milliseconds()), Revision: values[1], Controls: map[string]backend.Control{}}
	for i := 2; i < len(values); i += 2 {
		number, value, _ := strings.Cut(values[i+1], ":")
		// What has no version is none, here as in the script that writes.
		if version, err := strconv.ParseInt(number, 10, 64); err == nil && values[i] != revisionField {
			res.Controls[values[i]] = backend.Control{Version: version, Value: []byte(value)}
		}
	}
	return res, err
}

func (s *session) WriteControl(ctx context.Context, req backend.WriteControlRequest) error {
	if size := len(req.Control.Value); size > backend.MaxControlBytes {
		return fmt.Errorf("redis: the control has %d bytes; the limit is %d", size, backend.MaxControlBytes)
	}
	args := []string{req.Key, decimal(req.Replaces), decimal(req.Control.Version), string(req.Control.Value)}
	found, err := s.ask(ctx, replicatedAndIdentified, 1, []call{{writeControlScript, []string{layout.RedisControls}, args}})
	if err != nil {
		return err
	}
	if stored, err := strconv.ParseInt(found[0], 10, 64); err != nil || !req.IsDone(stored) {
		return fmt.Errorf("redis: %w", backend.ErrStaleWrite)
	}
	return nil
}

func (s *session) DeleteState(ctx context.Context, req backend.DeleteStateRequest) error {
	var calls []call
	for _, lease := range req.Leases {
		args := []string{s.id, s.lease, stateField, decimal(lease.Token)}
		calls = append(calls, s.store.cut(deleteStateScript, []string{leaseKeys.key(lease.Name)}, s.leases.own, args, nil)...)
	}
	found, err := s.ask(ctx, replicatedAndIdentified, len(calls), calls)
	if errors.Is(err, backend.ErrSessionExpired) {
		return fmt.Errorf("redis: %w: %w", backend.ErrStaleWrite, err)
	}
	for i, answer := range found {
		if answer != written {
			return cmp.Or(damage(leaseKeys.key(req.Leases[i].Name), answer), fmt.Errorf("redis: %w", backend.ErrStaleWrite))
		}
	}
	if errors.Is(err, backend.ErrRefused) {
		return fmt.Errorf("%w; to remove records, the Redis user needs +hdel", err)
	}
	return err
}
