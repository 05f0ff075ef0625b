package backendtest

import (
	"slices"
	"sync"
	"time"

	"github.com/simba-go/simba/backend"
)

func queueKeepsOrder(t *trial) {
	clients, name := t.openMany(4), t.longestName("q")
	a, b, holder, late := clients[0], clients[1], clients[2], clients[3]
	last := holder.exclusive(name).enter()
	holder.expectHolds("after a ticket was used up", tokens{name: last.Token})
	line := []*place{b.exclusive(name).wait(), a.exclusive(name).wait(), b.exclusive(name), b.exclusive(name), holder.exclusive(name)}
	for range 2 { // A request may land twice.
		for _, answer := range b.queue(line[2].request(true, false), line[3].request(true, false)) {
			same(t, "the outcome of a ticket that is only added", answer.Outcome, backend.Held)
		}
		holder.queue(line[4].request(true, false))
	}
	t.expectQueue("of five waiters", name, line...)
	answer := line[1].expect("behind one", false, backend.Held)
	same(t, "the tickets ahead", answer.Ahead, 1)
	same(t, "the holder", grantOf(answer.Holder), grant{holder.id, last.Token})
	same(t, "the token for a session that holds the lease", line[4].expect("of the holder", false, backend.AlreadyGranted).Token, last.Token)
	line[4].Token = 0

	for i, next := range line {
		if next.client != last.client {
			next.stillWaits("while the lease is held")
		}
		last.leave()
		late.expectNoEntry("while tickets wait", name)
		if i+1 < len(line) {
			line[i+1].stillWaits("behind one that has not come")
		}
		next.follows(last.Token)
		t.expectQueue("after a grant", name, line[i+1:]...)
		last = next
	}
	last.leave()
	last.expect("that was used up", false, backend.Gone)
	late.winAfter(tokens{name: last.Token})
}

func ticketsLeave(t *trial) {
	clients, name := t.openMany(3), t.name("job")
	held := clients[0].win(name)
	quits, closes, stays := clients[1].exclusive(name).wait(), clients[2].exclusive(name).wait(), clients[1].exclusive(name).wait()
	other := clients[1].shared(t.name("other"), 0).enter()
	renewed, _ := clients[1].renewTickets(quits, stays, other)
	same(t, "the tickets that KeepAlive lists", renewed.Tickets, []backend.Ticket{quits.Ticket, stays.Ticket, other.Ticket})
	same(t, "the leases of a session with tickets and a share", renewed.Leases, nil)

	(&place{clients[0], quits.Ticket}).dequeue()
	t.expectQueue("after another session's Dequeue", name, quits, closes, stays)
	for range 2 {
		quits.dequeue()
		t.expectQueue("after Dequeue", name, closes, stays)
	}
	quits.expect("that was dequeued", false, backend.Gone)
	renewed, _ = clients[1].renewTickets(quits, stays, other)
	same(t, "the tickets that KeepAlive lists after Dequeue", renewed.Tickets, []backend.Ticket{stays.Ticket, other.Ticket})
	closes.close()
	t.expectQueue("after Close", name, stays)
	if _, err := closes.queuer().Queue(t.ctx, backend.QueueRequest{Tickets: []backend.TicketRequest{closes.request(true, true)}}); err == nil {
		t.failf("Queue of a session that is over succeeded")
	}
	clients[0].release(held)
	stays.close()
	clients[0].winAfter(tokens{name: held[name], other.Name: other.Token})
}

func readersAndWriters(t *trial) {
	clients, name := t.openMany(3), t.name("job")
	a, b, c := clients[0], clients[1], clients[2]
	held := c.win(name)
	first := a.shared(name, 0).wait()
	c.release(held)
	first.follows(held[name])
	second, third := b.shared(name, 0).enter(), a.shared(name, 0).enter()
	t.expectRise(name, first.Token, second.Token)
	t.expectRise(name, second.Token, third.Token)
	token := second.Token
	same(t, "the token of a share that is asked for again", second.expect("again", true, backend.AlreadyGranted).Token, token)
	same(t, "whether the holder of a name with shares is shared", t.holders(backend.HoldersRequest{Names: []string{name}})[name].Shared, true)
	c.expectNoEntry("beside shares", name)
	a.expectNoEntry("beside its own shares", name)

	writer, reader := c.exclusive(name).wait(), b.shared(name, 0).wait()
	t.expectQueue("of shares and waiters", name, first, second, third, writer, reader)
	for _, share := range []*place{third, first, second} {
		writer.stillWaits("beside a share")
		share.leave()
		reader.stillWaits("behind a writer")
	}
	writer.follows(third.Token)
	reader.stillWaits("beside a writer")
	writer.leave()
	reader.follows(writer.Token)
	reader.leave()
	t.expectFree("after the last share", name)
	c.winAfter(tokens{name: reader.Token})
}

func sharesKeepTheirLimit(t *trial) {
	a, b, name := t.open(), t.open(), t.name("job")
	batch := []*place{a.shared(name, 2), a.shared(name, 2), a.shared(name, 2)}
	a.queue(batch[0].request(true, true), batch[1].request(true, true), batch[2].request(true, true))
	for i, p := range batch {
		same(t, "whether a ticket of a batch is granted", owns(p.ask(false).Answer), i < 2)
	}
	if batch[0].Token == batch[1].Token {
		t.failf("two shares have the token %d", batch[0].Token)
	}
	for _, limit := range []int{0, 3} {
		same(t, "the other limit", b.shared(name, limit).expect("with another limit", true, backend.Mismatch).Limit, 2)
	}
	fourth := b.shared(name, 2).wait()
	t.expectQueue("after a mismatch", name, append(batch, fourth)...)
	batch[1].leave()
	fourth.stillWaits("while there is room only for the one ahead")
	batch[0].leave()
	fourth.follows(batch[1].Token) // There is room for both, so it need not wait for the other.
	batch[2].follows(fourth.Token)
	fourth.leave()
	batch[2].leave()
	b.shared(name, 3).enter()
}

// A semaphore may have a holder for days on end. If its tokens only counted up from the first one's,
// a store that lost writes would give the same ones again.
func shareTokensFollowTheClock(t *trial) {
	c, name, other := t.open(), t.name("job"), t.name("other")
	earlier := c.shared(name, 3).enter().Token
	if t.clockTokens {
		t.pause(5*time.Millisecond, "the clock to pass the token")
		earlier = c.win(other)[other]
		t.pause(1100*time.Millisecond, "a clock of whole seconds to move on")
	}
	for range 2 {
		next := c.shared(name, 3).enter().Token
		t.expectRise(name, earlier, next)
		earlier = next
	}
	c.shared(name, 3).wait()
}

// Readers, writers and plain acquires take turns as fast as they can.
func sharesUnderChurn(t *trial) {
	const limit, rounds = 2, 8
	clients, name := t.openMany(6), t.name("job")
	var (
		mu               sync.Mutex
		readers, writers int
		highest, written int64
	)
	hold := func(shared bool, token int64) {
		count := map[bool]*int{true: &readers, false: &writers}[shared]
		mu.Lock()
		*count++
		broken := readers > limit || writers > 1 || readers*writers > 0 || token <= written || !shared && token <= highest
		if highest = max(highest, token); !shared {
			written = token
		}
		r, w := readers, writers
		mu.Unlock()
		if broken {
			t.failf("the token %d is out of order, or %d readers and %d writers hold a name with the limit %d", token, r, w, limit)
		}
		t.pause(200*time.Microsecond, "a turn to end")
		mu.Lock()
		defer mu.Unlock()
		*count--
	}
	t.inParallel(len(clients), func(i int) {
		c := clients[i]
		for round := range rounds {
			p := c.shared(name, limit)
			if (i+round)%4 == 0 {
				p = c.exclusive(name)
			}
			asked := time.Now()
			for a := p.ask(true); !owns(a.Answer); a = p.ask(false) {
				same(t, "the outcome of a ticket that waits", a.Outcome, backend.Held)
				// Like a client, leave a slow store the time for others' writes.
				t.pause(time.Millisecond+min(time.Duration(a.Ahead+2)*time.Since(asked), time.Second/2), "a turn")
				asked = time.Now()
			}
			hold(p.Shared, p.Token)
			p.leave()
			res, err := c.session.Acquire(t.ctx, backend.AcquireRequest{Names: []string{name}})
			if t.must("Acquire", err); owns(res.Answers[0]) {
				hold(false, res.Answers[0].Token)
				c.release(tokens{name: res.Answers[0].Token})
			}
		}
	})
	t.expectQueue("after all have left", name)
}

func deadTicketsRunOutTogether(t *trial) {
	holder, waiter, name := t.open(), t.open(), t.name("job")
	held := holder.win(name)
	dead := []*client{t.openShort(), t.openShort()}
	for _, c := range []*client{dead[0], dead[1], dead[0]} {
		c.exclusive(name).wait()
	}
	last := waiter.exclusive(name).wait()
	holder.release(held)
	t.cutOff(dead[0])
	t.awaitEnd("a dead waiter's ticket", dead[1].promise, t.cutOff(dead[1]), func() sighting {
		return sighting{present: !owns(last.ask(false).Answer)}
	})
	t.expectRise(name, held[name], last.Token)
	t.expectQueue("after its waiters died", name)
}

// A share keeps the name from others for as long as its keep-alives promise, and no longer.
func shareRunsOut(t *trial) {
	rival, long, name := t.open(), t.open(), t.name("job")
	left := long.shared(name, 0).enter()
	c := t.openShort()
	share := c.shared(name, 0).enter()
	left.leave()
	var promise time.Time
	for until := time.Now().Add(t.lease * 5 / 4); time.Now().Before(until); t.pause(c.renewInterval, "time to pass") {
		earlier := c.promise
		var renewed backend.KeepAliveResult
		if renewed, promise = c.renewTickets(share); !slices.Contains(renewed.Tickets, share.Ticket) {
			t.endedBy("the share", earlier)
			t.tooSlowf("the share ran out before it was renewed")
		}
		if holder := t.lookAtHolder(name)(); !holder.present || holder.remaining > 0 && t.within(time.Now().Add(holder.remaining), promise) {
			t.endedBy("the lease that stands for a share", promise)
			t.tooSlowf("the lease that stands for a share has %+v", holder)
		}
	}
	t.awaitEnd("the share", promise, t.cutOff(c), func() sighting {
		res, err := rival.session.Acquire(t.ctx, backend.AcquireRequest{Names: []string{name}})
		if t.must("Acquire", err); owns(res.Answers[0]) {
			t.expectRise(name, share.Token, res.Answers[0].Token)
		}
		return sighting{present: !owns(res.Answers[0])}
	})
}

func hintsWakeOnlyTheNext(t *trial) {
	name, holder := t.name("job"), t.open()
	held := holder.win(name)
	idle := t.name("idle") // A session need not listen before it waits for something.
	waiters := []*watcher{t.openWatcher(idle), t.openWatcher(idle), t.openWatcher(idle), t.openWatcher(idle)}
	line := []*place{waiters[0].exclusive(name), waiters[1].shared(name, 0), waiters[2].shared(name, 0), waiters[3].exclusive(name)}
	for i, p := range line {
		for answer := p.ask(true); !answer.Hinted; answer = p.ask(false) {
			t.pause(time.Millisecond, "a ticket to be hinted")
		}
		waiters[i].takeHints()
	}
	strays := 0
	expectWoken := func(what string, woken ...int) {
		for _, i := range woken {
			if !waiters[i].awaitHint(backend.Hint{Kind: backend.HintTicket, Name: name, Ticket: line[i].ID}, backend.Hint{Kind: backend.HintTicket, Name: name}) {
				t.tooSlowf("no hint came for the ticket %d after %s", i, what)
			}
		}
		if last := waiters[3]; !slices.Contains(woken, 3) {
			strays += len(last.takeHints())
		}
	}
	holder.release(held)
	expectWoken("a release", 0)
	line[0].follows(held[name])
	line[0].close()
	expectWoken("a Close", 1, 2)
	if strays > 1 { // One may say that the session has begun to listen.
		t.failf("the last of four waiters got %d hints before its turn", strays)
	}
	line[1].follows(0)
	line[2].follows(0)
	line[1].leave()
	waiters[3].takeHints()
	line[2].leave()
	expectWoken("the last share", 3)
}

func sharesAreListedAndBroken(t *trial) {
	metadata := map[string]string{"host": "web-1"}
	c, name := t.openWith(backend.OpenRequest{LeaseDuration: longLease, Metadata: metadata}), t.name("job")
	revoked, broken, writer := c.shared(name, 2).enter(), c.shared(name, 2).enter(), t.open().exclusive(name).wait()
	same(t, "an entry's metadata", t.entries(name)[0].Metadata, metadata)
	listed := t.list(backend.ListRequest{Prefix: t.prefix})
	t.sameQueue("in a listing", listed.Queues[name], revoked, broken, writer)
	same(t, "whether a listing has a shared holder", listed.Holders[name].Shared, true)
	same(t, "the queues listed under another prefix", t.list(backend.ListRequest{Prefix: name + "x"}).Queues, nil)

	breakShare := func(token int64, reserve bool) bool {
		res, err := offered[backend.Breaker](t, t.store).Break(t.ctx, backend.BreakRequest{Lease: backend.Lease{Name: name, Token: token}, Reserve: reserve})
		t.must("Break", err)
		return res.Freed
	}
	same(t, "whether a token that no share has is broken", breakShare(broken.Token+1, false), false)
	same(t, "whether a share is broken", breakShare(broken.Token, false), true)
	same(t, "whether the latest token is broken once its share is gone", breakShare(broken.Token, false), false)
	same(t, "whether a share is revoked", breakShare(revoked.Token, true), true)
	revoked.Revoked = true
	renewed, _ := c.renewTickets(revoked, broken)
	same(t, "the tickets that KeepAlive lists after a break", renewed.Tickets, []backend.Ticket{revoked.Ticket})
	if last, known := renewed.LastTokens[name]; known && last < broken.Token {
		t.failf("after a break, KeepAlive gives the last token %d for a share with %d", last, broken.Token)
	}
	writer.stillWaits("beside a share that is revoked")
	same(t, "the revoked shares that Dequeue reports", revoked.dequeue().Revoked, []int64{revoked.ID})
	writer.follows(broken.Token)
}
