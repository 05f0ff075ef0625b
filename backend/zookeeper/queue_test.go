package zookeeper_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/zookeeper"
	"github.com/simba-go/simba/internal/testing/faultproxy"
)

func exclusive(id int64) backend.TicketRequest {
	return backend.TicketRequest{Ticket: backend.Ticket{Name: "job", ID: id}, New: true, Take: true}
}

func sharing(id int64, limit int) backend.TicketRequest {
	ticket := exclusive(id)
	ticket.Shared, ticket.Limit = true, limit
	return ticket
}

func (a *actor) queuing(tickets ...backend.TicketRequest) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := a.Session.(backend.Queuer).Queue(ctx, backend.QueueRequest{Tickets: tickets})
		return err
	}
}

func (a *actor) queue(tickets ...backend.TicketRequest) []backend.TicketAnswer {
	a.t.Helper()
	res, err := a.Session.(backend.Queuer).Queue(within(a.t), backend.QueueRequest{Tickets: tickets})
	check(a.t, err)
	return res.Answers
}

func (a *actor) expect(ticket backend.TicketRequest, outcome backend.Outcome) backend.TicketAnswer {
	a.t.Helper()
	answer := a.queue(ticket)[0]
	if answer.Outcome != outcome {
		a.t.Fatalf("the ticket %+v got %+v, want the outcome %d", ticket, answer, outcome)
	}
	return answer
}

func (a *actor) dequeue(id int64) {
	a.t.Helper()
	_, err := a.Session.(backend.Queuer).Dequeue(within(a.t), backend.DequeueRequest{Tickets: []backend.Ticket{{Name: "job", ID: id}}})
	check(a.t, err)
}

func (a *actor) awaitTurn(id int64) {
	a.t.Helper()
	a.await(backend.Hint{Kind: backend.HintTicket, Name: "job", Ticket: id})
}

func (s site) exists(conn *zk.Conn, node string) bool {
	s.t.Helper()
	exists, _, err := conn.Exists(s.root + node)
	check(s.t, err)
	return exists
}

func TestTicketsAndSharesAreAsTheFormatSays(t *testing.T) {
	site := newSite(t)
	a, plain := site.open(), site.plain()
	token := a.expect(sharing(7, 3), backend.Granted).Token
	a.expect(exclusive(8), backend.Held)
	equal(t, "tickets", slices.Sorted(slices.Values(site.children(plain, "/queues/job"))), []string{a.ID() + "_7_s3_0000000000", a.ID() + "_8_x_0000000001"})
	data, lease, err := plain.Get(site.root + "/leases/job")
	check(t, err)
	equal(t, "the lease", fmt.Sprintf("%s, %d %d", data, lease.Version, lease.NumChildren), "shared by its children, 1 1")
	_, share, err := plain.Get(site.root + "/leases/job/" + a.ID() + "_7_s3_")
	check(t, err)
	equal(t, "the token", token, share.Czxid)

	check(t, a.Close(within(t)))
	equal(t, "whether the lease outlasts Close", site.exists(plain, "/leases/job"), false)
	eventually(t, "the servers remove the queue", func() bool { return !site.exists(plain, "/queues/job") })
}

func TestSharesAndAnOlderNodeExcludeEachOther(t *testing.T) {
	site := newSite(t)
	first, second, older := open(t, site.store(), 4*time.Second), site.open(), site.plain()
	olderAcquires := func() bool {
		_, err := older.Create(site.root+"/leases/job", nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
		if !errors.Is(err, zk.ErrNodeExists) {
			check(t, err)
		}
		return err == nil
	}
	equal(t, "whether the older node gets a free name", olderAcquires(), true)
	equal(t, "hinted", first.expect(sharing(1, 0), backend.Held).Hinted, true)
	check(t, older.Delete(site.root+"/leases/job", -1))
	first.awaitTurn(1)
	first.expect(sharing(1, 0), backend.Granted)
	second.expect(sharing(1, 0), backend.Granted)

	zookeeper.Abandon(first.Session)
	eventually(t, "the first share runs out", func() bool { return len(site.children(older, "/leases/job")) == 1 })
	equal(t, "whether the older node passes the second share", olderAcquires(), false)
	second.dequeue(1)
	equal(t, "whether the older node follows the last share", olderAcquires(), true)
}

func TestNothingIsLeftOfSharesAndWaitersThatCrash(t *testing.T) {
	site := newSite(t)
	a, plain := open(t, site.store(), 4*time.Second), site.plain()
	a.expect(sharing(1, 1), backend.Granted)
	a.expect(sharing(2, 1), backend.Held)
	zookeeper.Abandon(a.Session)
	eventually(t, "the servers remove the containers", func() bool {
		return !site.exists(plain, "/leases/job") && !site.exists(plain, "/queues/job")
	})
}

func TestTicketWhoseReplyIsLostIsThereOnce(t *testing.T) {
	for _, first := range []bool{true, false} {
		t.Run(fmt.Sprint("first=", first), func(t *testing.T) {
			site := newSite(t)
			far, proxy := site.proxied()
			a, plain := far.open(), site.plain()
			site.open().take("job")
			if !first {
				site.open().expect(exclusive(1), backend.Held)
			}
			mine := func() []string {
				children, _, _ := plain.Children(site.root + "/queues/job")
				return slices.DeleteFunc(children, func(child string) bool { return !strings.HasPrefix(child, a.ID()) })
			}
			trap := "/queues/job"
			if first {
				trap += "\x00" // The container's path, and not a ticket's.
			}
			interrupted(t, proxy.DropNextReply(trap).Answered(), a.queuing(exclusive(1)))
			a.reconnect(proxy)
			landed := mine()
			equal(t, "tickets that landed", len(landed), 1)
			equal(t, "tickets in a keep-alive", a.keepAlive().Tickets, []backend.Ticket{exclusive(1).Ticket})
			a.expect(exclusive(1), backend.Held)
			equal(t, "tickets after asking again", mine(), landed)

			interrupted(t, proxy.DropNextReply("/queues/job").Answered(), a.queuing(exclusive(2)))
			a.reconnect(proxy)
			equal(t, "tickets that landed", len(mine()), 2)
			a.dequeue(2)
			equal(t, "tickets after Dequeue", mine(), landed)
		})
	}
}

func TestGrantOfATicketWhoseReplyIsLostIsFound(t *testing.T) {
	for _, ticket := range []backend.TicketRequest{exclusive(1), sharing(1, 2)} {
		t.Run(fmt.Sprint("shared=", ticket.Shared), func(t *testing.T) {
			site := newSite(t)
			far, proxy := site.proxied()
			a, holder := far.open(), site.open()
			held := holder.take("job")
			a.expect(ticket, backend.Held)
			holder.release(held...)
			a.awaitTurn(1)
			interrupted(t, proxy.DropNextReply("/queues/job").Answered(), a.queuing(ticket))
			a.reconnect(proxy)
			token := a.expect(ticket, backend.AlreadyGranted).Token
			equal(t, "token", token, site.holder("job").Token)
			a.dequeue(1)
			a.release(backend.Lease{Name: "job", Token: token})
			holder.take("job")
		})
	}
}

func TestOverflowedTicketsKeepTheirOrder(t *testing.T) {
	site := newSite(t)
	plain := site.plain()
	for i, sequence := range []string{"2147483646", "2147483647", "-2147483648", "2147483647"} {
		site.create(plain, fmt.Sprintf("/queues/job/%016x_%d_x_%s", i, 9-i, sequence), "", zk.FlagEphemeral)
	}
	site.create(plain, "/queues/job/foreign", "", zk.FlagEphemeral)
	var ids []int64
	for _, entry := range site.listed().Queues["job"] {
		ids = append(ids, entry.ID)
	}
	equal(t, "order", ids, []int64{9, 8, 7, 6})
}

func TestQueuesNeedTheirNodeAndLocksDoNot(t *testing.T) {
	site := newSite(t)
	admin := site.plain()
	site.restrict(admin, "leases", "guards", "sessions")
	a := site.open()
	expectUnsupported := func(advice string) {
		t.Helper()
		err := a.queuing(exclusive(1))(within(t))
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), advice+site.root+"/queues") {
			t.Errorf("Queue gave %v", err)
		}
		equal(t, "tickets", a.keepAlive().Tickets, nil)
		a.release(a.take("job")...)
		equal(t, "listed queues", len(site.listed().Queues), 0)
	}
	expectUnsupported("create ")

	site.restrict(admin, "queues")
	other := site.open(asApp)
	other.expect(sharing(1, 0), backend.Granted)
	other.dequeue(1)
	_, err := admin.SetACL(site.root+"/queues", zk.DigestACL(zk.PermAll, "app", "hunter2"), -1)
	check(t, err)
	expectUnsupported("cdrw on ")
}

func TestAcquireNamesNoQueueUnlessItMayHaveOne(t *testing.T) {
	site := newSite(t)
	far, proxy := site.proxied()
	a, holder, waiter := far.open(), site.open(), site.open()
	held := holder.take("job")
	waiter.expect(exclusive(1), backend.Held)
	holder.release(held...)
	for range 2 { // Before and after the keep-alive learns which names have queues.
		answers := a.acquire("job", "other")
		equal(t, "outcomes", []backend.Outcome{answers[0].Outcome, answers[1].Outcome}, []backend.Outcome{backend.Held, backend.Granted})
		a.release(backend.Lease{Name: "other", Token: answers[1].Token})
		a.keepAlive()
	}
	proxy.HoldNextRequest("/queues")
	a.take("other") // It would time out if it named a queue.
}

// requests counts what some calls send. A ping may be among it.
func requests(proxy *faultproxy.Proxy, calls func()) int64 {
	before := proxy.Stats().Writes
	calls()
	return int64(proxy.Stats().Writes - before)
}

func TestTurnTakesAFewRequestsWhateverTheQueuesLength(t *testing.T) {
	const count = 24
	site := newSite(t)
	far, proxy := site.proxied()
	holder, waiters := site.open(), make([]*actor, count)
	lease := holder.take("job")[0]
	for i := range waiters {
		waiters[i] = far.open()
	}
	sent := requests(proxy, func() {
		for _, waiter := range waiters {
			waiter.expect(exclusive(1), backend.Held)
		}
		for _, waiter := range waiters {
			holder.release(lease)
			waiter.awaitTurn(1)
			holder, lease.Token = waiter, waiter.expect(exclusive(1), backend.Granted).Token
		}
	})
	// That is seven each. A slow machine adds a read to each release, and pings.
	if sent > 12*count {
		t.Errorf("%d turns took %d requests", count, sent)
	}
}

func TestManyTicketsShareRoundTrips(t *testing.T) {
	far, proxy := newSite(t).proxied()
	a := far.open()
	var tickets []backend.TicketRequest
	for i, name := range numbered("job-", 512) {
		lone := exclusive(int64(1000 + i))
		lone.Name = name
		tickets = append(tickets, sharing(int64(1+i), 500), lone)
	}
	// Sent one by one, either kind alone would take twice our patience.
	proxy.Delay(faultproxy.ToClient, 2*patience/512)
	outcomes := map[backend.Outcome]int{}
	for _, answer := range a.queue(tickets...) {
		outcomes[answer.Outcome]++
	}
	equal(t, "outcomes", outcomes, map[backend.Outcome]int{backend.Granted: 1012, backend.Held: 12})
}

func TestSemaphoreHintsEachWaiterInTurn(t *testing.T) {
	site := newSite(t)
	line := make([]*actor, 6)
	for i := range line {
		line[i] = site.open()
		equal(t, "whether a share is granted", line[i].queue(sharing(1, 2))[0].Outcome == backend.Granted, i < 2)
	}
	line[3].dequeue(1)
	for _, turn := range [][2]int{{1, 2}, {0, 4}, {4, 5}} {
		line[turn[0]].dequeue(1)
		line[turn[1]].awaitTurn(1)
		line[turn[1]].expect(sharing(1, 2), backend.Granted)
	}
}

// ZooKeeper's deleteall goes from the deepest level up, in any order within a level.
func TestGateLiesDeeperThanSharesAndTickets(t *testing.T) {
	site := newSite(t)
	site.open().expect(sharing(1, 0), backend.Granted)
	nodes := site.nodes(site.plain())
	deepest, next := nodes[len(nodes)-1], nodes[len(nodes)-2]
	if !strings.HasSuffix(deepest, "/gate") || strings.Count(deepest, "/") == strings.Count(next, "/") {
		t.Errorf("the nodes are %v", nodes)
	}
}

func TestClientRemovesTheQueueThatItWasLastToLeave(t *testing.T) {
	site := newSite(t)
	a, plain := site.open(), site.plain()
	for _, ticket := range []backend.TicketRequest{sharing(1, 0), exclusive(2)} {
		site.create(plain, "/queues/job", "", zk.FlagPersistent) // The servers would remove a container.
		a.expect(ticket, backend.Granted)
		a.dequeue(ticket.ID)
		eventually(t, "the queue is gone", func() bool { return !site.exists(plain, "/queues/job") })
	}
}
