package redis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/simba-go/simba/internal/store/redisnodes"
)

var (
	errOutdatedMap = errors.New("the client's map of the Cluster is out of date")
	// errOwnsNoSlot is the answer of a guessed primary that is none, and can be passed over.
	errOwnsNoSlot = errors.New("the server owns none of the slots that were tried")
)

// primary runs the scripts that concern a whole server. They use no key, but some services
// refuse a script without one. So it gives them a key that the server accepts.
type primary struct {
	Scripting
	cluster bool
	slots   []int
	// guessed says that the driver gave other servers the same slots, not knowing which has them.
	guessed bool
}

func (s *store) asPrimary(client Scripting) primary {
	p := primary{Scripting: client, cluster: s.cluster}
	if server, knows := client.(SlotServer); knows {
		p.slots = server.Slots()
	}
	return p
}

func (s *store) primaries(ctx context.Context) ([]primary, error) {
	clients, err := s.client.Primaries(ctx)
	if err != nil {
		return nil, driverError(err)
	}
	primaries := make([]primary, len(clients))
	for i, client := range clients {
		primaries[i] = s.asPrimary(client)
		if twin := slices.IndexFunc(primaries[:i], func(p primary) bool { return slices.Equal(p.slots, primaries[i].slots) }); twin >= 0 {
			primaries[twin].guessed, primaries[i].guessed = true, true
		}
	}
	return primaries, nil
}

func (s *store) askServer(ctx context.Context, server primary, script *script, args ...string) ([]string, error) {
	replies := s.send(ctx, server, local, []call{{script: script, args: args}})
	return replies[0].Values, firstError(replies)
}

// Run takes a batch of one call.
func (p primary) Run(ctx context.Context, batch Batch) []Reply {
	if !p.cluster {
		batch.Calls[0].Keys = []string{markerKey}
	}
	if !p.cluster || len(p.slots) == 0 {
		return p.Scripting.Run(ctx, batch)
	}
	failure := errOutdatedMap
	if p.guessed {
		failure = errOwnsNoSlot
	}
	for _, slot := range p.slots {
		batch.Calls[0].Keys = []string{redisnodes.KeyIn(slot)}
		replies := p.Scripting.Run(ctx, batch)
		if len(replies) != 1 || replies[0].Err == nil {
			return replies
		}
		switch err := replies[0].Err; {
		case strings.HasPrefix(err.Error(), "ASK "):
			failure = fmt.Errorf("a primary is handing its last slots to another (%w)", err)
		case !strings.HasPrefix(err.Error(), "MOVED "):
			return replies
		}
	}
	return []Reply{{Err: failure}}
}
