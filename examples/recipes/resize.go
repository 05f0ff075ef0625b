package recipes

import (
	"context"
	"encoding/json"

	"github.com/simba-go/simba"
)

type progress struct{ Partitions, Offset int }

func resume(ctx context.Context, t *simba.Term) (offset int, err error) {
	saved, found, err := t.LastCheckpoint(ctx)
	if !found {
		return 0, err
	}
	var last progress
	if err := json.Unmarshal(saved, &last); err != nil || last.Partitions != t.Partitions() {
		return 0, err // under another count, this partition had other keys
	}
	return last.Offset, nil
}

func save(t *simba.Term, offset int) error {
	value, err := json.Marshal(progress{t.Partitions(), offset})
	if err != nil {
		return err
	}
	return t.Checkpoint(t.Context(), value)
}
