package servertest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func writer(name string) backend.Ticket { return backend.Ticket{Name: name, ID: serial.Add(1)} }

func reader(name string, limit int) backend.Ticket {
	return backend.Ticket{Name: name, ID: serial.Add(1), Shared: true, Limit: limit}
}

func (n node) tryQueue(isNew bool, tickets ...backend.Ticket) ([]backend.TicketAnswer, error) {
	var req backend.QueueRequest
	for _, ticket := range tickets {
		req.Tickets = append(req.Tickets, backend.TicketRequest{Ticket: ticket, New: isNew, Take: true})
	}
	res, err := n.Session.(backend.Queuer).Queue(limited(n.t), req)
	return res.Answers, err
}

// queue adds a ticket unless it is there, and asks for it.
func (n node) queue(ticket backend.Ticket, want backend.Outcome) backend.TicketAnswer {
	n.t.Helper()
	got := must(n.tryQueue(true, ticket))(n.t)[0]
	if got.Outcome != want {
		n.t.Fatalf("the ticket %+v got %+v, want the outcome %d", ticket, got, want)
	}
	return got
}

func (n node) dequeue(tickets ...backend.Ticket) {
	n.t.Helper()
	must(n.Session.(backend.Queuer).Dequeue(limited(n.t), backend.DequeueRequest{Tickets: tickets}))(n.t)
}

func (d *database) awaitTickets(count int) {
	d.t.Helper()
	eventually(d.t, fmt.Sprint("there are ", count, " tickets"), func() bool { return d.number("SELECT count(*) FROM simba_ticket") == int64(count) })
}

const placeholders = " FROM simba_session WHERE session_id LIKE 'shared%'"

func TestWaitersOfSeveralClientsAreServedInOrder(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		clients := []*simba.Client{newClient(t, d.store()), newClient(t, d.store()), newClient(t, openURL(t, d.url()))}
		held := must(clients[0].Lock("job").Acquire(limited(t)))(t)
		var (
			waiting      sync.WaitGroup
			served, want []int
			mu           sync.Mutex
		)
		for i, client := range []int{1, 2, 2, 0, 1, 0, 2, 1} {
			want = append(want, i)
			waiting.Go(func() {
				err := clients[client].Lock("job").Do(limited(t), func(context.Context, *simba.Term) error {
					mu.Lock()
					defer mu.Unlock()
					served = append(served, i)
					return nil
				})
				if err != nil {
					t.Error(err)
				}
			})
			d.awaitTickets(i + 1)
		}
		check(t, held.Release(limited(t)))
		if waiting.Wait(); !slices.Equal(served, want) {
			t.Errorf("the waiters were served in the order %v", served)
		}
		d.awaitTickets(0)
	})
}

// With leases of a day nobody polls, so each turn needs its notification.
func TestPostgreSQLWakesEveryTurn(t *testing.T) {
	t.Parallel()
	d := postgreSQL.newDatabase(t)
	var (
		running sync.WaitGroup
		inside  atomic.Int64
	)
	for i := range 6 {
		client := newClient(t, d.store(), simba.WithLeaseDuration(24*time.Hour))
		running.Go(func() {
			for round := range 30 {
				lock, weight := client.Lock("job"), int64(2)
				if (i+round)%3 == 0 {
					lock, weight = client.Semaphore("job", 2), 1
				}
				err := lock.Do(limited(t), func(context.Context, *simba.Term) error {
					defer inside.Add(-weight)
					if inside.Add(weight) > 2 {
						return errors.New("too many hold the name")
					}
					return nil
				})
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
}

func TestRacingSharesKeepTheLimitAndLeaveNothing(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		const racers = 6
		for _, level := range []string{"read uncommitted", "repeatable read"} {
			store := d.isolated(level).store()
			var nodes []node
			for range racers {
				nodes = append(nodes, open(t, store))
			}
			for _, limit := range []int{0, 1, 3} {
				tickets, want := make([]backend.Ticket, racers), map[bool]int{true: racers, false: limit}[limit == 0]
				var (
					racing sync.WaitGroup
					tokens sync.Map
				)
				for i, n := range nodes {
					tickets[i] = reader("job", limit)
					racing.Go(func() {
						for {
							answers, err := n.tryQueue(true, tickets[i])
							if err != nil {
								t.Error(err)
							} else if answers[0].Outcome == backend.Busy {
								continue
							} else if token := answers[0].Token; token != 0 {
								tokens.Store(token, true)
							}
							return
						}
					})
				}
				racing.Wait()
				granted := 0
				for range tokens.Range {
					granted++
				}
				if stored := d.number("SELECT count(*) FROM simba_ticket WHERE token > 0"); granted != want || stored != int64(want) {
					t.Errorf("%s, limit %d: %d tokens were given out, and %d shares are stored", level, limit, granted, stored)
				}
				for i, n := range nodes {
					n.dequeue(tickets[i])
				}
				if left := d.number("SELECT (SELECT count(*)" + placeholders + ") + count(*) FROM simba_lease WHERE session_id <> '' AND " + usersRows); left != 0 {
					t.Errorf("%s, limit %d: %d placeholders and leases are left", level, limit, left)
				}
			}
		}
	})
}

// The rival's ticket gets the earlier place, as if its insert had committed late.
func TestShareIsRefusedIfItsRoomWasTakenSinceItCounted(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		slow, proxy := d.proxied()
		late, rival := open(t, slow.store()), open(t, d.store())
		rival.queue(reader("job", 2), backend.Granted)
		step := proxy.HoldNextRequest("holder = ")
		answer := inBackground(func() []backend.TicketAnswer {
			answers, _ := late.tryQueue(true, reader("job", 2))
			return answers
		})
		await(t, "the grant", step.Caught())
		second := reader("job", 2)
		rival.queue(second, backend.Held)
		d.exec(fmt.Sprint("UPDATE simba_ticket SET place = -1 WHERE id = ", second.ID))
		rival.queue(second, backend.Granted)
		step.Deliver()
		if got := await(t, "the answer", answer); len(got) != 1 || got[0].Outcome != backend.Held {
			t.Errorf("a third share of two got %+v", got)
		}
	})
}

func TestKeepAliveThatMissesAShareStillCoversIt(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		slow, proxy := d.proxied()
		n := open(t, slow.store())
		step := proxy.HoldNextRequest("holder = ")
		done := inBackground(func() error {
			_, err := n.tryQueue(true, reader("job", 0))
			return err
		})
		await(t, "the grant", step.Caught())
		n.keepAlive()
		renewal := proxy.HoldNextRequest(pick(d, "ORDER BY session_id FOR UPDATE", "WHERE session_id IN ('shared"))
		step.Deliver()
		await(t, "the placeholder's renewal", renewal.Caught())
		renewal.Deliver()
		check(t, await(t, "the answer", done))
	})
}

func TestSharesAndNodesWithoutTicketsExcludeEachOther(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		older, n, share := open(t, d.withAccount().store()), open(t, d.store()), reader("job", 0)
		jvm := backend.NewSessionID()
		d.exec("INSERT INTO simba_session VALUES ('"+jvm+"', "+d.now()+" + 300000, '')", "INSERT INTO simba_lease VALUES ('job', '"+jvm+"', 7)")
		if got := n.queue(share, backend.Held).Holder; got.Session != jvm || !got.Silent {
			t.Errorf("the holder is %+v", got)
		}
		d.exec("UPDATE simba_lease SET session_id = '' WHERE name = 'job'")
		share.Token = n.queue(share, backend.Granted).Token
		older.expect("job", backend.Held, 0)

		placeholdersLast := func(lasts time.Duration) {
			d.exec(fmt.Sprintf("UPDATE simba_session SET expires_at = %s + %d WHERE session_id LIKE 'shared%%'", d.now(), lasts.Milliseconds()))
		}
		placeholdersLast(longLease / 2)
		n.keepAlive()
		if d.number("SELECT count(*)"+placeholders+" AND expires_at >= (SELECT expires_at FROM simba_session WHERE session_id = '"+n.ID()+"')") != 1 {
			t.Error("a keep-alive did not make the placeholder last as long as its session")
		}
		placeholdersLast(-time.Second)
		if listed := n.keepAlive().Tickets; len(listed) != 0 {
			t.Errorf("a keep-alive lists %+v after the placeholder ran out", listed)
		}
		older.release(older.winAfter(backend.Lease{Name: "job", Token: share.Token}))
		n.keepAlive()
		d.awaitTickets(0)

		share = reader("job", 0)
		token := n.queue(share, backend.Granted).Token
		n.dequeue(share)
		older.winAfter(backend.Lease{Name: "job", Token: token})
	})
}

func TestDeadSharesAndWaitersAreRemoved(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		store := d.store()
		holder, waiter, next, last := open(t, store), open(t, store), open(t, store), writer("job")
		token := holder.queue(reader("job", 1), backend.Granted).Token
		holder.queue(reader("forgotten", 0), backend.Granted)
		waiter.queue(reader("job", 1), backend.Held)
		next.queue(last, backend.Held)

		// A keep-alive that has locked the row may still save the share.
		d.expire(holder)
		d.expire(waiter)
		keepAlive := d.begin("SELECT 1 FROM simba_session WHERE session_id = '" + holder.ID() + "' FOR UPDATE")
		next.queue(last, backend.Busy)
		check(t, keepAlive.Rollback())
		if got := next.queue(last, backend.Granted); got.Token <= token {
			t.Errorf("the token %d follows %d", got.Token, token)
		}
		d.awaitTickets(0)

		waiter = open(t, store)
		waiter.queue(writer("job"), backend.Held)
		d.expire(waiter)
		open(t, d.store()) // A new store sweeps.
		d.awaitTickets(0)
	})
}

func TestTicketTableIsUsedOnceItIsThere(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		account := d.withAccount()
		d.exec("DROP TABLE simba_ticket")
		n := open(t, account.store())
		n.cycle("job")
		_, err := n.tryQueue(true, reader("job", 0))
		if expectError(t, err, "simba_ticket", "simba schema --apply"); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%v does not match ErrUnsupported", err)
		}
		n.keepAlive()
		n.cycle("job")

		check(t, applySchema(t, d.store()))
		d.exec("GRANT SELECT, INSERT ON simba_ticket TO " + account.user)
		if _, err := open(t, account.store()).tryQueue(true, writer("job")); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("an account that could not remove its ticket got %v", err)
		}
		d.exec("GRANT UPDATE, DELETE ON simba_ticket TO " + account.user)
		share := reader("job", 0)
		eventually(t, "the node finds the table", func() bool {
			answers, err := n.tryQueue(true, share)
			return err == nil && answers[0].Outcome == backend.Granted
		})

		d.exec("DROP TABLE simba_ticket")
		n.cycle("other")
		if listed := n.keepAlive().Tickets; len(listed) != 0 {
			t.Errorf("a keep-alive lists %+v without the table", listed)
		}
		check(t, n.Close(limited(t)))
	})
}

func TestLongQueuesAndManyNames(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		store, names := d.store(), numbered("job-", 600)
		holder, n := open(t, store), open(t, store)
		held := holder.winAll(names...)
		var readers, writers []backend.Ticket
		for range 1200 {
			readers = append(readers, reader(names[0], 0))
		}
		for _, name := range names[1:] {
			writers = append(writers, writer(name))
		}
		expectAll := func(isNew bool, tickets []backend.Ticket, want backend.Outcome) {
			t.Helper()
			for i, answer := range must(n.tryQueue(isNew, tickets...))(t) {
				if answer.Outcome != want {
					t.Fatalf("the ticket %+v got %+v, want the outcome %d", tickets[i], answer, want)
				}
			}
		}
		expectAll(true, slices.Concat(readers, writers), backend.Held)
		holder.release(held...)
		for _, answer := range holder.ask(names...) {
			if answer.Outcome != backend.Held {
				t.Fatalf("an acquire beside a queue got %+v", answer)
			}
		}
		expectAll(false, slices.Concat(readers[900:], writers), backend.Granted)
		check(t, n.Close(limited(t)))
		d.awaitTickets(0)
		holder.winAll(names...)
	})
}

// The acquirer has not seen the flag at first, and then it has.
func TestAcquireNeverPassesAWaiter(t *testing.T) {
	onEachPool(t, func(t *testing.T, d *database, store backend.Backend) {
		const flags = "SELECT count(*) FROM simba_lease WHERE session_id = 'queues'"
		for _, names := range [][]string{{"released"}, {"new"}, {"released", "new", "unqueued"}} {
			n, waiter := open(t, store), open(t, d.store())
			n.cycle("released")
			if d.number(flags) != 0 {
				t.Fatal("the flag is up after a sweep that found no ticket")
			}
			n.keepAlive()
			added := []backend.TicketRequest{{Ticket: writer("released"), New: true}, {Ticket: writer("new"), New: true}}
			must(waiter.Session.(backend.Queuer).Queue(limited(t), backend.QueueRequest{Tickets: added}))(t)
			for range 2 {
				for i, answer := range n.ask(names...) {
					if (answer.Outcome == backend.Held) == (names[i] == "unqueued") {
						t.Errorf("acquiring %s gave %+v", names[i], answer)
					}
				}
			}
			check(t, errors.Join(waiter.Close(limited(t)), n.Close(limited(t))))
		}
	})
}

func TestFencesAndTickets(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		d = d.withLedger()
		d.exec("GRANT SELECT, INSERT, UPDATE, DELETE ON simba_ticket TO " + d.user)
		db := d.connect()
		shared := must(newClient(t, d.store()).Lock("catalog").Shared().Acquire(limited(t)))(t)
		defer shared.Close()
		tx := must(db.BeginTx(t.Context(), nil))(t)
		expectError(t, d.fence(tx, shared), "shared")
		check(t, tx.Rollback())

		for _, next := range []backend.Ticket{writer("written"), reader("read", 0)} {
			frozen, rival := open(t, d.store()), open(t, d.store())
			lease := backend.Lease{Name: next.Name, Token: frozen.queue(writer(next.Name), backend.Granted).Token}
			tx := d.fenced(db, sql.LevelDefault, lease)
			if busy := frozen.release(lease); len(busy) != 1 {
				t.Errorf("the release of a fenced lease found %v busy", busy)
			}
			rival.queue(next, backend.Held)
			d.expire(frozen)
			eventually(t, "the rival takes over", func() bool { return must(rival.tryQueue(false, next))(t)[0].Token > lease.Token })
			if tx.Commit() == nil {
				t.Errorf("the old holder committed after %+v was granted", next)
			}
		}
	})
}

func TestShareOutlastsACrashOfTheServer(t *testing.T) {
	t.Parallel()
	server := testserver.StartForTest(t, testserver.Postgres(testserver.Durable))
	d := postgreSQL.newDatabaseAt(t, server.Addr())
	lease := simba.WithLeaseDuration(longLease)
	share := must(newClient(t, d.store(), lease).Semaphore("job", 1).Acquire(limited(t)))(t)
	waiter := newClient(t, d.store(), lease)
	next := inBackground(func() error {
		return waiter.Semaphore("job", 1).Do(t.Context(), func(_ context.Context, term *simba.Term) error {
			if share.Valid() || term.Token() <= share.Token() {
				return errors.New("the second share began beside the first, or has no higher token")
			}
			return nil
		})
	})
	d.awaitTickets(2)
	check(t, server.Kill())
	check(t, server.Restart(limited(t)))
	d.administratorsDB = d.connect()
	if d.number("SELECT count(*) FROM simba_ticket WHERE token > 0") != 1 {
		t.Fatal("the share was lost")
	}
	check(t, share.Release(limited(t)))
	check(t, await(t, "the next share", next))
}
