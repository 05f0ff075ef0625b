package redis_test

import (
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	plain "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/backend/redis/goredis"
	"github.com/simba-go/simba/backend/redis/rueidis"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func TestWhatCannotWorkIsRefusedAtOnce(t *testing.T) {
	addr, node := single.Get(t).Addr(), sharedCluster(t).Primaries[0].Addr()
	ring := plain.NewRing(&plain.RingOptions{Addrs: map[string]string{"one": addr}})
	defer ring.Close()
	cluster := plain.NewClusterClient(&plain.ClusterOptions{Addrs: []string{node}})
	defer cluster.Close()
	for _, refused := range []struct {
		store backend.Backend
		why   string
	}{
		{redis.New(nil), "nil"},
		{goredis.New(nil), "nil"},
		{goredis.New((*plain.Client)(nil)), "nil"},
		{rueidis.New(nil), "nil"},
		{goredis.New(ring), "Ring"},
		{goredis.New(cluster, redis.WithRouteBySlot(false)), "route-by-slot"},
		{onGoRedis(t, addr, nil, redis.WithWaitReplicas(-1)), "wait-replicas"},
		{onGoRedis(t, addr, redis.WithWaitTimeout(0)), "wait-timeout"},
		{onGoRedis(t, addr, redis.WithWaitReplicas(1), redis.WithWaitTimeout(time.Hour)), "read timeout"},
		{onGoRedis(t, addr, redis.WithRecoveryWait(-time.Second)), "recovery-wait"},
		{onGoRedis(t, addr, redis.WithKeepNames(0)), "keep-names"},
		{goredis.New(cluster, redis.WithSentinels(goredis.NewSentinels(nil))), "Sentinels"},
		{onRueidis(t, node, redis.WithWaitReplicas(1)), "wait-replicas"},
	} {
		wantError(t, refused.store.(backend.Validator).Validate(), refused.why)
		_, err := refused.store.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Minute})
		wantError(t, err, refused.why)
	}
	_, err := backend.Open("redis+cluster://" + node + "?route-by-slot=false")
	wantError(t, err, "route-by-slot")
	_, err = onGoRedis(t, node).Holders(t.Context(), backend.HoldersRequest{Names: newNames(20)})
	wantRefusal(t, err, "redis+cluster://")
}

// lines takes a logger's output.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func loggedRequest() (backend.OpenRequest, lines) {
	log := make(lines, 100)
	return backend.OpenRequest{LeaseDuration: time.Minute, Logger: slog.New(slog.NewTextHandler(log, nil))}, log
}

func TestAnEvictionPolicyDrawsOneWarning(t *testing.T) {
	for _, spec := range []testserver.Spec{testserver.Redis(), testserver.Valkey()} {
		t.Run(spec.Name, func(t *testing.T) {
			raw := plainClient(t, testserver.StartForTest(t, spec).Addr())
			for policy, warnings := range map[string]int{"noeviction": 0, "allkeys-lru": 1, "volatile-ttl": 1} {
				check(t, raw.ConfigSet(t.Context(), "maxmemory-policy", policy).Err())
				store := goredis.New(raw)
				req, log := loggedRequest()
				openWith(t, store, req)
				openWith(t, store, req)
				same(t, policy, len(log), warnings)
				if len(log) > 0 {
					if line := <-log; !strings.Contains(line, "WARN") || !strings.Contains(line, policy) {
						t.Error(line)
					}
				}
			}
		})
	}
}

// useEverything makes each kind of call, and waits for a hint.
func useEverything(t *testing.T, store backend.Backend) {
	t.Helper()
	ctx, s, name := t.Context(), open(t, store), newName()
	s.watch(name)
	s.expect(backend.HintsOn, "")
	s.expect(backend.HintLease, name)
	lease := s.take(name)[0]
	check(t, s.Join(ctx, backend.MembershipRequest{Groups: []string{name}}))
	check(t, s.write(lease, 1, "value"))
	kept, err := s.KeepAlive(ctx, backend.KeepAliveRequest{Names: []string{name}, Groups: []string{name}})
	check(t, err)
	listed, err := store.(backend.Lister).List(ctx, backend.ListRequest{Prefix: name, Slot: "slot"})
	check(t, err)
	same(t, "counts", []int{len(kept.Leases), len(kept.Groups), len(listed.Holders), len(listed.Members), len(listed.States)}, []int{1, 1, 1, 1, 1})
	_, err = store.(backend.Breaker).Break(ctx, backend.BreakRequest{Lease: lease, Reserve: true})
	check(t, err)
	same(t, "lost", s.release(lease).Lost, []string{name})
	s.expect(backend.HintLease, name)
	same(t, "lost", s.release(s.take(name)[0], backend.Lease{Name: newName(), Token: 1}).Lost, nil)
	s.expect(backend.HintLease, name)

	queued := newName()
	share, waiting := s.ask(shared(queued, 1), backend.Granted), exclusive(queued)
	await(t, "the session to listen", func() bool { return s.queue(true, true, waiting)[0].Hinted })
	same(t, "tickets", len(s.renew(share, waiting)), len(entries(t, store, queued)))
	s.dequeue(share)
	same(t, "hint", next(t, "a turn", s.hints), backend.Hint{Kind: backend.HintTicket, Name: queued, Ticket: waiting.ID})
	s.ask(waiting, backend.Granted)
	s.ask(shared(queued, 0), backend.Held)
	check(t, s.Close(ctx))
}

// documentedRules returns the ACL rules that the manual gives.
func documentedRules(t *testing.T) string {
	page, err := os.ReadFile("../../docs/redis.md")
	check(t, err)
	_, rest, found := strings.Cut(string(page), "ACL SETUSER simba on >PASSWORD")
	if !found {
		t.Fatal("the manual gives no ACL rules")
	}
	rules, _, _ := strings.Cut(rest, "```")
	return strings.Join(strings.Fields(rules), " ")
}

func TestACLUsers(t *testing.T) {
	rules := documentedRules(t)
	addr := testserver.StartForTest(t, testserver.Redis(
		"user simba on >p@ss/word "+rules,
		"user deaf on >secret "+rules+" resetchannels -info",
	)).Addr()
	useEverything(t, onURL(t, "redis://simba:p%40ss%2Fword@"+addr+"/3"))
	useEverything(t, onURL(t, "redis://simba:p%40ss%2Fword@"+addr+"?route-by-slot=true"))
	same(t, "refusals", len(plainClient(t, addr).ACLLog(t.Context(), 10).Val()), 0)

	req, log := loggedRequest()
	deaf := openWith(t, onURL(t, "redis://deaf:secret@"+addr), req)
	deaf.watch("job")
	await(t, "a warning", func() bool { return len(log) > 0 && strings.Contains(<-log, "may not subscribe") })
	deaf.release(deaf.take("job")...)
	deaf.take("job")
	same(t, "hints", len(deaf.hints), 0)

	_, err := onURL(t, "redis://simba:mistaken@"+addr).OpenSession(t.Context(), req)
	wantRefusal(t, err, "WRONGPASS")
	if strings.Contains(err.Error(), "mistaken") {
		t.Error(err)
	}
}

func TestAControlIsRemovedUnderTheFirstReleasesACL(t *testing.T) {
	addr := testserver.StartForTest(t, testserver.Redis("user simba on >secret "+documentedRules(t)+" -hdel")).Addr()
	req, _ := loggedRequest()
	opened, err := onURL(t, "redis://simba:secret@"+addr).OpenSession(t.Context(), req)
	check(t, err)
	defer opened.Session.Close(t.Context())
	controls, key := opened.Abilities.ControlStore, strings.Repeat("0", 32)
	for version, value := range []string{"first", "", "second"} {
		write := backend.WriteControlRequest{Key: key, Control: backend.Control{Version: int64(version + 1), Value: []byte(value)}, Replaces: int64(version % 2)}
		check(t, controls.WriteControl(t.Context(), write))
		read, err := controls.ReadControls(t.Context(), backend.ReadControlsRequest{})
		check(t, err)
		_, found := read.Controls[key]
		same(t, "found", found, value != "")
	}
}

func TestACLUsersInAClusterAndBehindSentinel(t *testing.T) {
	user := []any{"ACL", "SETUSER", "simba", "on", ">secret"}
	for rule := range strings.FieldsSeq(documentedRules(t)) {
		user = append(user, rule)
	}
	do := func(servers []*testserver.Server, command ...any) {
		for _, server := range servers {
			_, err := testserver.RedisDo(t.Context(), server, command...)
			check(t, err)
		}
	}
	cluster := sharedCluster(t)
	do(slices.Concat(cluster.Primaries, cluster.Replicas), user...)
	useEverything(t, onURL(t, strings.Replace(cluster.URL(), "//", "//simba:secret@", 1)+"?wait-replicas=1&wait-timeout=20s"))

	sentinel := startSentinel(t, testserver.RedisSentinelConfig{})
	do(sentinel.Servers, user...)
	do(sentinel.Sentinels, "ACL", "SETUSER", "limited", "on", ">secret", "&*", "+@all", "-sentinel")
	do(sentinel.Sentinels, "ACL", "SETUSER", "default", "resetpass", ">watchword")
	useEverything(t, onURL(t, strings.Replace(sentinel.URL(), "//", "//simba:secret@", 1)+"/2?sentinel-password=watchword"))

	wantRefusal(t, openError(t, onURL(t, strings.Replace(cluster.URL(), "//", "//simba:mistaken@", 1))), "WRONGPASS")
	wantRefusal(t, openError(t, onURL(t, sentinel.URL()+"?sentinel-password=mistaken")), "WRONGPASS")
	wantRefusal(t, openError(t, onURL(t, sentinel.URL()+"?sentinel-username=limited&sentinel-password=secret")), "NOPERM")
}
