// Package statebatch joins the reads and writes of state that many goroutines make at
// once. So a burst of checkpoints or ticks takes a few round trips, and few connections.
package statebatch

import (
	"context"
	"time"

	"github.com/simba-go/simba/backend"
)

// Wrap gives a session whose state calls are batched, if its store can do that. Each batch
// ends with ctx, or after the timeout.
func Wrap(ctx context.Context, opened backend.OpenResult, timeout time.Duration) backend.OpenResult {
	offered := opened.Offered()
	batcher, ok := offered.StateStore.(backend.StateBatcher)
	if !ok {
		return opened
	}
	s := &store{batcher: batcher}
	s.reads = lane[backend.ReadStateRequest, backend.ReadStateResult]{ctx: ctx, timeout: timeout, one: batcher.ReadState, many: s.readMany}
	s.writes = lane[backend.WriteStateRequest, struct{}]{ctx: ctx, timeout: timeout, one: s.writeOne, many: s.writeMany}
	offered.StateStore = s
	// The session's own methods would come before the abilities.
	opened.Session, opened.Abilities = struct{ backend.Session }{opened.Session}, offered
	return opened
}

type store struct {
	batcher backend.StateBatcher
	reads   lane[backend.ReadStateRequest, backend.ReadStateResult]
	writes  lane[backend.WriteStateRequest, struct{}]
}

func (s *store) ReadState(ctx context.Context, req backend.ReadStateRequest) (backend.ReadStateResult, error) {
	return s.reads.do(ctx, place{name: req.Name, slot: req.Slot}, req)
}

func (s *store) WriteState(ctx context.Context, req backend.WriteStateRequest) error {
	_, err := s.writes.do(ctx, place{name: req.Name, slot: req.Slot, bytes: len(req.State.Value)}, req)
	return err
}

func (s *store) readMany(ctx context.Context, reads []backend.ReadStateRequest) (map[string]backend.ReadStateResult, error) {
	req := backend.ReadStatesRequest{Slot: reads[0].Slot}
	for _, read := range reads {
		req.Names = append(req.Names, read.Name)
	}
	res, err := s.batcher.ReadStates(ctx, req)
	return res.Results, err
}

func (s *store) writeOne(ctx context.Context, req backend.WriteStateRequest) (struct{}, error) {
	return struct{}{}, s.batcher.WriteState(ctx, req)
}

func (s *store) writeMany(ctx context.Context, writes []backend.WriteStateRequest) (map[string]struct{}, error) {
	res, err := s.batcher.WriteStates(ctx, backend.WriteStatesRequest{Writes: writes})
	accepted := make(map[string]struct{}, len(res.Accepted))
	for _, name := range res.Accepted {
		accepted[name] = struct{}{}
	}
	return accepted, err
}
