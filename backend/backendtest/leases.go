package backendtest

import (
	"maps"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

func heldByAnother(t *trial) {
	holder, rival, name := t.open(), t.open(), t.name("job")
	t.expectFree("of a new name", name)
	held := holder.win(name)
	rival.expectRefused(holder, held)
	holder.expectHolds("after a refused Acquire", held)
	rival.expectHolds("after its Acquire was refused", nil)
	t.expectMembers("of a name that is only a lease", nil, name)
}

func repeatedAcquire(t *trial) {
	c, name := t.open(), t.name("job")
	held := c.win(name)
	for range 2 {
		if a := c.acquire(name)[0]; a.Outcome != backend.AlreadyGranted || a.Token != held[name] {
			t.failf("a repeated Acquire = %+v, want AlreadyGranted with token %d", a, held[name])
		}
	}
	c.expectHolds("after repeated acquires", held)
	c.release(held)
	t.expectFree("after one Release of a lease that was acquired thrice", name)
}

func answersInOrder(t *trial) {
	c, other := t.open(), t.open()
	mine, foreign, used, fresh := t.name("c"), t.name("a"), t.name("d"), t.name("b")
	held, theirs, earlier := c.win(mine), other.win(foreign), other.win(used)
	other.release(earlier)

	answers := c.acquire(mine, foreign, used, fresh)
	var outcomes []backend.Outcome
	for _, a := range answers {
		outcomes = append(outcomes, a.Outcome)
	}
	same(t, "the outcomes for a name of its own, another's, a released one and a new one",
		outcomes, []backend.Outcome{backend.AlreadyGranted, backend.Held, backend.Granted, backend.Granted})
	same(t, "the token of the name that it held", answers[0].Token, held[mine])
	t.expectHeld(foreign, answers[1], grant{other.id, theirs[foreign]})
	t.expectRise(used, earlier[used], answers[2].Token)
	c.expectHolds("after a mixed batch", tokens{mine: held[mine], used: answers[2].Token, fresh: answers[3].Token})
}

func tokensRise(t *trial) {
	clients, held := t.openMany(2), tokens{t.name("job"): 0}
	for term := range 12 { // Past 9, where numbers and their text sort differently.
		c := clients[term/2%2]
		held = c.winAfter(held)
		c.release(held)
	}
	held = clients[0].winAfter(held)
	clients[0].close()
	clients[1].close()
	t.open().winAfter(held)
}

func releaseNeedsToken(t *trial) {
	c, name, other := t.open(), t.name("job"), t.name("other")
	first := c.win(name)
	for range 2 {
		c.release(first)
		t.expectFree("after Release", name)
		c.expectHolds("after Release", nil)
	}
	second := c.winAfter(first)
	for _, wrong := range []int64{first[name], second[name] + 1, 0} {
		c.release(tokens{name: wrong, other: c.win(other)[other], t.name("never-held"): 1})
		c.expectHolds("after a Release with another token", second)
	}
}

func releaseNeedsOwner(t *trial) {
	former, holder := t.open(), t.open()
	first := former.win(t.name("job"))
	former.release(first)
	second := holder.winAfter(first)

	former.release(first)
	holder.expectHolds("after the last holder repeated its Release", second)
	former.release(second)
	holder.expectHolds("after another session's Release with the holder's token", second)
}

func releaseFindsLoss(t *trial) {
	c, successor := t.openRecovering(), t.open()
	free, taken, used := t.name("free"), t.name("taken"), t.name("used")
	held := c.win(free, taken, used, t.name("kept"))
	for _, name := range []string{free, taken, used} {
		t.breakLease(name, held[name], false)
	}
	won := successor.win(taken)
	successor.release(successor.win(used))
	same(t, "what Release calls lost", c.release(held).Lost, []string{free, taken, used})
	successor.expectHolds("after the Release of a lost lease", won)
}

func repeatedReleaseIsNoLoss(t *trial) {
	c, successor := t.open(), t.open()
	held := c.win(t.name("job"))
	expectNoLoss := func(when string) { same(t, "what Release calls lost "+when, c.release(held).Lost, nil) }
	expectNoLoss("the first time")
	expectNoLoss("the second time")
	won := successor.winAfter(held)
	expectNoLoss("while a successor holds the name")
	successor.release(won)
	expectNoLoss("after a successor has come and gone")
	c.winAfter(won)
	expectNoLoss("in the session's next term")
}

func lastTokens(t *trial) {
	c, other := t.open(), t.open()
	free, theirs, unused := t.name("free"), t.name("theirs"), t.name("unused")
	want := backend.LastTokens{free: c.win(free)[free], theirs: other.win(theirs)[theirs], unused: 0}
	c.release(tokens{free: want[free]})
	if t.clockTokens && time.Since(time.UnixMicro(want[free])).Abs() > 20*time.Minute {
		t.failf("the token %d is not the time in microseconds", want[free])
	}
	names := []string{free, theirs, unused}
	read, err := t.store.Holders(t.ctx, backend.HoldersRequest{Names: names, LastTokens: true})
	t.must("Holders", err)
	if len(read.LastTokens) == 0 && !t.clockTokens {
		t.failf("%w: last tokens", errNotOffered)
	}
	renewed, err := c.session.KeepAlive(t.ctx, backend.KeepAliveRequest{Names: names})
	t.must("KeepAlive", err)
	// A store whose tokens are counters may start every name that has no record from one
	// shared number, which need not be 0.
	if !t.clockTokens {
		delete(want, unused)
		delete(read.LastTokens, unused)
		delete(renewed.LastTokens, unused)
	}
	same(t, "the last tokens that Holders gives", read.LastTokens, want)
	same(t, "the last tokens that KeepAlive gives", renewed.LastTokens, want)
}

// awkwardNames are those that a store might take for one another, or cut short.
func awkwardNames(t *trial) []string {
	return []string{
		t.name("job"), t.name("Job"), t.name("JOB"), t.name("job."), t.name("job.0"), t.name("job.00"),
		t.name("job_0"), t.name("job:0"), t.name("job-0"), t.name("job:leases"), t.name("job..x"),
		t.name("job~"), t.name("job%"), t.name("job%2E0"), "~" + t.name("job"), "~~" + t.name("job"),
		t.longestName("a"), t.longestName("b"),
	}
}

func namesAreBytes(t *trial) {
	clients, names := t.openMany(2), awkwardNames(t)
	held := []tokens{{}, {}}
	for i, name := range names {
		maps.Copy(held[i%2], clients[i%2].win(name))
	}
	clients[0].expectHolds("with similar names", held[0])
	clients[0].release(held[0])
	t.expectFree("after Release of similar names", held[0].names()...)
	clients[1].expectHolds("after Release of similar names", held[1])

	clients[1].release(held[1])
	clients[0].expectHolds("with similar names from one batch", clients[0].win(names...))
}

func largeBatches(t *trial) {
	c, rival := t.open(), t.open()
	names := t.names("job", t.batch)
	held := c.win(names...)
	c.expectHolds("with a large batch", held)
	rival.expectRefused(c, held)
	c.release(held)
	t.expectFree("after a large Release", names...)
	rival.winAfter(held)
	rival.close()
	t.expectFree("after Close with a large batch", names...)

	groups, want := slices.Sorted(slices.Values(names[:min(128, len(names))])), roster{}
	for _, group := range groups {
		want[group] = ids(c)
	}
	c.join(groups...)
	t.expectMembers("of many groups", want, groups...)
	same(t, "the groups that KeepAlive lists", c.keepAlive(nil, groups).groups, groups)
	c.leave(groups...)
	t.expectMembers("after leaving many groups", nil, groups...)
}
