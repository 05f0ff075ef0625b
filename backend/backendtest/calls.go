package backendtest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/backend"
)

// client makes a session's calls, checks what holds for every answer, and ends
// the trial on an error.
type client struct {
	t       *trial
	session backend.Session
	id      string
	opened  backend.OpenResult
	// short is set if the session has the lease that is meant to expire.
	short bool
	// life is how long the store may keep the session after a call.
	life          time.Duration
	renewInterval time.Duration
	tickets       atomic.Int64 // the last ID

	mu       sync.Mutex
	promise  time.Time // until when the session is sure to last
	lastCall time.Time // when the last call that could extend something returned
}

func (t *trial) open() *client      { return t.openWith(backend.OpenRequest{LeaseDuration: longLease}) }
func (t *trial) openShort() *client { return t.openWith(backend.OpenRequest{LeaseDuration: t.lease}) }

func (t *trial) openMany(n int) []*client {
	clients := make([]*client, n)
	t.inParallel(n, func(i int) { clients[i] = t.open() })
	return clients
}

func (t *trial) openWith(req backend.OpenRequest) *client { return t.openOn(t.store, req) }

func (t *trial) openOn(store backend.Backend, req backend.OpenRequest) *client {
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()                // The session must outlive it.
	req.Scratch = t.forget == nil // The store may be shared, and in a recovery.
	sent := time.Now()
	c := &client{t: t, short: req.LeaseDuration == t.lease, promise: sent.Add(req.LeaseDuration)}
	res, err := store.OpenSession(ctx, req)
	c.returned("OpenSession", sent, err)
	if res.Session == nil {
		t.failf("OpenSession returned no session and no error")
	}
	t.mu.Lock()
	t.opened = append(t.opened, res.Session)
	t.mu.Unlock()

	c.session, c.id, c.opened = res.Session, res.Session.ID(), res
	c.life = max(req.LeaseDuration, res.Remaining)
	c.renewInterval = req.LeaseDuration / 5
	if res.MaxRenewInterval > 0 {
		c.renewInterval = min(c.renewInterval, res.MaxRenewInterval)
	}
	c.promise = time.Time{}
	c.promised("OpenSession", sent, res.Remaining)
	return c
}

func (c *client) returned(call string, sent time.Time, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastCall = time.Now()
	if err != nil && c.short && (!c.t.within(c.lastCall, c.promise) || c.lastCall.Sub(sent) > c.t.lease/4) {
		c.t.tooSlowf("%s, after %v: %v", call, c.lastCall.Sub(sent), err)
	}
	c.t.must(call, err)
}

func (c *client) promised(call string, sent time.Time, remaining time.Duration) time.Time {
	if remaining <= 0 {
		c.t.tooSlowf("%s: Remaining is %v", call, remaining)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	promise := sent.Add(remaining)
	if promise.After(c.promise) {
		c.promise = promise
	}
	return promise
}

// lend gives a call its own copy of a slice. Taking it back checks the copy and
// then wipes it, which trips up a backend that kept it.
func lend[T comparable](t *trial, call string, items []T) (lent []T, takeBack func()) {
	lent = slices.Clone(items)
	return lent, func() {
		same(t, call+" changed its request", lent, items)
		clear(lent)
	}
}

// take copies a result's slice and wipes the original, which trips up a backend that still uses it.
func take[T any](items []T) []T {
	defer clear(items)
	return slices.Clone(items)
}

// tokens has the token of each of some leases.
type tokens map[string]int64

func (held tokens) names() []string { return slices.Sorted(maps.Keys(held)) }

// renewal is the answer to a keep-alive.
type renewal struct {
	promise time.Time
	leases  tokens
	groups  []string
}

func (c *client) keepAlive(names, groups []string) renewal {
	sent := time.Now()
	r, err := c.tryKeepAlive(names, groups)
	c.returned("KeepAlive", sent, err)
	return r
}

func (c *client) tryKeepAlive(names, groups []string) (renewal, error) {
	lentNames, takeNames := lend(c.t, "KeepAlive", names)
	lentGroups, takeGroups := lend(c.t, "KeepAlive", groups)
	sent := time.Now()
	res, err := c.session.KeepAlive(c.t.ctx, backend.KeepAliveRequest{Names: lentNames, Groups: lentGroups})
	if err != nil {
		return renewal{}, err
	}
	r := renewal{promise: c.promised("KeepAlive", sent, res.Remaining), leases: tokens{}, groups: slices.Sorted(slices.Values(res.Groups))}
	for _, lease := range take(res.Leases) {
		r.leases[lease.Name] = lease.Token
	}
	same(c.t, "the number of distinct leases that KeepAlive lists", len(r.leases), len(res.Leases))
	takeNames()
	takeGroups()
	clear(res.Groups)
	return r, nil
}

// tryAcquire makes one call, so its answers may be Busy.
func (c *client) tryAcquire(names ...string) []backend.Answer {
	lent, takeBack := lend(c.t, "Acquire", names)
	sent := time.Now()
	res, err := c.session.Acquire(c.t.ctx, backend.AcquireRequest{Names: lent})
	c.returned("Acquire", sent, err)
	takeBack()
	same(c.t, "the number of answers to Acquire", len(res.Answers), len(names))
	for i, a := range res.Answers {
		wellFormed := a.Outcome == backend.Busy || owns(a) && a.Token > 0 ||
			a.Outcome == backend.Held && a.Holder.Token > 0 && a.Holder.Remaining >= 0 && a.Holder.Session != "" && a.Holder.Session != c.id
		if !wellFormed {
			c.t.failf("Acquire(%s) by %s gave a failed or malformed answer: %+v", names[i], c.id, a)
		}
	}
	return take(res.Answers)
}

func owns(a backend.Answer) bool {
	return a.Outcome == backend.Granted || a.Outcome == backend.AlreadyGranted
}

// acquire asks again for the names that are Busy.
func (c *client) acquire(names ...string) []backend.Answer {
	answers := c.tryAcquire(names...)
	for i := range answers {
		for answers[i].Outcome == backend.Busy {
			c.t.pause(time.Millisecond, names[i]+" to stop being Busy")
			answers[i] = c.tryAcquire(names[i])[0]
		}
	}
	return answers
}

// win acquires names that are free.
func (c *client) win(names ...string) tokens {
	won := tokens{}
	for i, a := range c.acquire(names...) {
		if a.Outcome != backend.Granted {
			c.t.failf("Acquire(%s) of a free name was not Granted: %+v", names[i], a)
		}
		won[names[i]] = a.Token
	}
	return won
}

// winAfter acquires names that are free again, and expects higher tokens.
func (c *client) winAfter(earlier tokens) tokens {
	won := c.win(earlier.names()...)
	for name, token := range won {
		c.t.expectRise(name, earlier[name], token)
	}
	return won
}

func (t *trial) expectRise(name string, earlier, later int64) {
	if later <= earlier {
		t.failf("%s was granted with token %d after token %d", name, later, earlier)
	}
}

// release asks again for the leases that are Busy. It returns the last answer, with
// all that any answer called Lost.
func (c *client) release(held tokens) backend.ReleaseResult {
	var lost []string
	for names := held.names(); ; c.t.pause(time.Millisecond, "Release to stop being Busy") {
		leases := make([]backend.Lease, len(names))
		for i, name := range names {
			leases[i] = backend.Lease{Name: name, Token: held[name]}
		}
		slices.Reverse(leases) // Sorting them in place must show.
		lent, takeBack := lend(c.t, "Release", leases)
		sent := time.Now()
		res, err := c.session.Release(c.t.ctx, backend.ReleaseRequest{Leases: lent})
		c.returned("Release", sent, err)
		takeBack()
		lost = append(lost, res.Lost...)
		if names = res.Busy; len(names) == 0 {
			res.Lost = slices.Compact(slices.Sorted(slices.Values(lost)))
			return res
		}
	}
}

func (c *client) join(groups ...string)  { c.changeGroups("Join", c.session.Join, groups) }
func (c *client) leave(groups ...string) { c.changeGroups("Leave", c.session.Leave, groups) }

func (c *client) changeGroups(call string, change func(context.Context, backend.MembershipRequest) error, groups []string) {
	lent, takeBack := lend(c.t, call, groups)
	sent := time.Now()
	c.returned(call, sent, change(c.t.ctx, backend.MembershipRequest{Groups: lent}))
	takeBack()
}

func (c *client) close() { c.t.must("Close", c.session.Close(c.t.ctx)) }

func (t *trial) holders(req backend.HoldersRequest) map[string]backend.Holder {
	var takeBack func()
	req.Names, takeBack = lend(t, "Holders", req.Names)
	res, err := t.store.Holders(t.ctx, req)
	t.must("Holders", err)
	takeBack()
	same(t, "the names that Holders calls damaged", res.Damaged, nil)
	return res.Holders
}

func (t *trial) members(groups ...string) map[string][]backend.Member {
	lent, takeBack := lend(t, "Members", groups)
	res, err := t.store.Members(t.ctx, backend.MembersRequest{Groups: lent})
	t.must("Members", err)
	takeBack()
	for _, members := range res.Members {
		slices.SortFunc(members, func(a, b backend.Member) int { return cmp.Compare(a.Session, b.Session) })
	}
	return res.Members
}
