package backendtest

import (
	"context"
	"slices"
	"strings"

	"github.com/simba-go/simba/backend"
)

func validOptions(t *trial) {
	t.must("Validate", offered[backend.Validator](t, t.store).Validate())
}

func sessionIDsAreNew(t *trial) {
	seen := map[string]bool{"": true}
	for range 2 {
		for _, c := range t.openMany(3) {
			if seen[c.id] {
				t.failf("the session id %q is empty or was used before", c.id)
			}
			seen[c.id] = true
			c.keepAlive(nil, nil)
			same(t, "the session's id after a keep-alive", c.session.ID(), c.id)
			c.close()
		}
	}
}

func metadataIsKept(t *trial) {
	samples := []map[string]string{
		nil,
		{"k": strings.Repeat("v", backend.MaxMetadataBytes-len("k="))},
		{
			"host": "a", "Host": "b", "lease": "c", "empty": "",
			"a&b=c": "d=e&f", "100% +": " %41+ ", "meta:{x}": `'"\;--`, "naïve🦁": "\x00\r\n\t獅",
		},
	}
	names := t.names("job", len(samples))
	for i, metadata := range samples {
		c := t.openWith(backend.OpenRequest{LeaseDuration: longLease, Metadata: metadata})
		c.win(names[i])
		c.join(names[i])
	}
	members, err := t.store.Members(t.ctx, backend.MembersRequest{Groups: names, Sessions: true})
	t.must("Members", err)
	holders := t.holders(backend.HoldersRequest{Names: names, Metadata: true})
	same(t, "the number of holders", len(holders), len(names))
	for i, want := range samples {
		same(t, "the holder's metadata", holders[names[i]].Metadata, want)
		if members.Sessions != nil {
			same(t, "the member's metadata", members.Sessions[holders[names[i]].Session].Metadata, want)
		}
	}
}

func emptyRequests(t *trial) {
	c, name := t.open(), t.name("job")
	same(t, "the leases of a new session", c.keepAlive(nil, nil).leases, nil)
	held := c.win(name)
	c.join(name)

	c.acquire()
	c.release(nil)
	c.join()
	c.leave()
	t.expectFree("of no names")
	t.expectMembers("of no groups", nil)

	c.expectHolds("after empty requests", held)
	t.expectMembers("after empty requests", roster{name: ids(c)}, name)
}

// A call whose context has ended may land or not, but does the session no harm.
func endedContext(t *trial) {
	ended, cancel := context.WithCancel(t.ctx)
	cancel()
	c, name := t.open(), t.name("job")
	_, _ = c.session.KeepAlive(ended, backend.KeepAliveRequest{})
	_, _ = c.session.Acquire(ended, backend.AcquireRequest{Names: []string{name}})
	a := c.acquire(name)[0]
	if !owns(a) {
		t.failf("Acquire, repeated after a cancelled one = %+v", a)
	}
	c.expectHolds("after cancelled calls", tokens{name: a.Token})
	if c.session.Close(ended) == nil {
		t.expectFree("after a Close that returned nil", name)
	}
}

func closeFreesAll(t *trial) {
	closing, staying := t.open(), t.open()
	names, groups := t.names("job", 3), t.names("group", 2)
	held, kept := closing.win(names...), staying.win(t.name("kept"))
	closing.join(groups...)
	staying.join(groups[0])

	closing.close()
	t.expectFree("after Close", names...)
	t.expectMembers("after Close", roster{groups[0]: ids(staying)}, groups...)
	staying.expectHolds("after another session's Close", kept)
	staying.winAfter(held)
}

func closeIsFinal(t *trial) {
	c, name := t.open(), t.name("job")
	token := c.win(name)[name]
	c.join(name)
	c.close()
	c.expectOver(backend.Lease{Name: name, Token: token}, name, false)
}

func keepAliveListsAll(t *trial) {
	c, other := t.open(), t.open()
	names, groups := t.names("job", 4), t.names("group", 4)
	held := c.win(names[:2]...)
	c.join(groups[:2]...)
	foreign := other.win(names[2])
	other.join(groups[2])
	c.expectRefused(other, foreign)

	// Of the four, the session has the first two, another the third, and nobody the last.
	for _, listed := range []int{0, 1, 4} {
		r := c.keepAlive(names[:listed], groups[:listed])
		same(t, "the leases that KeepAlive lists", r.leases, held)
		same(t, "the groups that KeepAlive lists", r.groups, groups[:2])
	}
	t.expectFree("of a name that a keep-alive only listed", names[3])
	t.expectMembers("of groups that a keep-alive only listed", roster{groups[2]: ids(other)}, groups[2:]...)
	other.expectHolds("after another session listed its lease", foreign)
}

func membership(t *trial) {
	a, b, groups := t.open(), t.open(), t.names("group", 3)
	t.expectMembers("of new groups", nil, groups...)
	for range 2 {
		a.join(groups[1], groups[0])
		b.join(groups[0])
		t.expectMembers("after Join", roster{groups[0]: ids(a, b), groups[1]: ids(a)}, groups...)
	}
	t.expectMembers("of one group", roster{groups[1]: ids(a)}, groups[1])
	t.expectFree("of names that are only groups", groups...)
	for range 2 {
		a.leave(groups[2], groups[0])
		b.leave(groups[1])
		t.expectMembers("after Leave", roster{groups[0]: ids(b), groups[1]: ids(a)}, groups...)
	}
	same(t, "the groups that KeepAlive lists after Leave", a.keepAlive(nil, groups).groups, groups[1:2])

	a.leave(groups[1])
	t.expectMembers("after the last one left", nil, groups[1])
	a.join(groups...)
	t.expectMembers("after joining again", roster{groups[0]: ids(a, b), groups[1]: ids(a), groups[2]: ids(a)}, groups...)
}

func groupNames(t *trial) {
	groups := append(awkwardNames(t), t.name("job@8"), t.name("job+8"), t.longestName("@65536"), t.longestName("+65536"))
	clients, want := t.openMany(2), roster{}
	for i, group := range groups {
		clients[i%2].join(group)
		want[group] = ids(clients[i%2])
	}
	t.expectMembers("of groups with similar names", want, groups...)
	listed := slices.Concat(clients[0].keepAlive(nil, groups).groups, clients[1].keepAlive(nil, groups).groups)
	same(t, "the groups that KeepAlive lists", slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values(groups)))
}
