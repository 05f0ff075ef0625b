package backendtest

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/backend"
)

func oneWinnerOfNewNames(t *trial) {
	clients, names := t.openMany(8), t.names("job", 16)
	for _, batch := range [][]string{names[:1], names[1:2], names[2:3], names[3:4], names[4:8], names[8:]} {
		answers := make([]map[string]backend.Answer, len(clients))
		t.inParallel(len(clients), func(i int) {
			// Each asks in another order, which invites deadlock.
			order := slices.Concat(batch[i%len(batch):], batch[:i%len(batch)])
			answers[i] = map[string]backend.Answer{}
			for j, a := range clients[i].acquire(order...) {
				answers[i][order[j]] = a
			}
		})
		for _, name := range batch {
			winner := slices.IndexFunc(answers, func(each map[string]backend.Answer) bool { return each[name].Outcome == backend.Granted })
			if winner < 0 {
				t.failf("none of %d sessions was granted the new name %s", len(clients), name)
			}
			for i := range clients {
				if i != winner {
					t.expectHeld(name, answers[i][name], grant{clients[winner].id, answers[winner][name].Token})
				}
			}
		}
	}
}

// Some of the sessions are new for each term, so that a takeover which began
// before the holder's session was opened has its chance.
func exclusionUnderChurn(t *trial) {
	name := t.name("job")
	var inside atomic.Bool
	var lastToken atomic.Int64
	t.inParallel(4, func(i int) {
		c := t.open()
		for range 4 {
			a := c.acquire(name)[0]
			for ; a.Outcome != backend.Granted; a = c.acquire(name)[0] {
				t.pause(2*time.Millisecond, "a turn at a lease that its holders release")
			}
			if inside.Swap(true) {
				t.failf("%s was granted while another session held it", name)
			}
			t.expectRise(name, lastToken.Swap(a.Token), a.Token)
			held := tokens{name: a.Token}
			c.expectHolds("while others contend", held)
			inside.Store(false)
			if i%2 == 0 {
				c.release(held)
			} else {
				c.close()
				c = t.open()
			}
		}
	})
}

func oneSessionManyCallers(t *trial) {
	c, names, shared := t.open(), t.names("job", 4), t.name("shared")
	answers := make([]backend.Answer, len(names))
	t.inParallel(len(names), func(i int) {
		answers[i] = c.acquire(shared)[0]
		held := tokens{names[i]: 0}
		for range 3 {
			held = c.winAfter(held)
			c.join(names[i], shared)
			r := c.keepAlive(append(held.names(), shared), names)
			same(t, "the token that KeepAlive lists amid other calls", r.leases[names[i]], held[names[i]])
			c.leave(names[i])
			c.release(held)
		}
	})
	for _, a := range answers {
		if !owns(a) || a.Token != answers[0].Token {
			t.failf("one session's simultaneous acquires of a name got %+v", answers)
		}
	}
	c.expectHolds("after simultaneous calls", tokens{shared: answers[0].Token})
	t.expectMembers("after simultaneous calls", roster{shared: ids(c)}, append(names, shared)...)
}

// Each holder sends its keep-alive at a slightly different time around its expiry.
func takeoverRacesKeepAlive(t *trial) {
	const ms = time.Millisecond
	offsets := []time.Duration{-8 * ms, -4 * ms, -2 * ms, -ms, -ms / 2, 0, ms / 2, ms}
	rival, names := t.open(), t.names("job", len(offsets))
	t.inParallel(len(offsets), func(i int) {
		t.pause(time.Duration(i)*t.pollInterval(), "its turn")
		holder, name := t.openShort(), names[i]
		holder.win(name)
		before := holder.renew(name)
		t.cutOff(holder)
		t.sleepUntil(before.promise.Add(-12 * ms))

		var raced renewal
		var taken time.Time
		var answered atomic.Bool
		t.together(func() {
			t.sleepUntil(before.promise.Add(offsets[i]))
			if t.abandon == nil {
				raced, _ = holder.tryKeepAlive([]string{name}, nil) // It may lose.
			}
			answered.Store(true)
		}, func() {
			for last := false; !last; t.pause(ms/2, "the keep-alive to return") {
				last = answered.Load()
				if owns(rival.tryAcquire(name)[0]) {
					taken = time.Now()
					return
				}
			}
		})
		for _, r := range []renewal{before, raced} {
			if _, renewed := r.leases[name]; renewed && !taken.IsZero() && t.within(taken, r.promise) {
				t.failf("a keep-alive and a takeover both won: %s was granted with %v left to its holder", name, r.promise.Sub(taken))
			}
		}
	})
}
