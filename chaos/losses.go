package main

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/simba-go/simba/chaos/internal/history"
	"github.com/simba-go/simba/chaos/internal/worker"
)

// enoughToLose makes it all but certain that one lost checkpoint is still missing when
// they are counted. Rare locks are chosen because theirs are seldom written again.
const enoughToLose = 3

// awaitWrites returns once there is something new for a fault to lose.
func awaitWrites(ctx context.Context, s scene) error {
	return s.awaitWritesTo(ctx, worker.RareLocks)
}

// fallBehind lets a copy of the store grow old. The plan may make that longer than a
// lease, so that the copy shows every session as expired.
func fallBehind(ctx context.Context, s scene) error {
	s.hold()
	return awaitWrites(ctx, s)
}

func (r *run) awaitWritesTo(ctx context.Context, names []string) error {
	known := len(r.snapshot())
	enough := func() bool {
		offered, stored := map[string]bool{}, map[string]bool{}
		for _, e := range r.snapshot()[known:] {
			switch {
			case e.Kind == history.Offered && slices.Contains(names, e.Name):
				offered[e.Term] = true
			case e.Kind == history.Stored && offered[e.Term]:
				stored[e.Name] = true
			}
		}
		return len(stored) >= enoughToLose
	}
	if !await(ctx, serverPatience+r.lease, enough) {
		return errors.Join(errors.New("the workers store no checkpoints"), ctx.Err())
	}
	return nil
}

// countLostCheckpoints counts the names for which the store now has less than it
// acknowledged between its previous loss and a time.
func (r *run) countLostCheckpoints(ctx context.Context, by time.Duration) (lost int64, _ error) {
	acknowledged := map[string]history.Mark{}
	for _, e := range history.Only(history.Stored, r.snapshot()) {
		if r.lastLoss < e.At && e.At < by {
			acknowledged[e.Name] = e.Mark
		}
	}
	r.lastLoss = by
	err := persist(ctx, "read what the store has left", func(ctx context.Context) error {
		listed, err := r.servers.list(ctx)
		if err != nil {
			return err
		}
		for name, mark := range acknowledged {
			var left history.Mark
			if state, found := listed.States[name]; !found || json.Unmarshal(state.Value, &left) == nil && left.Compare(mark) < 0 {
				lost++
			}
		}
		return nil
	})
	return lost, err
}
