package redis

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Sentinels is the Sentinels that watch a primary; see [WithSentinels]. It must be safe
// for concurrent use. Package goredis has one, which serves beside any driver.
type Sentinels interface {
	// Vouch fails unless, after the call began, a majority of all the Sentinels named
	// the server with this run id as the primary. For those that it cannot ask, it may
	// go by what the others have heard from them within maxAge. It then returns the age
	// of the oldest such report, and otherwise 0.
	Vouch(ctx context.Context, runID string, maxAge time.Duration) (age time.Duration, err error)
}

// sentinelUser is an adapter that can find the primary through the Sentinels of [WithSentinels].
type sentinelUser interface{ UseSentinels(Sentinels) }

// maxVouchAge limits the age of what one Sentinel reports of another. They announce
// themselves to each other every two seconds.
const maxVouchAge = 3 * time.Second

var errServerChanged = errors.New("redis: the primary changed during the call")

// vouch asks the Sentinels, if there are any and the server does not hide its identity.
func (s *store) vouch(ctx context.Context, runID string, maxAge time.Duration) (time.Duration, error) {
	if s.sentinels == nil || runID == "" {
		return 0, nil
	}
	age, err := s.sentinels.Vouch(ctx, runID, min(maxAge, maxVouchAge))
	if err != nil {
		return 0, fmt.Errorf("redis: %w", err)
	}
	return age, nil
}

// vouchFor says that the server which gave [identified] replies was still the primary
// afterwards. If that is known only for an earlier time, it returns how much earlier.
func (s *session) vouchFor(ctx context.Context, replies []Reply) (time.Duration, error) {
	for _, reply := range replies {
		if reply.runID != replies[0].runID {
			return 0, errServerChanged
		}
	}
	return s.vouchForServer(ctx, replies[0].runID)
}

func (s *session) vouchForServer(ctx context.Context, runID string) (time.Duration, error) {
	return s.store.vouch(ctx, runID, s.remaining/2)
}

// runIdentified runs a batch, and notes in each reply which server gave it. The server
// is asked at both ends, since a driver may finish a pipeline on another connection.
func runIdentified(ctx context.Context, client Scripting, batch Batch) []Reply {
	identify := Call{Command: "EVAL", Script: runIDScript.source(), Keys: []string{markerKey}}
	batch.Calls = append(append([]Call{identify}, batch.Calls...), identify)
	replies := client.Run(ctx, batch)
	if len(replies) != len(batch.Calls) {
		return nil
	}
	ends := []Reply{replies[0], replies[len(replies)-1]}
	replies = replies[1 : len(replies)-1]
	runIDs, err := answers(ends, len(ends))
	if failure := errors.Join(ends[0].Err, ends[1].Err); failure != nil {
		err = failure
	} else if err != nil || runIDs[0] != runIDs[1] {
		err = errServerChanged
	}
	for i := range replies {
		if err == nil {
			replies[i].runID = runIDs[0]
		} else if replies[i].Err == nil {
			replies[i].Err = err
		}
	}
	return replies
}
