package redis_test

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	plain "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/backend/redis/goredis"
	"github.com/simba-go/simba/internal/testing/testserver"
)

const markerKey = "simba:store:{marker}"

// openLasting opens a session whose lease, and so any wait, outlasts the test.
func openLasting(t *testing.T, store backend.Backend) testSession {
	t.Helper()
	return openExactly(t, store, backend.OpenRequest{LeaseDuration: 10 * time.Minute})
}

// inUse makes a new store look as if its first wait had ended long ago.
func inUse(t *testing.T, store backend.Backend, raw plain.UniversalClient) {
	t.Helper()
	check(t, open(t, store).Close(t.Context()))
	check(t, raw.HSet(t.Context(), markerKey, "cause", "", "lost-by", 0, "wait-from", 0, "wait-until", 1).Err())
}

func (s testSession) tryAcquire(names ...string) error {
	_, err := s.Acquire(s.t.Context(), backend.AcquireRequest{Names: names})
	return err
}

// expectWait fails unless the store refuses the names, for nearly a whole lease.
func (s testSession) expectWait(cause backend.RecoveryCause, names ...string) backend.Recovery {
	s.t.Helper()
	err := s.tryAcquire(names...)
	refusal, ok := errors.AsType[*backend.RecoveringError](err)
	if !ok || refusal.Recovery.Cause != cause || refusal.Recovery.Remaining < 8*time.Minute {
		s.t.Fatalf("got the error %v, want a wait for %s", err, cause)
	}
	return refusal.Recovery
}

func crash(t *testing.T, server *testserver.Server) {
	t.Helper()
	check(t, server.Kill())
	check(t, server.Restart(t.Context()))
}

func replicaOf(primary *testserver.Server) string {
	return "replicaof " + strings.Replace(primary.Addr(), ":", " ", 1)
}

func awaitInfo(t *testing.T, raw *plain.Client, text string) {
	t.Helper()
	await(t, text, func() bool { return strings.Contains(raw.Info(t.Context()).Val(), text) })
}

// eachServer runs a test on servers of its own: with each driver, routed by slot, and on Valkey.
func eachServer(t *testing.T, settings []string, test func(t *testing.T, server *testserver.Server, connect func() backend.Backend)) {
	t.Parallel()
	for name, setUp := range map[string]struct {
		spec    func(...string) testserver.Spec
		connect connector
		bySlot  bool
	}{
		"goredis": {testserver.Redis, onGoRedis, false},
		"rueidis": {testserver.Redis, onRueidis, false},
		"by slot": {testserver.Redis, onGoRedis, true},
		"valkey":  {testserver.Valkey, onGoRedis, false},
	} {
		t.Run(name, func(t *testing.T) {
			server := testserver.StartForTest(t, setUp.spec(settings...))
			connect := func() backend.Backend { return setUp.connect(t, server.Addr(), redis.WithRouteBySlot(setUp.bySlot)) }
			inUse(t, connect(), plainClient(t, server.Addr()))
			test(t, server, connect)
		})
	}
}

// reconnected waits until the store's driver has got over a restart.
func reconnected(t *testing.T, store backend.Backend) {
	t.Helper()
	await(t, "a new connection", func() bool {
		_, err := store.Holders(t.Context(), backend.HoldersRequest{Names: newNames(30)})
		return err == nil
	})
}

func TestAServerThatRestartsEmptyGrantsNothingForALease(t *testing.T) {
	eachServer(t, nil, func(t *testing.T, server *testserver.Server, connect func() backend.Backend) {
		before := openLasting(t, connect()).take("job")[0]
		killed := time.Now()
		crash(t, server)
		listed, err := connect().(backend.Lister).List(t.Context(), backend.ListRequest{})
		check(t, err)
		same(t, "the cause that List gives", listed.Recovery.Cause, backend.CauseEmptyStart)
		same(t, "keys after List", plainClient(t, server.Addr()).DBSize(t.Context()).Val(), 0)

		if at := openLasting(t, connect()).expectWait(backend.CauseEmptyStart, "job").At; at.Before(killed.Truncate(time.Millisecond)) {
			t.Errorf("the recovery is dated %v before the restart", killed.Sub(at))
		}
		throwaway := openLasting(t, onURL(t, testserver.RedisURL(server)+"?recovery-wait=0"))
		same(t, "the recovery of a throwaway store", throwaway.opened.Recovery, backend.Recovery{})
		wantRise(t, before.Token, throwaway.take("job")[0].Token)
	})
}

func TestFirstUseOfAServerOlderThanALeaseCostsNoWait(t *testing.T) {
	t.Parallel()
	server := testserver.StartForTest(t, testserver.Redis())
	raw := plainClient(t, server.Addr())
	await(t, "the server to age", func() bool {
		uptime, _ := strconv.Atoi(raw.InfoMap(t.Context(), "server").Item("Server", "uptime_in_seconds"))
		return uptime >= 2
	})
	s := openExactly(t, onGoRedis(t, server.Addr()), backend.OpenRequest{LeaseDuration: time.Second})
	same(t, "the wait", s.opened.Recovery.Remaining, 0)
}

func TestASessionThatSurvivedInASnapshotIsGrantedNothing(t *testing.T) {
	eachServer(t, nil, func(t *testing.T, server *testserver.Server, connect func() backend.Backend) {
		store := connect()
		survivor, forgotten := openLasting(t, store), openLasting(t, connect())
		kept := survivor.take("kept")
		survivor.release(survivor.take("job")...)
		check(t, plainClient(t, server.Addr()).Save(t.Context()).Err())
		lost := forgotten.take("job")[0]
		crash(t, server)
		reconnected(t, store)

		survivor.expectWait(backend.CauseServerChanged, "job")
		same(t, "the leases that survived", survivor.keepAlive("kept").Leases, kept)
		openLasting(t, connect()).expectWait(backend.CauseServerChanged, "other")
		var res backend.ReleaseResult
		await(t, "a release", func() bool {
			var err error
			res, err = forgotten.Release(t.Context(), backend.ReleaseRequest{Leases: []backend.Lease{lost}})
			return err == nil
		})
		same(t, "lost", res.Lost, []string{"job"})
		wantRise(t, res.LastTokens["job"], lost.Token)
	})
}

func TestARestartThatIsNoticedLateIsDatedByTheServersStart(t *testing.T) {
	t.Parallel()
	server := testserver.StartForTest(t, testserver.Redis())
	raw := plainClient(t, server.Addr())
	inUse(t, onGoRedis(t, server.Addr()), raw)
	check(t, raw.Save(t.Context()).Err())
	killed := time.Now()
	crash(t, server)
	started := time.Now()
	await(t, "the server to age", func() bool { return time.Since(started) > 1500*time.Millisecond })
	noticed := time.Now()
	at := openLasting(t, onGoRedis(t, server.Addr())).expectWait(backend.CauseServerChanged, "job").At
	// The server's uptime is exact to a second, and its clock is read a moment later.
	if at.Before(killed.Truncate(time.Millisecond)) || at.After(started.Add(time.Second+time.Since(noticed))) {
		t.Errorf("a restart from %v to %v is dated %v", killed, started, at)
	}
}

func TestAFlushIsNoticed(t *testing.T) {
	eachServer(t, nil, func(t *testing.T, server *testserver.Server, connect func() backend.Backend) {
		holder := openLasting(t, connect())
		elsewhere := plain.NewClient(&plain.Options{Addr: server.Addr(), DB: 1})
		defer elsewhere.Close()
		check(t, elsewhere.FlushDB(t.Context()).Err())
		leases := holder.take("job")
		same(t, "the recovery after another database was flushed", holder.keepAlive("job").Recovery, backend.Recovery{})

		check(t, elsewhere.FlushAll(t.Context()).Err())
		openLasting(t, connect()).expectWait(backend.CauseKeysDropped, "job")
		if _, err := holder.Release(t.Context(), backend.ReleaseRequest{Leases: leases}); !errors.Is(err, backend.ErrSessionExpired) {
			t.Errorf("the release of a flushed lease: %v", err)
		}
	})
}

func TestAServerThatEvictsLeasesIsRefusedUnlessThatIsAllowed(t *testing.T) {
	t.Parallel()
	server := testserver.StartForTest(t, testserver.Redis("maxmemory-policy allkeys-lru"))
	ctx, raw, store := t.Context(), plainClient(t, server.Addr()), onGoRedis(t, server.Addr())
	inUse(t, onGoRedis(t, server.Addr()), raw)
	openLasting(t, store).take("job")

	check(t, raw.ConfigSet(ctx, "maxmemory", "1gb").Err())
	_, err := store.OpenSession(ctx, backend.OpenRequest{LeaseDuration: time.Minute})
	wantError(t, err, "noeviction, or accept the risk with allow-eviction=true")
	allowed := testserver.RedisURL(server) + "?allow-eviction=true"
	openLasting(t, onURL(t, allowed)).take("other")
	openLasting(t, onGoRedis(t, server.Addr(), redis.WithAllowEviction(true))).take("third")

	check(t, raw.ConfigSet(ctx, "maxmemory", "1").Err())
	await(t, "every key to be evicted", func() bool { return raw.DBSize(ctx).Val() == 0 })
	check(t, raw.ConfigSet(ctx, "maxmemory", "1gb").Err())
	openLasting(t, onURL(t, allowed)).expectWait(backend.CauseKeysDropped, "job")
}

// The rival has had no keep-alive since, so only the grant's own test can stop it.
func TestALeaseThatWasJustEvictedIsNotGranted(t *testing.T) {
	for _, params := range []string{"", "?route-by-slot=true"} {
		t.Run(params, func(t *testing.T) {
			t.Parallel()
			server := testserver.StartForTest(t, testserver.Redis())
			ctx, raw, url := t.Context(), plainClient(t, server.Addr()), testserver.RedisURL(server)+params
			inUse(t, onURL(t, url), raw)
			openLasting(t, onURL(t, url)).take("job")
			rival := openLasting(t, onURL(t, url))
			rival.take("other")

			// Which keys LRU takes is chance. So the server is made to evict a large one
			// that expires first, and the lease is deleted beside it.
			check(t, raw.SetRange(ctx, "cached", 32<<20, "x").Err())
			check(t, raw.Expire(ctx, "cached", time.Minute).Err())
			check(t, errors.Join(raw.ConfigSet(ctx, "maxmemory-policy", "volatile-ttl").Err(), raw.ConfigSet(ctx, "maxmemory", "16mb").Err()))
			await(t, "the key to be evicted", func() bool { return raw.Exists(ctx, "cached").Val() == 0 })
			check(t, raw.ConfigSet(ctx, "maxmemory-policy", "allkeys-lru").Err())
			check(t, raw.Del(ctx, "simba:lease:{job}").Err())
			rival.expectWait(backend.CauseKeysDropped, "job")
		})
	}
}

var durable = []string{"appendonly yes", "appendfsync always"}

func TestADurableRestartCostsNoWait(t *testing.T) {
	eachServer(t, durable, func(t *testing.T, server *testserver.Server, connect func() backend.Backend) {
		store := connect()
		survivor := openLasting(t, store)
		kept := survivor.take("kept")
		for _, name := range []string{"first", "second"} {
			crash(t, server)
			reconnected(t, store)
			survivor.take(name)
		}
		same(t, "the recovery", openLasting(t, connect()).opened.Recovery, backend.Recovery{})
		same(t, "what is lost", survivor.release(kept...).Lost, nil)

		raw := plainClient(t, server.Addr())
		check(t, raw.ConfigSet(t.Context(), "appendfsync", "everysec").Err())
		survivor.keepAlive()
		// With this setting Redis may answer before it has written to its file, and the crash would undo the keep-alive.
		awaitInfo(t, raw, "aof_buffer_length:0\r")
		crash(t, server)
		openLasting(t, connect()).expectWait(backend.CauseServerChanged, "third")
	})
}

func TestTheMarkerLearnsThatAServerIsNoLongerDurableDespiteAFailedCall(t *testing.T) {
	t.Parallel()
	for name, isTheCall := range map[string]func(plain.Cmder) bool{
		"reading the configuration": func(cmd plain.Cmder) bool { return cmd.Name() == "config" },
		"writing the marker": func(cmd plain.Cmder) bool {
			return slices.Contains(cmd.Args(), any("servers")) && !slices.Contains(cmd.Args(), any("describe"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := testserver.StartForTest(t, testserver.DurableRedis())
			raw, client := plainClient(t, server.Addr()), plainClient(t, server.Addr())
			var failNext atomic.Bool
			client.AddHook(around(func(cmds []plain.Cmder, send func() error) error {
				if isTheCall(cmds[0]) && failNext.Swap(false) {
					cmds[0].SetErr(io.ErrUnexpectedEOF)
					return io.ErrUnexpectedEOF
				}
				return send()
			}))
			store := goredis.New(client)
			inUse(t, store, raw)
			s := openLasting(t, store)
			notedDurable := func() bool { return strings.Contains(raw.HGet(t.Context(), markerKey, "servers").Val(), "durable=") }
			same(t, "the note at first", notedDurable(), true)

			check(t, raw.ConfigSet(t.Context(), "appendfsync", "everysec").Err())
			failNext.Store(true)
			_, _ = s.KeepAlive(t.Context(), backend.KeepAliveRequest{})
			same(t, "a call is yet to fail", failNext.Load(), false)
			s.keepAlive()
			same(t, "the note", notedDurable(), false)
		})
	}
}

func TestARestartIsNotKnownToBeDurableUnderTheManualsACL(t *testing.T) {
	t.Parallel()
	server := testserver.StartForTest(t, testserver.DurableRedis("user simba on >secret "+documentedRules(t)))
	url := "redis://simba:secret@" + server.Addr()
	inUse(t, onURL(t, url), plainClient(t, server.Addr()))
	crash(t, server)
	openLasting(t, onURL(t, url)).expectWait(backend.CauseServerChanged, "job")
}

func TestAccountsThatSeeMoreOrLessLeaveTheMarkerAlone(t *testing.T) {
	t.Parallel()
	rules := documentedRules(t)
	server := testserver.StartForTest(t, testserver.DurableRedis("user simba on >secret "+rules, "user blind on >secret "+rules+" -info"))
	raw := plainClient(t, server.Addr())
	inUse(t, onGoRedis(t, server.Addr()), raw)
	var sessions []testSession
	for _, user := range []string{"", "simba:secret@", "blind:secret@"} {
		sessions = append(sessions, openLasting(t, onURL(t, "redis://"+user+server.Addr())))
	}
	before := raw.HGetAll(t.Context(), markerKey).Val()
	for _, s := range append(sessions, sessions...) {
		s.keepAlive(s.take(newName())[0].Name)
	}
	same(t, "the marker", raw.HGetAll(t.Context(), markerKey).Val(), before)
	if !strings.Contains(before["servers"], "durable=") {
		t.Errorf("the marker's servers are %q", before["servers"])
	}
}

func TestAFirstReplicaIsNoLossButADemotionIs(t *testing.T) {
	eachServer(t, nil, func(t *testing.T, server *testserver.Server, connect func() backend.Backend) {
		ctx, raw, s := t.Context(), plainClient(t, server.Addr()), openLasting(t, connect())
		kind := testserver.Redis
		if strings.Contains(raw.Info(ctx, "server").Val(), "valkey_version") {
			kind = testserver.Valkey
		}
		replica := testserver.StartForTest(t, kind(replicaOf(server)))
		awaitInfo(t, raw, "state=online")
		s.take("job")
		same(t, "the recovery", s.keepAlive("job").Recovery, backend.Recovery{})

		check(t, replica.Kill())
		check(t, raw.Do(ctx, "REPLICAOF", testserver.Host, replica.Port).Err())
		check(t, raw.Do(ctx, "REPLICAOF", "NO", "ONE").Err())
		s.expectWait(backend.CauseServerChanged, "other")
	})
}

func TestAPromotedReplicaWaitsEvenIfBothWereDurable(t *testing.T) {
	t.Parallel()
	primary := testserver.StartForTest(t, testserver.DurableRedis())
	inUse(t, onGoRedis(t, primary.Addr()), plainClient(t, primary.Addr()))
	replica := testserver.StartForTest(t, testserver.DurableRedis(replicaOf(primary)))
	raw := plainClient(t, replica.Addr())
	awaitInfo(t, raw, "master_link_status:up")
	promoted := time.Now()
	check(t, raw.Do(t.Context(), "REPLICAOF", "NO", "ONE").Err())
	if at := openLasting(t, onGoRedis(t, replica.Addr())).expectWait(backend.CauseServerChanged, "job").At; at.Before(promoted.Truncate(time.Millisecond)) {
		t.Errorf("the recovery is dated %v before the promotion", promoted.Sub(at))
	}
}

func TestADamagedMarkerIsNamed(t *testing.T) {
	t.Parallel()
	addr := testserver.StartForTest(t, testserver.Redis()).Addr()
	raw := plainClient(t, addr)
	for _, damage := range [][]any{{"HSET", markerKey, "written", "soon"}, {"SET", markerKey, "text"}} {
		check(t, raw.Do(t.Context(), damage...).Err())
		_, err := onGoRedis(t, addr).OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Minute})
		wantError(t, err, markerKey)
	}
}
