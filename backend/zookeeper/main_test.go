package zookeeper_test

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/zookeeper"
	"github.com/simba-go/simba/internal/testing/faultproxy"
	"github.com/simba-go/simba/internal/testing/testserver"
)

const (
	// patience limits waits that a sound backend ends far sooner.
	patience  = time.Minute
	longLease = 30 * time.Second
)

var shared = testserver.Shared{Spec: testserver.ZooKeeper(testserver.ZooKeeperOptions{})}

func TestMain(m *testing.M) {
	defer shared.Close()
	m.Run()
}

func within(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// site is a root of one test's own on some servers.
type site struct {
	t    *testing.T
	addr string
	root string
}

func newSite(t *testing.T) site {
	t.Parallel()
	return siteOn(t, shared.Get(t).Addr())
}

func siteOn(t *testing.T, addr string) site {
	return site{t, addr, "/" + backend.NewSessionID()[:8]}
}

func (s site) at(addr string) site {
	s.addr = addr
	return s
}

func (s site) store(opts ...zookeeper.Option) backend.Backend {
	return zookeeper.New(s.addr, append(opts, zookeeper.WithRoot(s.root))...)
}

// proxied returns the same site as reached through a new proxy.
func (s site) proxied() (site, *faultproxy.Proxy) {
	proxy, err := faultproxy.Start(s.addr)
	check(s.t, err)
	s.t.Cleanup(func() { proxy.Close() })
	return s.at(proxy.Addr()), proxy
}

type quiet struct{}

func (quiet) Printf(string, ...any) {}

// plain connects with the bare driver, as another program would.
func (s site) plain() *zk.Conn {
	conn, _, err := zk.Connect(strings.Split(s.addr, ","), longLease, zk.WithLogger(quiet{}))
	check(s.t, err)
	s.t.Cleanup(conn.Close)
	return conn
}

// create makes a node below the root, and its parents.
func (s site) create(conn *zk.Conn, node, data string, flags int32) *zk.Stat {
	s.t.Helper()
	node = s.root + node
	for i := 1; i < len(node); i++ {
		if node[i] == '/' {
			_, _ = conn.Create(node[:i], nil, zk.FlagPersistent, zk.WorldACL(zk.PermAll))
		}
	}
	_, err := conn.Create(node, []byte(data), flags, zk.WorldACL(zk.PermAll))
	check(s.t, err)
	_, stat, err := conn.Exists(node)
	check(s.t, err)
	return stat
}

func (s site) children(conn *zk.Conn, node string) []string {
	s.t.Helper()
	names, _, err := conn.Children(s.root + node)
	check(s.t, err)
	return names
}

func (s site) holder(name string) backend.Holder {
	s.t.Helper()
	res, err := s.store().Holders(within(s.t), backend.HoldersRequest{Names: []string{name}, Metadata: true})
	check(s.t, err)
	return res.Holders[name]
}

func (s site) listed() backend.ListResult {
	s.t.Helper()
	res, err := s.store().(backend.Lister).List(within(s.t), backend.ListRequest{})
	check(s.t, err)
	return res
}

// journal collects log records.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(p)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

func (j *journal) logger() *slog.Logger { return slog.New(slog.NewTextHandler(j, nil)) }

// actor is a session whose calls must succeed.
type actor struct {
	backend.Session
	t   *testing.T
	log journal

	mu    sync.Mutex
	hints map[backend.Hint]int
}

func (s site) open(opts ...zookeeper.Option) *actor {
	s.t.Helper()
	return open(s.t, s.store(opts...), longLease)
}

func open(t *testing.T, store backend.Backend, lease time.Duration) *actor {
	t.Helper()
	a := &actor{t: t, hints: map[backend.Hint]int{}}
	res, err := store.OpenSession(within(t), backend.OpenRequest{
		LeaseDuration: lease, Metadata: map[string]string{"host": "a b"}, Logger: a.log.logger(),
		Notify: func(hint backend.Hint) {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.hints[hint]++
		},
	})
	check(t, err)
	a.Session = res.Session
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_ = a.Close(ctx)
	})
	return a
}

// awaitHint forgets the hints of that kind and name that it has waited for.
func (a *actor) awaitHint(kind backend.HintKind, name string) {
	a.t.Helper()
	a.await(backend.Hint{Kind: kind, Name: name})
}

func (a *actor) await(hint backend.Hint) {
	a.t.Helper()
	eventually(a.t, "a hint about "+hint.Name+" comes", func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		defer delete(a.hints, hint)
		return a.hints[hint] > 0
	})
}

func (a *actor) acquire(names ...string) []backend.Answer {
	a.t.Helper()
	res, err := a.Acquire(within(a.t), backend.AcquireRequest{Names: names})
	check(a.t, err)
	return res.Answers
}

func (a *actor) take(names ...string) []backend.Lease {
	a.t.Helper()
	var leases []backend.Lease
	for i, answer := range a.acquire(names...) {
		if answer.Outcome != backend.Granted {
			a.t.Fatalf("acquiring %s: %+v, want a grant", names[i], answer)
		}
		leases = append(leases, backend.Lease{Name: names[i], Token: answer.Token})
	}
	return leases
}

func (a *actor) release(leases ...backend.Lease) (lost []string) {
	a.t.Helper()
	res, err := a.Release(within(a.t), backend.ReleaseRequest{Leases: leases})
	check(a.t, err)
	return res.Lost
}

func (a *actor) join(groups ...string) {
	a.t.Helper()
	check(a.t, a.Join(within(a.t), backend.MembershipRequest{Groups: groups}))
}

// keepAlive retries, since a link may be going down.
func (a *actor) keepAlive() (res backend.KeepAliveResult) {
	a.t.Helper()
	var err error
	for range 3 {
		if res, err = a.KeepAlive(within(a.t), backend.KeepAliveRequest{}); err == nil {
			break
		}
	}
	check(a.t, err)
	return res
}

func (a *actor) write(lease backend.Lease, seq int64, value string) error {
	state := backend.State{Stamp: backend.Stamp{Token: lease.Token, Seq: seq}, Value: []byte(value)}
	return a.Session.(backend.StateStore).WriteState(within(a.t), backend.WriteStateRequest{Name: lease.Name, Slot: "slot", State: state})
}

func (a *actor) read(name string) (backend.ReadStateResult, error) {
	return a.Session.(backend.StateStore).ReadState(within(a.t), backend.ReadStateRequest{Name: name, Slot: "slot"})
}

func numbered(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}
