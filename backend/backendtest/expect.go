package backendtest

import (
	"context"
	"errors"
	"slices"

	"github.com/simba-go/simba/backend"
)

// grant is a holder without the parts that vary.
type grant struct {
	Session string
	Token   int64
}

func grantOf(holder backend.Holder) grant { return grant{holder.Session, holder.Token} }

func grantsOf(holders map[string]backend.Holder) map[string]grant {
	grants := map[string]grant{}
	for name, holder := range holders {
		grants[name] = grantOf(holder)
	}
	return grants
}

func (c *client) grants(held tokens) map[string]grant {
	grants := map[string]grant{}
	for name, token := range held {
		grants[name] = grant{c.id, token}
	}
	return grants
}

// expectHolds asks both the store and the session, which must hold nothing else.
func (c *client) expectHolds(when string, held tokens) {
	same(c.t, "Holders "+when, grantsOf(c.t.holders(backend.HoldersRequest{Names: held.names()})), c.grants(held))
	same(c.t, "the leases that KeepAlive lists "+when, c.keepAlive(held.names(), nil).leases, held)
}

func (t *trial) expectFree(when string, names ...string) {
	same(t, "Holders "+when, t.holders(backend.HoldersRequest{Names: names}), nil)
}

// expectRefused tries for leases that another session holds.
func (c *client) expectRefused(holder *client, held tokens) {
	names := held.names()
	for i, a := range c.acquire(names...) {
		c.t.expectHeld(names[i], a, grant{holder.id, held[names[i]]})
	}
}

func (t *trial) expectHeld(name string, a backend.Answer, want grant) {
	if a.Outcome != backend.Held || grantOf(a.Holder) != want {
		t.failf("Acquire(%s) = %+v, want Held by %+v", name, a, want)
	}
}

// roster has the sorted session ids of each of some groups.
type roster map[string][]string

func ids(clients ...*client) []string {
	var ids []string
	for _, c := range clients {
		ids = append(ids, c.id)
	}
	slices.Sort(ids)
	return ids
}

func rosterOf(members map[string][]backend.Member) roster {
	r := roster{}
	for group, each := range members {
		r[group] = nil
		for _, member := range each {
			r[group] = append(r[group], member.Session)
		}
		slices.Sort(r[group])
	}
	return r
}

func (t *trial) expectMembers(when string, want roster, groups ...string) {
	same(t, "Members "+when, rosterOf(t.members(groups...)), want)
}

// expectOver makes each call of a session that has ended while it held a lease
// and was in a group. One that was cut off may fail in any way, or hang.
func (c *client) expectOver(lease backend.Lease, group string, cutOff bool) {
	t, s, ctx := c.t, c.session, c.t.ctx
	if cutOff {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.lease/4)
		defer cancel()
	}
	expect := func(call string, mayPass bool, err error) {
		if err == nil && !mayPass || err != nil && !cutOff && !errors.Is(err, backend.ErrSessionExpired) {
			t.failf("%s of a session that is over: got error %v, want ErrSessionExpired", call, err)
		}
	}
	fresh := t.name("too-late")
	_, err := s.KeepAlive(ctx, backend.KeepAliveRequest{Names: []string{lease.Name}, Groups: []string{group}})
	expect("KeepAlive", false, err)
	_, err = s.KeepAlive(ctx, backend.KeepAliveRequest{})
	expect("an empty KeepAlive", false, err)
	_, err = s.Acquire(ctx, backend.AcquireRequest{Names: []string{lease.Name, fresh}})
	expect("Acquire", false, err)
	expect("Join", false, s.Join(ctx, backend.MembershipRequest{Groups: []string{group, fresh}}))
	t.expectFree("after calls of a session that is over", lease.Name, fresh)
	t.expectMembers("after calls of a session that is over", nil, group, fresh)

	successor := t.open()
	won := successor.winAfter(tokens{lease.Name: lease.Token})
	successor.join(group)
	_, err = s.Release(ctx, backend.ReleaseRequest{Leases: []backend.Lease{lease}})
	expect("Release", true, err)
	expect("Leave", true, s.Leave(ctx, backend.MembershipRequest{Groups: []string{group}}))
	if err := s.Close(ctx); !cutOff {
		t.must("Close of a session that is over", err)
	}
	successor.expectHolds("after the last holder's late Release and Close", won)
	t.expectMembers("after a former member's late Leave and Close", roster{group: ids(successor)}, group)
}
