package backendtest

import (
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

// renew extends one lease of a short session.
func (c *client) renew(name string) renewal {
	promise := c.promise
	r := c.keepAlive([]string{name}, nil)
	if _, listed := r.leases[name]; !listed {
		c.t.endedBy("the lease "+name, promise)
		c.t.tooSlowf("%s ran out before it was renewed", name)
	}
	return r
}

// endedBy takes note that something has just been seen to have ended.
func (t *trial) endedBy(what string, promise time.Time) {
	if now := time.Now(); t.within(now, promise) {
		t.failf("%s ended %v before the Remaining that its session was given", what, promise.Sub(now))
	}
}

// cutOff leaves a session to expire, and returns by when it must have.
func (t *trial) cutOff(c *client) (over time.Time) {
	if t.abandon != nil {
		t.abandon(c.session)
		c.lastCall = time.Now()
	}
	return c.lastCall.Add(c.life + t.slack + t.lease/5)
}

// sighting is one look at something that is about to expire.
type sighting struct {
	present   bool
	remaining time.Duration
}

// awaitEnd looks until something is gone. It must last until the promise, be gone
// by over, and report a remaining time that fits both, if it reports one.
func (t *trial) awaitEnd(what string, promise, over time.Time, look func() sighting) {
	for ; ; t.pause(t.pollInterval(), what+" to expire") {
		sent := time.Now()
		seen := look()
		switch {
		case !seen.present:
			t.endedBy(what, promise)
			return
		case sent.After(over):
			t.tooSlowf("%s is still there %v after it should have expired", what, sent.Sub(promise))
		case seen.remaining == 0:
		case seen.remaining < 0 || t.within(time.Now().Add(seen.remaining), promise) || sent.Add(seen.remaining).After(over):
			t.failf("%s has a Remaining of %v, but ends in %v to %v", what, seen.remaining, promise.Sub(sent), over.Sub(sent))
		}
	}
}

func (t *trial) lookAtHolder(name string) func() sighting {
	return func() sighting {
		holder, held := t.holders(backend.HoldersRequest{Names: []string{name}})[name]
		return sighting{held, holder.Remaining}
	}
}

// tryTakeover looks at a lease by asking for it.
func (c *client) tryTakeover(name string, token int64) func() sighting {
	return func() sighting {
		a := c.acquire(name)[0]
		if owns(a) {
			c.t.expectRise(name, token, a.Token)
		}
		return sighting{!owns(a), a.Holder.Remaining}
	}
}

// expire lets a session that holds a name run out, with nobody taking over.
func (t *trial) expire(c *client, name string) {
	over := t.cutOff(c)
	t.awaitEnd("the holder of "+name, c.promise, over, t.lookAtHolder(name))
	t.sleepUntil(over)
}

func expiryFreesLeases(t *trial) {
	rival, holder, name := t.open(), t.openShort(), t.name("job")
	token := holder.win(name)[name]
	t.awaitEnd("the lease", holder.promise, t.cutOff(holder), rival.tryTakeover(name, token))
	same(t, "the holder after a takeover", t.holders(backend.HoldersRequest{Names: []string{name}})[name].Session, rival.id)
}

func expiryEndsMemberships(t *trial) {
	staying, expiring, group := t.open(), t.openShort(), t.name("group")
	staying.join(group)
	expiring.join(group)
	promise := expiring.keepAlive(nil, []string{group}).promise
	t.awaitEnd("the membership", promise, t.cutOff(expiring), func() sighting {
		for _, member := range t.members(group)[group] {
			if member.Session == expiring.id {
				return sighting{true, member.Remaining}
			}
		}
		return sighting{}
	})
	t.expectMembers("after one expired", roster{group: ids(staying)}, group)
}

func expiryIsFinal(t *trial) {
	c, name := t.openShort(), t.name("job")
	c.join(name)
	token := c.win(name)[name]
	t.expire(c, name)
	c.expectOver(backend.Lease{Name: name, Token: token}, name, t.abandon != nil)
}

// keepUp calls renew at the session's pace until a time has passed.
func (c *client) keepUp(until time.Time, renew func()) {
	for time.Now().Before(until) {
		c.t.pause(c.renewInterval, "the next keep-alive")
		renew()
	}
}

func keepAliveExtends(t *trial) {
	rival, c, name := t.open(), t.openShort(), t.name("job")
	listed := []string{name}
	held, promise := c.win(name), c.promise
	c.join(name)
	c.keepUp(time.Now().Add(c.life+t.slack+t.lease/4), func() {
		r := c.keepAlive(listed, listed)
		a, members := rival.acquire(name)[0], t.members(name)
		if !t.within(time.Now(), promise) {
			t.tooSlowf("a keep-alive came too late")
		}
		same(t, "the leases that KeepAlive lists", r.leases, held)
		same(t, "the groups that KeepAlive lists", r.groups, listed)
		t.expectHeld(name, a, grant{c.id, held[name]})
		same(t, "Members while keep-alives go on", rosterOf(members), roster{name: ids(c)})
		promise = r.promise
	})
}

// What keep-alives leave out may last or lapse, but never lapses and returns.
func keepAliveRevivesNothing(t *trial) {
	c, name := t.openShort(), t.name("job")
	listed := []string{name}
	c.win(name)
	c.join(name)
	c.keepUp(time.Now().Add(c.life+t.lease/4), func() { c.keepAlive(nil, nil) })

	look := func() [2]bool { return [2]bool{t.lookAtHolder(name)().present, len(t.members(name)) > 0} }
	before := look()
	r := c.keepAlive(listed, listed)
	reported, after := [2]bool{len(r.leases) > 0, slices.Contains(r.groups, name)}, look()
	if !t.within(time.Now(), r.promise) {
		t.tooSlowf("the session ran out")
	}
	for i, what := range []string{"lease", "membership"} {
		if reported[i] && !before[i] || reported[i] != after[i] {
			t.failf("an unlisted %s: present %t, then reported by KeepAlive %t, then present %t", what, before[i], reported[i], after[i])
		}
	}
}

func grantOutlastsKeepAlives(t *trial) {
	rival, c := t.open(), t.openShort()
	again, after, during := t.name("again"), t.name("after"), t.name("during")
	held, promises := c.win(again), map[string]time.Time{}
	c.keepUp(time.Now().Add(t.lease/3), func() { promises[again] = c.keepAlive(nil, nil).promise })

	// No keep-alive has listed these two, so only Acquire can make them last.
	promises[after] = promises[again]
	for i, a := range c.acquire(again, after) {
		held[[]string{again, after}[i]] = a.Token
	}
	var began, answered, promise time.Time
	t.together(func() {
		held[during] = c.win(during)[during]
		answered = time.Now()
	}, func() {
		began = time.Now()
		promise = c.keepAlive([]string{during}, nil).promise
	})
	if began.Before(answered) {
		promises[during] = promise
	}

	names, over := held.names(), t.cutOff(c)
	t.inParallel(len(names), func(i int) {
		t.awaitEnd("the lease "+names[i], promises[names[i]], over, rival.tryTakeover(names[i], held[names[i]]))
	})
}
