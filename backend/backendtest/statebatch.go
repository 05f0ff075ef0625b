package backendtest

import (
	"maps"
	"slices"
	"strings"

	"github.com/simba-go/simba/backend"
)

// writeMany wants just the named writes accepted. The contract lets a batch leave more
// out, but one that does so with no lock in its way would be of no use.
func (c *client) writeMany(what string, accepted []string, writes ...backend.WriteStateRequest) {
	batcher := offered[backend.StateBatcher](c.t, c.states())
	res, err := batcher.WriteStates(c.t.ctx, backend.WriteStatesRequest{Writes: writes})
	c.t.skipIfUnsupported(err)
	c.t.must("WriteStates", err)
	same(c.t, "the writes accepted of "+what, slices.Sorted(slices.Values(res.Accepted)), slices.Sorted(slices.Values(accepted)))
}

// expectStates reads the names both ways. Those that want lacks must be empty.
func (c *client) expectStates(when string, names []string, want map[string]backend.State) {
	res, err := offered[backend.StateBatcher](c.t, c.states()).ReadStates(c.t.ctx, backend.ReadStatesRequest{Names: names, Slot: slot})
	c.t.must("ReadStates", err)
	same(c.t, "the names read "+when, slices.Sorted(maps.Keys(res.Results)), slices.Sorted(slices.Values(names)))
	for i, name := range names {
		state, found := want[name]
		same(c.t, "whether a batch finds "+name+" "+when, res.Results[name].Found, found)
		c.t.sameState("of "+name+" in a batch "+when, res.Results[name].State, state)
		if i < 10 {
			single := c.read(name, slot)
			c.t.sameState("of "+name+" "+when, single.State, state)
			same(c.t, "whether a batch lacks the store's time", res.Results[name].StoreTime.IsZero(), single.StoreTime.IsZero())
		}
	}
}

func stateBatches(t *trial) {
	c, names := t.open(), t.names("job", backend.MaxStateBatchNames)
	held, want := c.win(names...), map[string]backend.State{}
	values := []string{"", "plain", "\x00\xff\xfe'\\ \"$1 ", "1:2:3 "}
	for seq := range int64(2) {
		var writes []backend.WriteStateRequest
		for i, name := range names {
			value := values[(i+int(seq))%len(values)]
			if i%32 == 5 {
				value = strings.Repeat("\xf0", backend.MaxStateBytes)
			}
			write := backend.WriteStateRequest{Name: name, Slot: slot, State: stamped(held[name], seq+1, value)}
			if i%2 == 0 {
				write.Replaces = new(want[name].Stamp)
			}
			writes, want[name] = append(writes, write), write.State
		}
		c.writeMany("a full batch", names, writes...)
		c.writeMany("a batch that is repeated", names, writes...)
		c.expectStates("after a full batch", names, want)
	}
	same(t, "whether a batch wrote another slot", c.read(names[0], "other").Found, false)
}

func stateBatchRefusals(t *trial) {
	c, other, names := t.open(), t.open(), t.names("job", 9)
	fine, fresh, falls, conflicts, missing, released, foreign, wrongToken, never := names[0], names[1], names[2], names[3], names[4], names[5], names[6], names[7], names[8]
	held, want := c.win(fine, fresh, falls, conflicts, missing, released, wrongToken), map[string]backend.State{}
	for _, name := range []string{fine, falls, conflicts, released} {
		want[name] = stamped(held[name], 2, "kept")
		c.write(name, slot, want[name])
	}
	c.release(tokens{released: held[released]})
	maps.Copy(held, other.win(foreign))
	held[wrongToken]++
	held[never] = 1
	write := func(name string, seq int64, replaces *backend.Stamp) backend.WriteStateRequest {
		return backend.WriteStateRequest{Name: name, Slot: slot, State: stamped(held[name], seq, "new"), Replaces: replaces}
	}
	c.writeMany("a mixed batch", []string{fine, fresh},
		write(falls, 1, nil), write(fine, 3, nil), write(conflicts, 3, &backend.Stamp{}), write(missing, 3, &backend.Stamp{Token: held[missing], Seq: 2}),
		write(released, 2, nil), write(foreign, 1, nil), write(fresh, 3, &backend.Stamp{}), write(wrongToken, 1, nil), write(never, 1, nil))
	want[fine], want[fresh] = stamped(held[fine], 3, "new"), stamped(held[fresh], 3, "new")
	c.expectStates("after a mixed batch", names, want)

	batcher := offered[backend.StateBatcher](t, c.states())
	c.close()
	res, _ := batcher.WriteStates(t.ctx, backend.WriteStatesRequest{Writes: []backend.WriteStateRequest{write(fine, 4, nil), write(missing, 4, nil)}})
	same(t, "the writes accepted of a session that is over", len(res.Accepted), 0)
	other.expectStates("after the writer's session ended", names, want)
}
