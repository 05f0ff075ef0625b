package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
)

// survey is what the store held before the trial.
type survey struct {
	// stamps has the highest token under which each name has state.
	stamps   map[string]int64
	recovery backend.Recovery
	err      error
}

func (e examination) survey(ctx context.Context) survey {
	s := survey{stamps: map[string]int64{}}
	lister, ok := e.store.Backend.(backend.Lister)
	if !ok {
		return survey{err: errors.New("the store cannot list what it holds")}
	}
	for _, slot := range []string{names.RunSlot, names.CheckpointSlot} {
		ctx, cancel := context.WithTimeout(ctx, e.StepTimeout)
		listed, err := lister.List(ctx, backend.ListRequest{Slot: slot})
		cancel()
		if err != nil {
			return survey{err: err}
		}
		for name, state := range listed.States {
			s.stamps[name] = max(s.stamps[name], state.Stamp.Token)
		}
		s.recovery = listed.Recovery
	}
	return s
}

func (s survey) judgeRecovery(e examination) Finding {
	switch {
	case s.err != nil:
		return unknown(s.err, e.server.grants())
	case s.recovery.Remaining > 0:
		return Finding{Warn, (&backend.RecoveringError{Recovery: s.recovery}).Error(), "Wait: it ends by itself."}
	}
	return fine("the store grants leases")
}

// judgeStamps finds state that no term can replace, because it was written under a higher
// token than the name will get next. That next token is above the name's last one, and
// at least newToken, which the trial has just got for a new name.
func (s survey) judgeStamps(ctx context.Context, e examination, newToken int64) Finding {
	if s.err != nil {
		return unknown(s.err, e.server.grants())
	} else if newToken == 0 {
		return notTried
	}
	ahead := maps.Clone(s.stamps)
	maps.DeleteFunc(ahead, func(_ string, token int64) bool { return token <= newToken })
	res, err := e.store.Backend.Holders(ctx, backend.HoldersRequest{Names: slices.Collect(maps.Keys(ahead)), LastTokens: true})
	if err == nil && e.store.Etcd != nil {
		res.LastTokens, err = e.store.Etcd.Floors(ctx, slices.Collect(maps.Keys(ahead)))
	}
	if err != nil {
		return unknown(err, e.server.grants())
	}
	maps.DeleteFunc(ahead, func(name string, token int64) bool { return token <= res.LastTokens[name] })
	if len(ahead) == 0 {
		return fine("every checkpoint and run record can be replaced")
	}
	const shown = 5
	sorted := slices.Sorted(maps.Keys(ahead))
	return Finding{Fail,
		fmt.Sprintf("state has a higher token than the store now grants, so no term can replace it (names: %d): %q", len(sorted), sorted[:min(len(sorted), shown)]),
		"For each name, as for this one: " + e.server.mendStamp(sorted[0], ahead[sorted[0]])}
}
