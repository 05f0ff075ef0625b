package redis_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	plain "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/internal/testing/testserver"
)

var lastTicketID atomic.Int64

func exclusive(name string) backend.Ticket {
	return backend.Ticket{Name: name, ID: lastTicketID.Add(1)}
}

func shared(name string, limit int) backend.Ticket {
	return backend.Ticket{Name: name, ID: lastTicketID.Add(1), Shared: true, Limit: limit}
}

func manyShared(name string, limit, n int) []backend.Ticket {
	tickets := make([]backend.Ticket, n)
	for i := range tickets {
		tickets[i] = shared(name, limit)
	}
	return tickets
}

func (s testSession) tryQueue(isNew, take bool, tickets ...backend.Ticket) ([]backend.TicketAnswer, error) {
	var req backend.QueueRequest
	for _, ticket := range tickets {
		req.Tickets = append(req.Tickets, backend.TicketRequest{Ticket: ticket, New: isNew, Take: take})
	}
	res, err := s.opened.Abilities.Queuer.Queue(s.t.Context(), req)
	return res.Answers, err
}

func (s testSession) queue(isNew, take bool, tickets ...backend.Ticket) []backend.TicketAnswer {
	s.t.Helper()
	answers, err := s.tryQueue(isNew, take, tickets...)
	check(s.t, err)
	return answers
}

// ask adds a ticket if need be, and tries to take it. It returns the ticket with its token.
func (s testSession) ask(ticket backend.Ticket, want backend.Outcome) backend.Ticket {
	s.t.Helper()
	answer := s.queue(true, true, ticket)[0]
	if answer.Outcome != want {
		s.t.Fatalf("the ticket %+v got %+v, want the outcome %d", ticket, answer, want)
	}
	ticket.Token = answer.Token
	return ticket
}

func (s testSession) dequeue(tickets ...backend.Ticket) {
	s.t.Helper()
	_, err := s.opened.Abilities.Queuer.Dequeue(s.t.Context(), backend.DequeueRequest{Tickets: tickets})
	check(s.t, err)
}

func (s testSession) renew(tickets ...backend.Ticket) []backend.Ticket {
	s.t.Helper()
	res, err := s.KeepAlive(s.t.Context(), backend.KeepAliveRequest{Tickets: tickets})
	check(s.t, err)
	return res.Tickets
}

func entries(t *testing.T, store backend.Backend, name string) []backend.Entry {
	t.Helper()
	res, err := store.Holders(t.Context(), backend.HoldersRequest{Names: []string{name}, Queues: true})
	check(t, err)
	same(t, "damaged", len(res.Damaged), 0)
	return res.Queues[name]
}

// runOut rewrites the first page of a queue as if a ticket's time had just ended.
func runOut(t *testing.T, raw *plain.Client, ticket backend.Ticket) {
	t.Helper()
	ctx, key := t.Context(), leaseKey(ticket.Name)
	now, lines := strconv.FormatInt(raw.Time(ctx).Val().UnixMilli(), 10), strings.Split(raw.HGet(ctx, key, "queue:1").Val(), "\n")
	for i, line := range lines {
		if words := strings.Fields(line); i == 0 {
			lines[i] = now + " " + strings.Join(words[1:], " ")
		} else if words[1] == fmt.Sprint(ticket.ID) {
			words[4] = now
			lines[i] = strings.Join(words, " ")
		}
	}
	check(t, raw.HSet(ctx, key, "queue:1", strings.Join(lines, "\n")).Err())
}

func TestTicketsFollowTheFormat(t *testing.T) {
	eachRouting(t, func(t *testing.T, store backend.Backend, raw *plain.Client) {
		ctx, name := t.Context(), newName()
		key, reader, writer := leaseKey(name), open(t, store), openWith(t, store, backend.OpenRequest{LeaseDuration: time.Hour})
		share, waiting := reader.ask(shared(name, 3), backend.Granted), writer.ask(exclusive(name), backend.Held)
		record, token := raw.HGetAll(ctx, key).Val(), fmt.Sprint(share.Token)
		added := share.Token / 1000
		expires := fmt.Sprint(added + 60_000)
		waitsFrom, _ := strconv.ParseInt(strings.Fields(record["queue:1"])[15], 10, 64)
		same(t, "the record", record, map[string]string{"session": "shared", "token": token, "expires": expires, "queue": "1", "queue:1": fmt.Sprintf(
			"%s 2 1 1 %[1]s\n%s %d 3 %d %[1]s %[5]s 0\n%s %d x %d %d 0 0",
			expires, reader.ID(), share.ID, added, token, writer.ID(), waiting.ID, waitsFrom, waitsFrom+3_600_000)})

		listener := raw.Subscribe(ctx, key, "simba:session:{"+writer.ID()+"}")
		defer listener.Close()
		for range 2 {
			_, err := listener.Receive(ctx)
			check(t, err)
		}
		reader.dequeue(share)
		writer.dequeue(waiting)
		for _, want := range []string{"released", fmt.Sprint(key, " ", waiting.ID), "released"} {
			message, err := listener.ReceiveMessage(ctx)
			check(t, err)
			same(t, "message", message.Payload, want)
		}
		same(t, "what is left", raw.HGetAll(ctx, key).Val(), map[string]string{"session": "", "token": token, "expires": "0", "queue": "", "queue:1": ""})
	})
}

func TestTheLeaseLastsAsLongAsItsLongestShare(t *testing.T) {
	addr, name := single.Get(t).Addr(), newName()
	store := onGoRedis(t, addr)
	short, long := open(t, store), openWith(t, store, backend.OpenRequest{LeaseDuration: time.Hour})
	lastsLong := func() bool { return holders(t, store, name).Holders[name].Remaining > time.Minute }
	before := manyShared(name, 0, 70)
	short.queue(true, true, before...)
	share := long.ask(shared(name, 0), backend.Granted)
	after := short.ask(shared(name, 0), backend.Granted)
	short.renew(before...)
	short.dequeue(before[1:]...)
	short.dequeue(after)
	same(t, "whether the lease outlasts the short shares", lastsLong(), true)
	long.dequeue(share)
	same(t, "whether it outlasts the share that is left", lastsLong(), false)
	same(t, "whether it is held", holders(t, store, name).Holders[name].Shared, true)
}

func TestTicketsBesideNodesThatKnowNone(t *testing.T) {
	eachRouting(t, func(t *testing.T, store backend.Backend, raw *plain.Client) {
		ctx, s, name, older := t.Context(), open(t, store), newName(), backend.NewSessionID()
		write := func(fields ...any) { check(t, raw.HSet(ctx, leaseKey(name), fields...).Err()) }
		write("session", older, "token", 41, "expires", raw.Time(ctx).Val().Add(time.Hour).UnixMilli())
		tickets := manyShared(name, 0, 80)
		holder := s.queue(true, true, tickets...)[0].Holder
		same(t, "the holder", []any{holder.Session, holder.Token}, []any{older, int64(41)})
		write("session", "", "expires", 0)
		for _, answer := range s.queue(false, true, tickets[1:]...) {
			wantRise(t, 41, answer.Token)
		}

		// The first release breaks the lease, and so ends every share. A new one revives none.
		write("session", "", "expires", 0)
		first := s.queue(false, true, tickets[0])[0]
		same(t, "the outcome after a break", first.Outcome, backend.Granted)
		tickets[0].Token = first.Token
		same(t, "the tickets that are left", s.renew(tickets...), tickets[:1])

		write("session", older, "token", first.Token+1)
		same(t, "the shares beside an older holder", s.renew(tickets...), nil)
		s.dequeue(tickets...)
		same(t, "the holder after the shares have left", holders(t, store, name).Holders[name].Session, older)
	})
}

func TestADamagedQueueFailsOnlyItsName(t *testing.T) {
	eachRouting(t, func(t *testing.T, store backend.Backend, raw *plain.Client) {
		for _, page := range []string{"", "nonsense", "1 1 0 0 0\nnonsense", "1 1 0 0 0\nabc 1 many 1 1 0 0"} {
			ctx, s, names := t.Context(), open(t, store), newNames(2)
			record := map[string]string{"session": "", "token": "7", "expires": "0", "queue": "1", "queue:1": page}
			check(t, raw.HSet(ctx, leaseKey(names[0]), record).Err())
			tickets := []backend.Ticket{shared(names[0], 0), shared(names[1], 0), shared(names[0], 0)}
			answers := s.queue(true, true, tickets...)
			wantRefusal(t, answers[0].Err, "its queue cannot be read")
			wantRefusal(t, s.acquire(names[0])[0].Err, leaseKey(names[0]))
			same(t, "outcomes", []backend.Outcome{answers[1].Outcome, answers[2].Outcome}, []backend.Outcome{backend.Granted, backend.Failed})
			same(t, "renewed", len(s.renew(tickets...)), 1)
			listed, err := store.(backend.Lister).List(ctx, backend.ListRequest{Prefix: names[0]})
			check(t, err)
			wantRefusal(t, listed.Damaged[names[0]], "its queue cannot be read")
			check(t, s.Close(ctx))
			same(t, "the record", raw.HGetAll(ctx, leaseKey(names[0])).Val(), record)
		}
	})
}

// Queues of several pages must behave as those of the memory store.
func TestLongQueuesAgreeWithTheMemoryStore(t *testing.T) {
	t.Parallel()
	for seed, limit := range []int{0, 2, 40} {
		stores := []backend.Backend{memory.New(), onGoRedis(t, single.Get(t).Addr())}
		var sessions [3][2]testSession
		for i := range 6 {
			opened, err := stores[i%2].OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Hour, Scratch: true})
			check(t, err)
			sessions[i/2][i%2] = testSession{Session: opened.Session, t: t, opened: opened}
		}
		random, name := rand.New(rand.NewPCG(uint64(seed), 1)), newName()
		owners := map[int64]int{}
		for step := range 300 {
			queue := entries(t, stores[0], name)
			owner, action := random.IntN(len(sessions)), random.IntN(10)
			var tickets []backend.Ticket
			if action < 2 || len(queue) == 0 {
				if action, tickets = 0, manyShared(name, limit+random.IntN(30)/29, 1+random.IntN(24)); random.IntN(4) == 0 {
					tickets = []backend.Ticket{exclusive(name)}
				}
			} else {
				// The front is where most happens.
				from := random.IntN(1 + random.IntN(len(queue)))
				if action%2 == 0 {
					from = 0
				}
				owner = owners[queue[from].ID]
				for _, entry := range queue[from:min(len(queue), from+1+random.IntN(40))] {
					if owners[entry.ID] == owner && (len(tickets) == 0 || entry.Shared && tickets[0].Shared) {
						tickets = append(tickets, entry.Ticket)
					}
				}
			}
			var seen [2][]string
			for i, s := range sessions[owner] {
				if action >= 7 {
					s.dequeue(tickets...)
				} else {
					for j, a := range s.queue(action == 0, action > 0, tickets...) {
						owners[tickets[j].ID], seen[i] = owner, append(seen[i], fmt.Sprint(a.Outcome, a.Ahead, a.Limit))
						if a.Outcome == backend.Granted && !tickets[j].Shared {
							s.release(backend.Lease{Name: name, Token: a.Token})
						}
					}
				}
				for _, entry := range entries(t, stores[i], name) {
					seen[i] = append(seen[i], fmt.Sprint(entry.ID, entry.Shared, entry.Limit, entry.Token != 0))
				}
				seen[i] = append(seen[i], fmt.Sprint(holders(t, stores[i], name).Holders[name].Shared))
			}
			if same(t, fmt.Sprintf("step %d with the limit %d", step, limit), seen[1], seen[0]); t.Failed() {
				return
			}
		}
	}
}

func TestManyTicketsTakeOneRoundTrip(t *testing.T) {
	var trips int
	s := open(t, onScripts(t, single.Get(t).Addr(), func(cmds []plain.Cmder, send func() error) error {
		if cmds[0].Name() == "evalsha" {
			trips++
		}
		return send()
	}))
	tickets := manyShared(newName(), 0, 1000)
	for _, name := range newNames(1000) {
		tickets = append(tickets, shared(name, 1))
	}
	for _, step := range []func(){
		func() { s.queue(true, true, tickets...) },
		func() { same(t, "tickets", len(s.renew(tickets...)), len(tickets)) },
		func() { s.dequeue(tickets...) },
	} {
		trips = 0
		step()
		same(t, "round trips", trips, 1)
	}
}

// commandsOf counts how often the server runs each command during an action.
func commandsOf(t *testing.T, raw *plain.Client, action func()) map[string]int {
	check(t, raw.ConfigResetStat(t.Context()).Err())
	action()
	counts := map[string]int{}
	for name, stats := range raw.InfoMap(t.Context(), "commandstats").Val()["Commandstats"] {
		var calls int
		_, err := fmt.Sscanf(stats, "calls=%d", &calls)
		check(t, err)
		counts[strings.TrimPrefix(name, "cmdstat_")] = calls
	}
	return counts
}

func TestWhatTicketsCostTheServer(t *testing.T) {
	t.Parallel()
	addr := testserver.StartForTest(t, testserver.Redis()).Addr()
	raw, s := plainClient(t, addr), open(t, onGoRedis(t, addr))
	cycle := func() { s.release(s.take("job")...) }
	cycle()
	plainCycle := commandsOf(t, raw, cycle)

	tickets := manyShared("job", 2, 10_000)
	for part := range slices.Chunk(tickets, 1000) {
		s.queue(true, false, part...)
	}
	reads := commandsOf(t, raw, func() {
		same(t, "the front's outcome", s.queue(false, true, tickets[0])[0].Outcome, backend.Granted)
		s.dequeue(tickets[0])
	})["hget"]
	if reads > 5 {
		t.Errorf("a turn at the front of 10,000 tickets read %d fields", reads)
	}

	s.dequeue(tickets...)
	after := commandsOf(t, raw, cycle)
	for _, command := range []string{"evalsha", "hmget", "hget", "hset", "time", "publish"} {
		same(t, command+" in a cycle on a name that had a queue", after[command], plainCycle[command])
	}
	same(t, "reads in a cycle", after["hmget"], 2)
	same(t, "TTLs set in a cycle", after["pexpire"], 0)
}

func TestACloseThatOvertakesQueueLeavesNoTicket(t *testing.T) {
	name := newName()
	s, store := openOvertaken(t, name)
	if _, err := s.tryQueue(true, true, shared(name, 0)); !errors.Is(err, backend.ErrSessionExpired) {
		t.Fatal(err)
	}
	same(t, "tickets", entries(t, store, name), nil)
}

func TestTheSweepSparesOnlyLiveTickets(t *testing.T) {
	t.Parallel()
	addr := testserver.StartForTest(t, testserver.Redis("user simba on >secret "+documentedRules(t))).Addr()
	ctx, raw, url := t.Context(), plainClient(t, addr), "redis://simba:secret@"+addr
	s := open(t, onURL(t, url))
	dead, used := exclusive("~dead"), s.ask(shared("~used", 0), backend.Granted)
	s.queue(true, false, exclusive("~waits"), dead)
	s.ask(shared("~shared", 0), backend.Granted)
	s.dequeue(used)
	runOut(t, raw, dead)
	for _, key := range raw.Keys(ctx, "simba:lease:*").Val() {
		check(t, raw.HSet(ctx, key, "token", time.Now().Add(-2*time.Hour).UnixMicro()).Err())
	}
	await(t, "a pass", func() bool {
		runOnce(t, onURL(t, url))
		return raw.HExists(ctx, "simba:sweep:{~3600000}", "position").Val()
	})
	same(t, "left", slices.Sorted(slices.Values(raw.Keys(ctx, "simba:lease:*").Val())), []string{leaseKey("~shared"), leaseKey("~waits")})
}

func TestTicketsOutliveADurableRestart(t *testing.T) {
	eachServer(t, durable, func(t *testing.T, server *testserver.Server, connect func() backend.Backend) {
		store := connect()
		s := openLasting(t, store)
		share, waiting := s.ask(shared("job", 1), backend.Granted), s.ask(shared("job", 1), backend.Held)
		crash(t, server)
		reconnected(t, store)
		s.ask(waiting, backend.Held)
		same(t, "tickets", s.renew(share, waiting), []backend.Ticket{share, waiting})
		s.dequeue(share)
		wantRise(t, share.Token, s.ask(waiting, backend.Granted).Token)
	})
}

// fickleSentinels vouch for any server until they are told not to.
type fickleSentinels struct{ deposed atomic.Bool }

func (f *fickleSentinels) Vouch(context.Context, string, time.Duration) (time.Duration, error) {
	if f.deposed.Load() {
		return 0, errors.New("deposed")
	}
	return 0, nil
}

// On a deposed primary a share runs out although its holder renews it on the new one.
func TestNoGrantTakesThePlaceOfAShareThatRanOutUnlessTheSentinelsVouch(t *testing.T) {
	addr, names, sentinels := single.Get(t).Addr(), newNames(2), new(fickleSentinels)
	raw, store := plainClient(t, addr), onGoRedis(t, addr, redis.WithSentinels(sentinels))
	s := open(t, store)
	sentinels.deposed.Store(true)
	refused := func(ticket backend.Ticket) {
		t.Helper()
		_, err := s.tryQueue(true, true, ticket)
		wantError(t, err, "deposed")
		s.dequeue(ticket)
	}

	moved, stays := s.ask(shared(names[0], 2), backend.Granted), s.ask(shared(names[0], 2), backend.Granted)
	runOut(t, raw, moved)
	refused(shared(names[0], 2))
	refused(shared(names[0], 2))
	s.dequeue(stays)
	same(t, "holders", len(holders(t, store, names[0]).Holders), 0)
	refused(shared(names[0], 2))
	wantError(t, s.tryAcquire(names[0]), "deposed")

	// Likewise for each share that follows an exclusive holder.
	s.take(names[1])
	check(t, raw.HSet(t.Context(), leaseKey(names[1]), "expires", raw.Time(t.Context()).Val().UnixMilli()).Err())
	_, err := s.tryQueue(true, true, shared(names[1], 0))
	wantError(t, err, "deposed")
	refused(shared(names[1], 0))

	check(t, raw.HSet(t.Context(), leaseKey(names[1]), "lapsed", time.Now().Add(-time.Hour).UnixMilli()).Err())
	s.ask(shared(names[1], 0), backend.Granted)
}

func TestTicketsAreSafeToSendTwice(t *testing.T) {
	for _, bySlot := range []bool{false, true} {
		store := repeating(t, bySlot)
		s, name := open(t, store), newName()
		share := s.ask(shared(name, 1), backend.AlreadyGranted)
		waiting := s.ask(exclusive(name), backend.Held)
		same(t, "tickets", s.renew(share, waiting), []backend.Ticket{share, waiting})
		s.dequeue(share)
		answer := s.queue(false, true, waiting)[0]
		same(t, "outcome", answer.Outcome, backend.AlreadyGranted)
		wantRise(t, share.Token, answer.Token)
		same(t, "tickets left", entries(t, store, name), nil)
	}
}
