package backendtest

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/backend"
)

func (c *client) controls() backend.ControlStore {
	return offered[backend.ControlStore](c.t, c.opened.Offered().ControlStore)
}

func newControl(value string) backend.Control {
	return backend.Control{Version: 1 + rand.Int64N(1<<53-1), Value: []byte(value)}
}

// newControlKey gives a key that is removed at the end of the trial.
func (c *client) newControlKey() string {
	key := backend.NewSessionID()
	c.t.atEnd(func() {
		if res, err := c.controls().ReadControls(c.t.ctx, backend.ReadControlsRequest{Key: key}); err == nil {
			_ = c.controls().WriteControl(c.t.ctx, backend.WriteControlRequest{Key: key, Control: newControl(""), Replaces: res.Controls[key].Version})
		}
	})
	return key
}

// tryControl reports whether the store accepted the write or refused it as stale.
func (c *client) tryControl(key string, control backend.Control, replaces int64) bool {
	var takeBack func()
	control.Value, takeBack = lend(c.t, "WriteControl", control.Value)
	err := c.controls().WriteControl(c.t.ctx, backend.WriteControlRequest{Key: key, Control: control, Replaces: replaces})
	c.t.skipIfUnsupported(err)
	if !errors.Is(err, backend.ErrStaleWrite) {
		c.t.must("WriteControl", err)
	}
	takeBack()
	return err == nil
}

func (c *client) readControls(req backend.ReadControlsRequest) backend.ReadControlsResult {
	res, err := c.controls().ReadControls(c.t.ctx, req)
	c.t.skipIfUnsupported(err)
	c.t.must("ReadControls", err)
	if req.Key == "" && res.Revision == "" {
		c.t.failf("ReadControls gave no revision")
	}
	if !res.StoreTime.IsZero() && time.Since(res.StoreTime).Abs() > 20*time.Minute {
		c.t.failf("ReadControls says that the store's time is %v", res.StoreTime)
	}
	return res
}

// expectControl reads a control in each way. The zero one stands for none.
func (c *client) expectControl(when, key string, want backend.Control, earlierRevision string) (revision string) {
	all := c.readControls(backend.ReadControlsRequest{Unless: earlierRevision})
	if all.Revision == earlierRevision {
		c.t.failf("the revision of the controls is still %q %s", earlierRevision, when)
	}
	one := c.readControls(backend.ReadControlsRequest{Key: key})
	reads := map[string]map[string]backend.Control{"among all": all.Controls, "alone": one.Controls}
	if _, lists := c.t.store.(backend.Lister); lists {
		reads["in a listing"] = c.t.list(backend.ListRequest{Prefix: c.t.prefix, Controls: true}).Controls
	}
	for how, controls := range reads {
		got, found := controls[key]
		if found != (want.Version != 0) || got.Version != want.Version || !bytes.Equal(got.Value, want.Value) {
			c.t.failf("the control read %s %s: got %.100v (found: %v), want %.100v", how, when, got, found, want)
		}
	}
	if len(one.Controls) > 1 {
		c.t.failf("ReadControls gave %d controls for one key", len(one.Controls))
	}
	return all.Revision
}

func controlsCompareAndSet(t *trial) {
	reader, writer := t.open(), t.open()
	key := reader.newControlKey()
	revision := reader.expectControl("before any write", key, backend.Control{}, "")
	expect := func(what string, control backend.Control, replaces int64, accepted bool) {
		same(t, "whether the store accepted "+what, writer.tryControl(key, control, replaces), accepted)
	}
	first, second := newControl("\x00\xff'\\ \"$1 :"), newControl(string(bytes.Repeat([]byte{0xf0}, backend.MaxControlBytes)))
	expect("a write that replaces a missing control", first, 7, false)
	expect("a first write", first, 0, true)
	expect("a first write again", first, 0, true)
	expect("another first write", second, 0, false)
	revision = reader.expectControl("after the first write", key, first, revision)
	expect("a second write", second, first.Version, true)
	expect("a late copy of the first write", first, 0, false)
	expect("a removal of the first write", newControl(""), first.Version, false)
	revision = reader.expectControl("after the second write", key, second, revision)

	writer.close()
	writer = t.open()
	reader.expectControl("after its writer's session", key, second, "")
	removal := newControl("")
	expect("a removal", removal, second.Version, true)
	expect("a removal again", removal, second.Version, true)
	expect("a late copy of the second write", second, first.Version, false)
	revision = reader.expectControl("after its removal", key, backend.Control{}, revision)
	third := newControl("anew")
	expect("a write after a removal", third, 0, true)
	reader.expectControl("when it is written anew", key, third, revision)

	// Other checks may be writing too, so one calm moment is enough.
	for {
		before := reader.readControls(backend.ReadControlsRequest{}).Revision
		if writer.readControls(backend.ReadControlsRequest{Unless: before}).Revision == before {
			return
		}
		t.pause(t.pollInterval(), "two sessions to read the same revision of the controls")
	}
}

func controlsHaveOneWinner(t *trial) {
	clients := t.openMany(4)
	key := clients[0].newControlKey()
	var stored backend.Control
	for range 10 {
		var winners atomic.Int32
		replaces := stored.Version
		t.inParallel(len(clients), func(i int) {
			if control := newControl(clients[i].id); clients[i].tryControl(key, control, replaces) && winners.Add(1) == 1 {
				stored = control
			}
		})
		same(t, "how many of the writes that replace one version were accepted", winners.Load(), 1)
		clients[1].expectControl("after a race", key, stored, "")
	}
}

func controlHints(t *trial) {
	w, writer := t.openWatcher(t.name("job")), t.open()
	key := writer.newControlKey()
	w.watches.Watch(backend.WatchRequest{Controls: true})
	await := func(what string) {
		if !w.awaitHint(backend.Hint{Kind: backend.HintControls}) {
			t.tooSlowf("no hint came for %s", what)
		}
	}
	w.readControls(backend.ReadControlsRequest{})
	await("a watch of the controls that took effect")
	var replaces int64
	for _, value := range []string{"new", "changed", "changed again", ""} {
		w.readControls(backend.ReadControlsRequest{})
		w.takeHints()
		control := newControl(value)
		same(t, "whether the store accepted a write", writer.tryControl(key, control, replaces), true)
		await("the control " + value)
		replaces = control.Version
	}
}

func stateIsDeleted(t *trial) {
	c, other, names := t.open(), t.open(), t.names("job", 5)
	gone, empty, kept, released, foreign := names[0], names[1], names[2], names[3], names[4]
	held := c.win(gone, empty, kept, released)
	held[foreign] = other.win(foreign)[foreign]
	for _, name := range []string{gone, kept, released} {
		c.write(name, slot, stamped(held[name], 5, "value"))
	}
	c.write(gone, "other", stamped(held[gone], 5, "value"))
	other.write(foreign, slot, stamped(held[foreign], 5, "value"))
	c.release(tokens{released: held[released]})
	remove := func(of tokens) error {
		var req backend.DeleteStateRequest
		for name, token := range of {
			req.Leases = append(req.Leases, backend.Lease{Name: name, Token: token})
		}
		return c.controls().DeleteState(t.ctx, req)
	}
	for name, token := range (tokens{kept: held[kept] + 1, released: held[released], foreign: held[foreign]}) {
		if err := remove(tokens{name: token}); !errors.Is(err, backend.ErrStaleWrite) {
			t.failf("DeleteState of %s, which is not held with that token: got error %v, want ErrStaleWrite", name, err)
		}
	}
	for range 2 {
		t.must("DeleteState", remove(tokens{gone: held[gone], empty: held[empty]}))
	}
	for name, want := range map[string]bool{gone: false, kept: true, released: true, foreign: true} {
		same(t, "whether "+name+" has state after DeleteState", c.read(name, slot).Found, want)
	}
	same(t, "whether another slot outlived DeleteState", c.read(gone, "other").Found, false)
	other.expectRefused(c, tokens{gone: held[gone]})
	c.write(gone, slot, stamped(held[gone], 1, "anew"))
	c.release(tokens{empty: held[empty]})
	if next := other.win(empty)[empty]; next <= held[empty] {
		t.failf("the token after DeleteState is %d, but %d was granted before", next, held[empty])
	}
}
