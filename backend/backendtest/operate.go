package backendtest

import (
	"maps"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

func (t *trial) list(req backend.ListRequest) backend.ListResult {
	res, err := offered[backend.Lister](t, t.store).List(t.ctx, req)
	t.must("List", err)
	if req.Prefix != "" {
		same(t, "the names that List calls damaged", res.Damaged, nil)
	}
	return res
}

// The first name has the prefix. The others would match it as a pattern, without
// regard to case, or in their middle.
func prefixedNames(t *trial) (prefix string, names []string) {
	prefix = t.name("a_b.")
	return prefix, []string{prefix + "job", t.name("axb.job"), t.name("a_bxjob"), t.name("A_B.job"), t.name(prefix)}
}

func list(t *trial) {
	same(t, "the holders listed under a new prefix", t.list(backend.ListRequest{Prefix: t.prefix}).Holders, nil)
	metadata := map[string]string{"host": "a&b=c d"}
	c, idle, closed := t.open(), t.openWith(backend.OpenRequest{LeaseDuration: longLease, Metadata: metadata}), t.open()
	prefix, names := prefixedNames(t)
	held := c.win(names...)
	c.join(names...)
	c.release(c.win(prefix + "released"))
	c.join(prefix + "left")
	c.leave(prefix + "left")
	closed.win(prefix + "closed")
	closed.join(prefix+"closed", names[0])
	closed.close()

	res := t.list(backend.ListRequest{Prefix: prefix})
	same(t, "the listed holders", grantsOf(res.Holders), c.grants(tokens{names[0]: held[names[0]]}))
	same(t, "the listed members", rosterOf(res.Members), roster{names[0]: ids(c)})
	same(t, "the states listed without a slot", res.States, nil)
	same(t, "the listed metadata of a session that holds nothing", res.Sessions[idle.id].Metadata, metadata)
	for id, want := range map[string]bool{c.id: true, closed.id: false} {
		_, listed := res.Sessions[id]
		same(t, "whether a session is listed, as it should be while it is open", listed, want)
	}

	res = t.list(backend.ListRequest{})
	for name, want := range c.grants(held) {
		same(t, "a holder listed without a prefix", grantOf(res.Holders[name]), want)
		same(t, "the members listed without a prefix", rosterOf(res.Members)[name], ids(c))
	}
}

func listStates(t *trial) {
	offered[backend.Lister](t, t.store)
	c := t.open()
	prefix, names := prefixedNames(t)
	free, elsewhere := prefix+"released", prefix+"elsewhere"
	names = append(names, free)
	held := c.win(append(names, elsewhere)...)
	for _, name := range names {
		c.write(name, slot, stamped(held[name], 7, "\x00"+name))
	}
	c.write(elsewhere, "other", stamped(held[elsewhere], 7, "other"))
	c.release(tokens{free: held[free]})

	states := t.list(backend.ListRequest{Prefix: prefix, Slot: slot}).States
	same(t, "the names with listed state", slices.Sorted(maps.Keys(states)), []string{names[0], free})
	for name, state := range states {
		t.sameState("in a listing", state, stamped(held[name], 7, "\x00"+name))
	}
	same(t, "the states listed without a slot", t.list(backend.ListRequest{Prefix: prefix}).States, nil)
}

func listAfterExpiry(t *trial) {
	offered[backend.Lister](t, t.store)
	c, name := t.openShort(), t.name("job")
	c.join(name)
	c.win(name)
	over := t.cutOff(c)
	t.awaitEnd("the listed session", c.promise, over, func() sighting {
		t.pause(4*t.pollInterval(), "the next listing") // A listing may be slow.
		info, listed := t.list(backend.ListRequest{Prefix: t.prefix}).Sessions[c.id]
		return sighting{listed, info.Remaining}
	})
	t.sleepUntil(over)
	res := t.list(backend.ListRequest{Prefix: t.prefix})
	same(t, "the holders listed after expiry", res.Holders, nil)
	same(t, "the members listed after expiry", res.Members, nil)
}

// breakLease returns the placeholder's id, if it asks for one.
func (t *trial) breakLease(name string, token int64, reserve bool) string {
	res, err := offered[backend.Breaker](t, t.store).Break(t.ctx, backend.BreakRequest{Lease: backend.Lease{Name: name, Token: token}, Reserve: reserve})
	t.must("Break", err)
	same(t, "whether Break took the lease from its holder", res.Freed, true)
	same(t, "whether Break reserved the name", res.ReservedBy != "", reserve)
	return res.ReservedBy
}

func (t *trial) expectReserved(when, name, placeholder string, rivals ...*client) {
	same(t, "the holder of a reserved name "+when, t.holders(backend.HoldersRequest{Names: []string{name}})[name].Session, placeholder)
	for _, rival := range rivals {
		if a := rival.acquire(name)[0]; a.Outcome != backend.Held {
			t.failf("Acquire of a reserved name %s = %+v, want Held", when, a)
		}
	}
}

func reservation(t *trial) {
	c, successor, name := t.openRecovering(), t.open(), t.name("job")
	held := c.win(name, t.name("other"))
	taken := tokens{name: held[name]}
	delete(held, name)
	placeholder := t.breakLease(name, taken[name], true)
	same(t, "the leases that KeepAlive lists after Break", c.keepAlive([]string{name, t.name("other")}, nil).leases, held)
	// A store that counts no time of its own may give the placeholder a full lease instead.
	if reserved := c.report(nil, name).Reserved; len(reserved) > 0 || t.clockTokens {
		same(t, "what KeepAlive calls Reserved", reserved, []backend.Lease{{Name: name, Token: taken[name]}})
	}
	t.expectReserved("after Break", name, placeholder, c, successor)
	if c.opened.Offered().StateStore != nil {
		c.expectStale("after Break", name, stamped(taken[name], 1, "no"))
	}

	shown := t.holders(backend.HoldersRequest{Names: []string{name}})[name]
	same(t, "the placeholder after a second Break", t.breakLease(name, shown.Token, true), placeholder)
	successor.release(taken)
	c.release(tokens{name: taken[name] - 1})
	t.expectReserved("after the wrong releases", name, placeholder, successor)

	same(t, "what the holder's Release calls lost", c.release(taken).Lost, []string{name})
	won := successor.winAfter(taken)
	c.release(taken)
	successor.expectHolds("after the last holder repeated its Release", won)

	t.breakLease(name, won[name], true)
	t.breakLease(name, t.holders(backend.HoldersRequest{Names: []string{name}})[name].Token, false)
	c.winAfter(won)
}

// The holder's session lives on, but it never releases the lease.
func reservationRunsOut(t *trial) {
	successor, name := t.openRecovering(), t.name("job")
	c := t.openShort()
	held := c.win(name)
	promise := c.keepAlive(held.names(), nil).promise
	t.breakLease(name, held[name], true)
	for {
		c.keepAlive(held.names(), nil)
		if a := successor.acquire(name)[0]; owns(a) {
			if t.within(time.Now(), promise) {
				t.failf("a reserved name was granted %v before the holder's deadline", time.Until(promise))
			}
			t.expectRise(name, held[name], a.Token)
			return
		}
		successor.keepAlive(nil, nil)
		t.pause(2*t.pollInterval(), "the reservation to run out")
	}
}

func breakByToken(t *trial) {
	breaker := offered[backend.Breaker](t, t.store)
	expectBreak := func(what, name string, token int64, freed bool) {
		res, err := breaker.Break(t.ctx, backend.BreakRequest{Lease: backend.Lease{Name: name, Token: token}})
		t.must("Break", err)
		same(t, "whether Break freed "+what, res.Freed, freed)
	}
	c, successor, name := t.open(), t.open(), t.name("job")
	expectBreak("a name that was never held", name, 1, false)
	held := c.win(name, t.name("Job"))
	expectBreak("a lease with another token", name, held[name]+1, false)
	c.expectHolds("after a Break with another token", held)

	broken := tokens{name: held[name]}
	delete(held, name)
	expectBreak("a lease with its token", name, broken[name], true)
	expectBreak("a lease twice", name, broken[name], false)
	same(t, "the leases that KeepAlive lists after Break", c.keepAlive([]string{name}, nil).leases, held)
	t.expectFree("after Break", name)

	won := successor.winAfter(broken)
	expectBreak("the next holder's lease with the old token", name, broken[name], false)
	c.release(broken)
	c.close()
	successor.expectHolds("after the broken holder's Release and Close", won)
	successor.close()
	expectBreak("the lease of a closed session", name, won[name], false)
}
