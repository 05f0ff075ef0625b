package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/clock"
)

const (
	// maxPipeline bounds what is sent with a script's whole source after NOSCRIPT.
	maxPipeline = 2048
	maxResends  = 6
)

var errBadReply = errors.New("redis: a script's reply is malformed")

type call struct {
	script     *script
	keys, args []string
}

// durability says what calls need before they count, if so configured.
type durability uint8

const (
	local durability = 0
	// replicated calls wait for the replicas.
	replicated durability = 1
	// identified calls note their server, which the Sentinels can then be asked about.
	identified              durability = 2
	replicatedAndIdentified            = replicated | identified
)

// run returns a reply for each call, and fails if any call did.
func (s *store) run(ctx context.Context, d durability, calls ...call) ([]Reply, error) {
	replies := s.send(ctx, s.client, d, calls)
	if err := firstError(replies); err != nil {
		return nil, err
	}
	return replies, s.confirmed(d, replies)
}

func firstError(replies []Reply) error {
	for _, reply := range replies {
		if reply.Err != nil {
			return driverError(reply.Err)
		}
	}
	return nil
}

func (s *store) confirmed(d durability, replies []Reply) error {
	if d&replicated == 0 || s.waitReplicas == 0 {
		return nil
	}
	for _, reply := range replies {
		if reply.WaitErr != nil {
			return driverError(fmt.Errorf("waiting for replicas: %w", reply.WaitErr))
		}
		if reply.Replicas < s.waitReplicas {
			return fmt.Errorf("redis: %d of the %d replicas that wait-replicas asks for confirmed the write within %v",
				reply.Replicas, s.waitReplicas, s.waitTimeout)
		}
	}
	return nil
}

// send returns a reply for each call, whatever fails.
func (s *store) send(ctx context.Context, client Scripting, d durability, calls []call) []Reply {
	if len(calls) == 0 {
		return nil
	}
	if len(calls) <= maxPipeline {
		return s.pipeline(ctx, client, d, calls, 0)
	}
	replies := make([]Reply, 0, len(calls))
	for part := range slices.Chunk(calls, maxPipeline) {
		replies = append(replies, s.pipeline(ctx, client, d, part, 0)...)
	}
	return replies
}

// pipeline sends the calls, and then again those that a server turned away unrun.
func (s *store) pipeline(ctx context.Context, client Scripting, d durability, calls []call, resends int) []Reply {
	if err := cmp.Or(s.invalid, ctx.Err()); err != nil {
		return slices.Repeat([]Reply{{Err: err}}, len(calls))
	}
	batch := Batch{Calls: make([]Call, len(calls))}
	if d&replicated != 0 {
		batch.WaitReplicas, batch.WaitTimeout = s.waitReplicas, s.waitTimeout
	}
	for i, c := range calls {
		batch.Calls[i] = Call{Command: "EVALSHA", Script: c.script.digest(), Keys: c.keys, Args: c.args}
		if resends > 0 {
			batch.Calls[i].Command, batch.Calls[i].Script = "EVAL", c.script.source()
		}
	}
	var replies []Reply
	if d&identified != 0 && s.sentinels != nil {
		replies = runIdentified(ctx, client, batch)
	} else {
		replies = client.Run(ctx, batch)
	}
	if len(replies) != len(calls) {
		return slices.Repeat([]Reply{{Err: fmt.Errorf("the adapter gave %d replies to %d calls", len(replies), len(calls))}}, len(calls))
	}

	var again []call
	var places []int
	for i := range replies {
		if replies[i].Err == nil {
			continue
		}
		switch code, _, _ := strings.Cut(replies[i].Err.Error(), " "); {
		case (code == "MOVED" || code == "CROSSSLOT") && !s.cluster:
			replies[i].Err = backend.Refused(fmt.Errorf("the server is part of a Cluster; use a cluster client or a redis+cluster:// URL (%w)", replies[i].Err))
		case code == "NOSCRIPT", code == "MOVED", code == "ASK", code == "TRYAGAIN":
			again, places = append(again, calls[i]), append(places, i)
		}
	}
	if len(again) == 0 || resends == maxResends {
		return replies
	}
	if resends > 0 {
		_ = clock.Pause(ctx, time.Millisecond<<resends)
	}
	for i, reply := range s.pipeline(ctx, client, d, again, resends+1) {
		replies[places[i]] = reply
	}
	return replies
}

// cut divides keys among calls of a script. Each call gets the extra keys after
// its own, and the args followed by its part of perKey, which may be nil.
func (s *store) cut(script *script, keys, extra, args, perKey []string) []call {
	piece := script.piece
	if s.bySlot {
		piece, extra = 1, nil
	}
	calls := make([]call, 0, (len(keys)+piece-1)/piece)
	for from := 0; from < len(keys); from += piece {
		to := min(from+piece, len(keys))
		c := call{script: script, keys: append(keys[from:to:to], extra...), args: args}
		if perKey != nil {
			c.args = slices.Concat(args, perKey[from:to])
		}
		calls = append(calls, c)
	}
	return calls
}

// answers joins the replies to calls that have one answer for each of n keys.
func answers(replies []Reply, n int) ([]string, error) {
	var all []string
	for _, reply := range replies {
		switch {
		case len(reply.Values) == 0:
			return nil, backend.ErrSessionExpired
		case all == nil:
			all = reply.Values
		default:
			all = append(all, reply.Values...)
		}
	}
	if len(all) != n {
		return nil, errBadReply
	}
	return all, nil
}

// ask runs a script that needs no session, and returns an answer for each key.
func (s *store) ask(ctx context.Context, script *script, keys []string, args ...string) ([]string, error) {
	replies, err := s.run(ctx, local, s.cut(script, keys, nil, args, nil)...)
	if err != nil {
		return nil, err
	}
	return answers(replies, len(keys))
}
