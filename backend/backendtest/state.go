package backendtest

import (
	"bytes"
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/simba-go/simba/backend"
)

const slot = "checkpoint"

func stamped(token, seq int64, value string) backend.State {
	return backend.State{Stamp: backend.Stamp{Token: token, Seq: seq}, Value: []byte(value)}
}

func (c *client) states() backend.StateStore {
	return offered[backend.StateStore](c.t, c.opened.Offered().StateStore)
}

func (t *trial) skipIfUnsupported(err error) {
	if errors.Is(err, errors.ErrUnsupported) {
		t.failf("%w: stored state: %w", errNotOffered, err)
	}
}

// tryWrite reports whether the store accepted the write or refused it as stale.
func (c *client) tryWrite(name, slot string, state backend.State) bool {
	var takeBack func()
	state.Value, takeBack = lend(c.t, "WriteState", state.Value)
	sent := time.Now()
	err := c.states().WriteState(c.t.ctx, backend.WriteStateRequest{Name: name, Slot: slot, State: state})
	c.t.skipIfUnsupported(err)
	if !errors.Is(err, backend.ErrStaleWrite) {
		c.returned("WriteState", sent, err)
	}
	takeBack()
	return err == nil
}

func (c *client) write(name, slot string, state backend.State) {
	if !c.tryWrite(name, slot, state) {
		c.returned("WriteState by the holder", time.Now(), backend.ErrStaleWrite)
	}
}

func (c *client) expectStale(why, name string, state backend.State) {
	if c.tryWrite(name, slot, state) {
		c.t.failf("WriteState accepted a write %s", why)
	}
}

// expectCannotWrite is for a session that is over.
func (c *client) expectCannotWrite(name string, state backend.State, cutOff bool) {
	ctx := c.t.ctx
	if cutOff {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.t.lease/4)
		defer cancel()
	}
	err := c.states().WriteState(ctx, backend.WriteStateRequest{Name: name, Slot: slot, State: state})
	if err == nil || !cutOff && !errors.Is(err, backend.ErrStaleWrite) && !errors.Is(err, backend.ErrSessionExpired) {
		c.t.failf("WriteState of a session that is over: got error %v, want ErrStaleWrite or ErrSessionExpired", err)
	}
}

func (c *client) read(name, slot string) backend.ReadStateResult {
	res, err := c.states().ReadState(c.t.ctx, backend.ReadStateRequest{Name: name, Slot: slot})
	c.t.skipIfUnsupported(err)
	c.t.must("ReadState", err)
	// Wide enough for a clock that is off, but not for a wrong unit or zone.
	if !res.StoreTime.IsZero() && time.Since(res.StoreTime).Abs() > 20*time.Minute {
		c.t.failf("ReadState gave the StoreTime %v at %v", res.StoreTime, time.Now())
	}
	res.State.Value = take(res.State.Value)
	return res
}

func (c *client) expectState(when, name, slot string, want backend.State) {
	res := c.read(name, slot)
	same(c.t, "whether state is found "+when, res.Found, true)
	c.t.sameState(when, res.State, want)
}

func (t *trial) sameState(when string, got, want backend.State) {
	same(t, "the stamp "+when, got.Stamp, want.Stamp)
	if !bytes.Equal(got.Value, want.Value) {
		t.failf("the value %s is %.40q (%d bytes), want %.40q (%d bytes)", when, got.Value, len(got.Value), want.Value, len(want.Value))
	}
}

func stateValues(t *trial) {
	c, name := t.open(), t.name("job")
	same(t, "whether state is found for a new name", c.read(name, slot).Found, false)
	held := c.win(name, t.name("Job"), t.longestName("z"))

	largest := make([]byte, backend.MaxStateBytes)
	for i := range largest {
		largest[i] = byte(i + i>>8)
	}
	for seq, value := range []string{"", "plain", "\x00\xff\xfe'\\ \x00", string(largest), "1:2:3 ", ""} {
		state := stamped(held[name], int64(seq), value)
		c.write(name, slot, state)
		c.expectState("after a write", name, slot, state)
		c.expectState("on a second read", name, slot, state)
	}
	same(t, "whether state is found in another slot", c.read(name, "other").Found, false)

	eachPlace := func(do func(name, slot string, state backend.State)) {
		for name, token := range held {
			for _, slot := range []string{"a", "token", "session", strings.Repeat("z", 32)} {
				do(name, slot, stamped(token, 1, name+slot))
			}
		}
	}
	eachPlace(c.write)
	eachPlace(func(name, slot string, want backend.State) { c.expectState("among other slots", name, slot, want) })
	c.expectHolds("after writes of state", held)
}

func stateStampOrder(t *trial) {
	c, name := t.open(), t.name("job")
	held := c.win(name)
	// Past 9 numbers and their text sort differently, and past 2^53 floats run together.
	for _, seq := range []int64{1, 10, 1<<53 + 1, math.MaxInt64} {
		state := stamped(held[name], seq, "kept")
		c.write(name, slot, state)
		c.write(name, slot, state)
		c.expectStale("with a lower sequence number", name, stamped(held[name], seq-1, "late"))
		c.expectState("after a late write", name, slot, state)
	}

	c.release(held)
	token := c.winAfter(held)[name]
	c.write(name, slot, stamped(token, 0, "a new term counts anew"))
	const writers = 6
	t.inParallel(writers, func(i int) { c.tryWrite(name, slot, stamped(token, int64(writers-i), strings.Repeat("x", i))) })
	c.expectState("after simultaneous writes", name, slot, stamped(token, writers, ""))
}

func stateCompareAndSet(t *trial) {
	c, name := t.openRecovering(), t.name("job")
	held := c.win(name)
	swap := func(replaces backend.Stamp, state backend.State) error {
		err := c.states().WriteState(t.ctx, backend.WriteStateRequest{Name: name, Slot: slot, State: state, Replaces: &replaces})
		t.skipIfUnsupported(err)
		return err
	}
	expectConflict := func(what string, err error, stored backend.Stamp) {
		if conflict, ok := errors.AsType[*backend.StampConflictError](err); !ok || conflict.Stored != stored {
			t.failf("a write %s: got error %v, want a conflict with %+v", what, err, stored)
		}
	}
	first, second := stamped(held[name], 1, "first"), stamped(held[name], 2, "second")
	expectConflict("over a value that is not there", swap(first.Stamp, second), backend.Stamp{})
	same(t, "whether state is found after a conflict", c.read(name, slot).Found, false)
	for range 2 {
		t.must("a write to an empty slot", swap(backend.Stamp{}, first))
	}
	expectConflict("to a slot that is no longer empty", swap(backend.Stamp{}, second), first.Stamp)
	t.must("a write over the stored value", swap(first.Stamp, second))
	expectConflict("whose stamp falls", swap(second.Stamp, first), second.Stamp)

	c.release(held)
	err := swap(second.Stamp, stamped(held[name], 3, "no"))
	if !errors.Is(err, backend.ErrStaleWrite) || errors.As(err, new(*backend.StampConflictError)) {
		t.failf("a write after Release: got error %v, want ErrStaleWrite and no conflict", err)
	}
	third := stamped(c.winAfter(held)[name], 1, "third")
	expectConflict("over a value that has been replaced", swap(first.Stamp, third), second.Stamp)
	c.expectState("after conflicts", name, slot, second)
	t.must("a write over the last term's value", swap(second.Stamp, third))
	c.expectState("after a compare-and-set", name, slot, third)
}

func stateNeedsLease(t *trial) {
	c, other, name := t.open(), t.open(), t.name("job")
	c.expectStale("for a name that was never held", name, stamped(1, 1, "no"))
	same(t, "whether state is found after a refused write", c.read(name, slot).Found, false)

	first := c.win(name)
	kept := stamped(first[name], 1, "kept")
	c.write(name, slot, kept)
	c.expectStale("with a token above the lease's", name, stamped(first[name]+1, 2, "no"))
	other.expectStale("from a session that is not the holder", name, stamped(first[name], 2, "no"))
	c.release(first)
	c.expectStale("after Release", name, stamped(first[name], 2, "no"))
	second := c.winAfter(first)
	c.expectStale("with the token of the session's earlier term", name, stamped(first[name], 2, "no"))
	c.close()
	c.expectCannotWrite(name, stamped(second[name], 2, "no"), false)

	other.winAfter(second)
	other.expectState("after refused writes, two terms later", name, slot, kept)
}

// The holder keeps writing while its lease passes to another.
func stateHandover(t *trial) {
	clients, name := t.openMany(2), t.name("job")
	held := clients[0].win(name)
	for term := range 4 {
		holder, successor := clients[term%2], clients[1-term%2]
		token := held[name]
		last := stamped(token, 1, "value")
		holder.write(name, slot, last)
		var inherited backend.State
		handedOver := make(chan struct{})
		t.together(func() {
			for next := stamped(token, 2, "value"); ; next.Stamp.Seq++ {
				late := isClosed(handedOver)
				if !holder.tryWrite(name, slot, next) {
					return
				}
				if last = next; late {
					t.failf("WriteState accepted a write after the lease had passed to another")
				}
				t.pause(50*time.Microsecond, "the handover")
			}
		}, func() {
			holder.release(held)
			held = successor.winAfter(held)
			inherited = successor.read(name, slot).State
			close(handedOver)
		})
		t.sameState("that a new holder read, against the last accepted write,", inherited, last)
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func stateAfterExpiry(t *trial) {
	successor, c, name := t.open(), t.openShort(), t.name("job")
	held := c.win(name)
	kept := stamped(held[name], 1, "kept")
	c.write(name, slot, kept)
	t.expire(c, name)
	c.expectCannotWrite(name, stamped(held[name], 2, "no"), t.abandon != nil)
	successor.expectState("without the lease", name, slot, kept)
	successor.winAfter(held)
	successor.expectState("after its writer expired", name, slot, kept)
}
