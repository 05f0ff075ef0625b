package redis_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	plain "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	rueidisdriver "github.com/redis/rueidis"
	"go.uber.org/goleak"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/backend/redis/goredis"
	"github.com/simba-go/simba/backend/redis/rueidis"
	"github.com/simba-go/simba/internal/testing/faultproxy"
	"github.com/simba-go/simba/internal/testing/testserver"
)

const patience = 40 * time.Second

var (
	single = testserver.Shared{Spec: testserver.Redis()}

	startedCluster *testserver.RedisCluster
	startCluster   = sync.OnceValue(func() (err error) {
		startedCluster, err = testserver.StartRedisCluster(context.Background(), testserver.RedisClusterConfig{Replicated: true})
		return err
	})
)

func TestMain(m *testing.M) {
	logging.Disable()
	code := m.Run()
	single.Close()
	if startedCluster != nil {
		startedCluster.Close()
	}
	if err := goleak.Find(); code == 0 && err != nil {
		fmt.Println(err)
		code = 1
	}
	os.Exit(code)
}

func sharedCluster(t testing.TB) *testserver.RedisCluster {
	t.Helper()
	testserver.Check(t, startCluster())
	return startedCluster
}

func ownCluster(t *testing.T, cfg testserver.RedisClusterConfig) *testserver.RedisCluster {
	t.Helper()
	cluster, err := testserver.StartRedisCluster(t.Context(), cfg)
	testserver.Check(t, err)
	t.Cleanup(func() { cluster.Close() })
	return cluster
}

// startSentinel gives a fleet that does not fail over until the test allows it.
func startSentinel(t *testing.T, cfg testserver.RedisSentinelConfig) *testserver.RedisSentinel {
	t.Helper()
	cfg.Steady = true
	sentinel, err := testserver.StartRedisSentinel(t.Context(), cfg)
	testserver.Check(t, err)
	t.Cleanup(func() { sentinel.Close() })
	return sentinel
}

func startProxy(t *testing.T, server *testserver.Server) *faultproxy.Proxy {
	t.Helper()
	proxy, err := faultproxy.Start(server.Addr())
	check(t, err)
	t.Cleanup(func() { proxy.Close() })
	return proxy
}

func plainClient(t testing.TB, addr string) *plain.Client {
	client := plain.NewClient(&plain.Options{Addr: addr})
	t.Cleanup(func() { client.Close() })
	return client
}

func rueidisClient(t testing.TB, opt rueidisdriver.ClientOption) rueidisdriver.Client {
	t.Helper()
	opt.DisableCache = true
	client, err := rueidisdriver.NewClient(opt)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

func onGoRedis(t testing.TB, addr string, opts ...redis.Option) backend.Backend {
	return goredis.New(plainClient(t, addr), opts...)
}

// onRueidis finds out by itself whether the server is part of a Cluster.
func onRueidis(t testing.TB, addr string, opts ...redis.Option) backend.Backend {
	return rueidis.New(rueidisClient(t, rueidisdriver.ClientOption{InitAddress: []string{addr}}), opts...)
}

func onRueidisSentinel(t *testing.T, sentinel *testserver.RedisSentinel, opts ...redis.Option) backend.Backend {
	return rueidis.New(rueidisClient(t, rueidisdriver.ClientOption{
		InitAddress: []string{sentinel.Sentinels[0].Addr()},
		Sentinel:    rueidisdriver.SentinelOption{MasterSet: testserver.RedisMaster},
	}), opts...)
}

func onURL(t testing.TB, url string) backend.Backend {
	t.Helper()
	store, err := backend.Open(url)
	check(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

type connector func(t testing.TB, addr string, opts ...redis.Option) backend.Backend

func eachDriver(t *testing.T, test func(t *testing.T, connect connector)) {
	t.Run("goredis", func(t *testing.T) { test(t, onGoRedis) })
	t.Run("rueidis", func(t *testing.T) { test(t, onRueidis) })
}

// eachRouting runs a test on the shared server, with a plain client beside the backend.
func eachRouting(t *testing.T, test func(t *testing.T, store backend.Backend, raw *plain.Client)) {
	for name, bySlot := range map[string]bool{"together": false, "by slot": true} {
		t.Run(name, func(t *testing.T) {
			addr := single.Get(t).Addr()
			test(t, onGoRedis(t, addr, redis.WithRouteBySlot(bySlot)), plainClient(t, addr))
		})
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

func wantRise(t *testing.T, earlier, later int64) {
	t.Helper()
	if later <= earlier {
		t.Errorf("the token %d follows %d", later, earlier)
	}
}

func newName() string { return "n" + backend.NewSessionID()[:12] }

func newNames(n int) []string {
	prefix, names := newName(), make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, ".", i)
	}
	return names
}

func leaseKey(name string) string { return "simba:lease:{" + name + "}" }

// testSession ends the test at any error. It reaches state and hints as a decorator's caller
// would, through Abilities.
type testSession struct {
	backend.Session
	t      testing.TB
	opened backend.OpenResult
	hints  chan backend.Hint
}

// open and openWith make scratch sessions, which do not wait on a server that has just started.
func open(t testing.TB, store backend.Backend) testSession {
	t.Helper()
	return openWith(t, store, backend.OpenRequest{LeaseDuration: time.Minute})
}

func openWith(t testing.TB, store backend.Backend, req backend.OpenRequest) testSession {
	t.Helper()
	req.Scratch = true
	return openExactly(t, store, req)
}

func openExactly(t testing.TB, store backend.Backend, req backend.OpenRequest) testSession {
	t.Helper()
	s := testSession{t: t, hints: make(chan backend.Hint, 1000)}
	req.Notify = func(hint backend.Hint) { s.hints <- hint }
	opened, err := store.OpenSession(t.Context(), req)
	check(t, err)
	s.Session, s.opened = opened.Session, opened
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.Close(ctx)
	})
	return s
}

func (s testSession) acquire(names ...string) []backend.Answer {
	s.t.Helper()
	res, err := s.Acquire(s.t.Context(), backend.AcquireRequest{Names: names})
	check(s.t, err)
	return res.Answers
}

func (s testSession) take(names ...string) []backend.Lease {
	s.t.Helper()
	leases := make([]backend.Lease, len(names))
	for i, answer := range s.acquire(names...) {
		if answer.Outcome != backend.Granted {
			s.t.Fatalf("%s: got %+v, want a grant", names[i], answer)
		}
		leases[i] = backend.Lease{Name: names[i], Token: answer.Token}
	}
	return leases
}

func (s testSession) release(leases ...backend.Lease) backend.ReleaseResult {
	s.t.Helper()
	res, err := s.Release(s.t.Context(), backend.ReleaseRequest{Leases: leases})
	check(s.t, err)
	return res
}

func (s testSession) keepAlive(names ...string) backend.KeepAliveResult {
	s.t.Helper()
	res, err := s.KeepAlive(s.t.Context(), backend.KeepAliveRequest{Names: names})
	check(s.t, err)
	return res
}

func (s testSession) write(lease backend.Lease, seq int64, value string) error {
	state := backend.State{Stamp: backend.Stamp{Token: lease.Token, Seq: seq}, Value: []byte(value)}
	return s.opened.Abilities.StateStore.WriteState(s.t.Context(), backend.WriteStateRequest{Name: lease.Name, Slot: "slot", State: state})
}

func (s testSession) read(name string) (backend.ReadStateResult, error) {
	return s.opened.Abilities.StateStore.ReadState(s.t.Context(), backend.ReadStateRequest{Name: name, Slot: "slot"})
}

func (s testSession) watch(names ...string) {
	s.opened.Abilities.Watcher.Watch(backend.WatchRequest{Names: names})
}

// expect fails unless the next hint is this one.
func (s testSession) expect(kind backend.HintKind, name string) {
	s.t.Helper()
	select {
	case got := <-s.hints:
		if want := (backend.Hint{Kind: kind, Name: name}); got != want {
			s.t.Fatalf("got the hint %+v, want %+v", got, want)
		}
	case <-time.After(patience):
		s.t.Fatalf("no hint of kind %d for %q", kind, name)
	}
}

func holders(t *testing.T, store backend.Backend, names ...string) backend.HoldersResult {
	t.Helper()
	res, err := store.Holders(t.Context(), backend.HoldersRequest{Names: names, Metadata: true})
	check(t, err)
	return res
}
