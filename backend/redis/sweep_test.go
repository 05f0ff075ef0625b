package redis_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	plain "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// fillFree writes free records whose tokens are two hours old.
func fillFree(t testing.TB, raw plain.UniversalClient, names []string) {
	pipe := raw.Pipeline()
	for _, name := range names {
		pipe.HSet(t.Context(), leaseKey(name), "session", "", "token", time.Now().Add(-2*time.Hour).UnixMicro(), "expires", 0)
	}
	_, err := pipe.Exec(t.Context())
	check(t, err)
}

// runOnce is a process that lives too short for a keep-alive.
func runOnce(t *testing.T, store backend.Backend) {
	check(t, openLasting(t, store).Close(t.Context()))
}

func TestOnlyOldFreeRecordsWithoutStateAreDeleted(t *testing.T) {
	t.Parallel()
	addr := testserver.StartForTest(t, testserver.Redis("user simba on >secret "+documentedRules(t))).Addr()
	ctx, raw, old := t.Context(), plainClient(t, addr), time.Now().Add(-2*time.Hour).UnixMicro()
	for name, fields := range map[string][]any{
		"plain":    {},
		"@own":     {},
		"~free":    {"lost", old},
		"~expired": {"session", "x", "expires", 1},
		"~held":    {"session", "x", "expires", time.Now().Add(time.Hour).UnixMilli()},
		"~state":   {"state:run", "1:1:"},
		"~recent":  {"token", time.Now().Add(-time.Minute).UnixMicro()},
		"~counted": {"token", 7},
		"~ahead":   {"token", int64(math.MaxInt64)},
		"~damaged": {"session", "x", "expires", "soon"},
	} {
		check(t, raw.HSet(ctx, leaseKey(name), append([]any{"session", "", "token", old, "expires", 0}, fields...)...).Err())
	}
	check(t, raw.Set(ctx, leaseKey("~text"), "text", 0).Err())
	left := func() string {
		keys := slices.Sorted(slices.Values(raw.Keys(ctx, "simba:lease:*").Val()))
		return strings.NewReplacer("simba:lease:{", "", "}", "").Replace(strings.Join(keys, " "))
	}
	sweep := func(query, key string) {
		await(t, "a pass", func() bool {
			runOnce(t, onURL(t, "redis://simba:secret@"+addr+query))
			return raw.HExists(ctx, key, "position").Val()
		})
	}
	sweep("", "simba:sweep:{~3600000}")
	same(t, "left by default", left(), "@own plain ~ahead ~counted ~damaged ~held ~recent ~state ~text")
	sweep("?keep-names=5s&route-by-slot=true", "simba:sweep:{5000}")
	same(t, "left under keep-names", left(), "@own ~ahead ~counted ~damaged ~held ~state ~text")
	same(t, "refusals", len(raw.ACLLog(ctx, 10).Val()), 0)
}

// In a Cluster, the time of a sweep comes from the server that has its key.
func TestASweepTrustsNoClockThatIsAheadOfTheRecordsOwn(t *testing.T) {
	t.Parallel()
	addr := testserver.StartForTest(t, testserver.Redis()).Addr()
	ctx, raw, now := t.Context(), plainClient(t, addr), time.Now()
	fillFree(t, raw, []string{"old", "held", "ahead"})
	check(t, raw.HSet(ctx, leaseKey("held"), "session", "x", "expires", now.Add(time.Hour).UnixMilli()).Err())
	check(t, raw.HSet(ctx, leaseKey("ahead"), "token", now.Add(time.Hour).UnixMicro()).Err())
	dayAhead := func(cmds []plain.Cmder, send func() error) error {
		err := send()
		if begin := cmds[0].(*plain.Cmd); strings.HasPrefix(fmt.Sprint(begin.Args()[3]), "simba:sweep:") {
			if reply, _ := begin.Slice(); len(reply) == 2 {
				reply[0] = fmt.Sprint(now.Add(24 * time.Hour).UnixMilli())
			}
		}
		return err
	}
	await(t, "a pass", func() bool {
		runOnce(t, onScripts(t, addr, dayAhead, redis.WithKeepNames(time.Hour)))
		return raw.Exists(ctx, leaseKey("old")).Val() == 0
	})
	same(t, "records left", raw.Exists(ctx, leaseKey("held"), leaseKey("ahead")).Val(), 2)
}

func TestShortLivedProcessesShareOnePass(t *testing.T) {
	t.Parallel()
	addr := testserver.StartForTest(t, testserver.Redis()).Addr()
	ctx, raw, kept := t.Context(), plainClient(t, addr), 10_000
	check(t, raw.Eval(ctx, "for i = 1, ARGV[1] do redis.call('SET', 'other:' .. i, '') end return 1", nil, kept).Err())
	fillFree(t, raw, newNames(1000))
	scans := func() string { return raw.InfoMap(ctx, "commandstats").Item("Commandstats", "cmdstat_scan") }
	runOnce(t, onGoRedis(t, addr, redis.WithKeepNames(time.Hour)))
	if n := len(raw.Keys(ctx, "simba:lease:*").Val()); n == 0 {
		t.Error("one step went through all the keys")
	}
	await(t, "the pass to end", func() bool {
		runOnce(t, onGoRedis(t, addr, redis.WithKeepNames(time.Hour)))
		return raw.HGet(ctx, "simba:sweep:{3600000}", "position").Val() == "0 0"
	})
	same(t, "records", len(raw.Keys(ctx, "simba:lease:*").Val()), 0)
	same(t, "other keys", len(raw.Keys(ctx, "other:*").Val()), kept)
	before := scans()
	runOnce(t, onGoRedis(t, addr, redis.WithKeepNames(time.Hour)))
	same(t, "scans before the next pass is due", scans(), before)
}

func TestKeepAlivesClearAStreamOfNamesFromEveryShard(t *testing.T) {
	t.Parallel()
	cluster := ownCluster(t, testserver.RedisClusterConfig{})
	s := openLasting(t, onURL(t, cluster.URL()+"?keep-names=1s&recovery-wait=0"))
	held, leases := s.take("held"), s.take(newNames(15_000)...)
	s.release(leases...)
	var primaries []*plain.Client
	for _, server := range cluster.Primaries {
		primaries = append(primaries, plainClient(t, server.Addr()))
	}
	await(t, "the records to go", func() bool {
		same(t, "leases", s.keepAlive("held").Leases, held)
		var keys int64
		for _, primary := range primaries {
			keys += primary.DBSize(t.Context()).Val()
		}
		return keys == 5 // the held lease, the session and its index, the marker and the sweep
	})
	same(t, "what a repeated release calls lost", s.release(leases[:10]...).Lost, nil)
	wantRise(t, leases[0].Token, s.take(leases[0].Name)[0].Token)
}

func TestListReadsNoFreeRecord(t *testing.T) {
	t.Parallel()
	addr := testserver.StartForTest(t, testserver.Redis()).Addr()
	ctx, raw, names := t.Context(), plainClient(t, addr), newNames(5000)
	fillFree(t, raw, names)
	check(t, raw.HSet(ctx, leaseKey(names[0]), "session", "older node", "expires", time.Now().Add(time.Hour).UnixMilli()).Err())
	check(t, raw.HSet(ctx, leaseKey(names[1]), "state:run", "1:1:record").Err())
	check(t, raw.HSet(ctx, leaseKey(names[2]), "session", "crashed", "expires", 1).Err())
	var read atomic.Int64
	store := onScripts(t, addr, func(cmds []plain.Cmder, send func() error) error {
		for _, cmd := range cmds {
			if cmd.Name() == "evalsha" {
				read.Add(int64(strings.Count(fmt.Sprint(cmd.Args()[3:3+cmd.Args()[2].(int)]), "simba:lease:")))
			}
		}
		return send()
	})
	listed, err := store.(backend.Lister).List(ctx, backend.ListRequest{Slot: "run"})
	check(t, err)
	same(t, "the holder", listed.Holders[names[0]].Session, "older node")
	same(t, "the state", string(listed.States[names[1]].Value), "record")
	same(t, "reads of the two that matter, for holder and state", read.Load(), 4)
}

func BenchmarkListAmongFreeRecords(b *testing.B) {
	addr := testserver.StartForTest(b, testserver.Redis()).Addr()
	for names := range slices.Chunk(newNames(200_000), 10_000) {
		fillFree(b, plainClient(b, addr), names)
	}
	store := onGoRedis(b, addr).(backend.Lister)
	for b.Loop() {
		_, err := store.List(context.Background(), backend.ListRequest{Slot: "run"})
		check(b, err)
	}
}
