package kubernetes_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/kubernetes"
	"github.com/simba-go/simba/internal/testing/faultproxy"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// journal collects values from any goroutine.
type journal[T comparable] struct {
	mu     sync.Mutex
	values []T
}

func (j *journal[T]) add(value T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.values = append(j.values, value)
}

func (j *journal[T]) take() (values []T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	values, j.values = j.values, nil
	return values
}

func (j *journal[T]) await(t *testing.T, want T) {
	t.Helper()
	eventually(t, fmt.Sprintf("%+v", want), func() bool {
		j.mu.Lock()
		defer j.mu.Unlock()
		at := slices.Index(j.values, want)
		j.values = j.values[at+1:]
		return at >= 0
	})
}

func TestRequestsDoNotGrowWithWhatASessionHas(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var methods journal[string]
	store := s.connectThrough(func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
		methods.add(req.Method)
		return server.RoundTrip(req)
	})
	// A scratch session neither sweeps nor renews the marker, which are done by the clock.
	open(t, s.connect(), longLease).keepAlive()
	c := openWith(t, store, backend.OpenRequest{LeaseDuration: longLease, Scratch: true})
	names := make([]string, 20)
	for i := range names {
		names[i] = fmt.Sprint("Job", i)
	}
	must[backend.AcquireResult](t)(c.Acquire(t.Context(), backend.AcquireRequest{Names: names}))
	check(t, c.Join(t.Context(), backend.MembershipRequest{Groups: names}))
	c.release(c.win("lock"))
	expect := func(what, want string, call func()) {
		methods.take()
		call()
		equal(t, "the requests of "+what, strings.Join(methods.take(), " "), want)
	}
	expect("a keep-alive", "PUT GET GET", func() {
		res := c.keepAlive(names...)
		equal(t, "its leases and groups", [2]int{len(res.Leases), len(res.Groups)}, [2]int{20, 20})
	})
	expect("a lock cycle", "PUT GET PUT", func() { c.release(c.win("lock")) })
	expect("a poll", "GET GET", func() {
		must[backend.HoldersResult](t)(store.Holders(t.Context(), backend.HoldersRequest{Names: names}))
	})
	expect("a read of groups", "GET", func() {
		must[backend.MembersResult](t)(store.Members(t.Context(), backend.MembersRequest{Groups: names}))
	})
}

func TestTooManyRequestsPausesAllButKeepAlives(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var (
		retryAfter atomic.Value
		sent       journal[time.Time]
	)
	c := open(t, s.connectThrough(func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
		if isTo(req, http.MethodGet, "simba.job") {
			if sent.add(time.Now()); retryAfter.Load() != "" {
				res := answer(http.StatusTooManyRequests, "Too many requests, please try again later.")
				res.Header.Set("Retry-After", retryAfter.Swap("").(string))
				return res, nil
			}
		}
		return server.RoundTrip(req)
	}), longLease)
	retryAfter.Store("1")
	c.win("job")
	if times := sent.take(); len(times) != 2 || times[1].Sub(times[0]) < time.Second {
		t.Fatalf("the name was read at %v", times)
	}

	retryAfter.Store("30")
	readWithin := func(limit time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		_, err := c.StateStore.ReadState(ctx, backend.ReadStateRequest{Name: "job", Slot: "run"})
		return err
	}
	err := readWithin(20 * time.Second)
	wantError(t, err, nil, "429")
	equal(t, "whether a 429 is a refusal", errors.Is(err, backend.ErrRefused), false)
	wantError(t, readWithin(100*time.Millisecond), context.DeadlineExceeded)
	equal(t, "the reads that were sent", len(sent.take()), 1)
	ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second)
	defer cancel()
	must[backend.KeepAliveResult](t)(c.KeepAlive(ctx, backend.KeepAliveRequest{Names: []string{"job"}}))
}

func TestKeepAlivesWaitForNothingAndLocksNotForState(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var hanging atomic.Int32
	c := open(t, s.connectThrough(func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
		if isTo(req, http.MethodGet, "simba.slow") {
			hanging.Add(1)
			<-req.Context().Done()
		}
		return server.RoundTrip(req)
	}), longLease)
	ctx, cancel := context.WithCancel(t.Context())
	var calls sync.WaitGroup
	for range 40 {
		calls.Go(func() { _, _ = c.StateStore.ReadState(ctx, backend.ReadStateRequest{Name: "slow", Slot: "run"}) })
	}
	eventually(t, "reads of state to take their turns", func() bool { return hanging.Load() >= 8 })
	c.release(c.win("job"))
	for range 40 {
		calls.Go(func() { _, _ = c.Acquire(ctx, backend.AcquireRequest{Names: []string{"slow"}}) })
	}
	eventually(t, "the requests to take every turn", func() bool { return hanging.Load() >= 16 })
	c.keepAlive()
	equal(t, "the requests in flight", hanging.Load(), 16)
	cancel()
	calls.Wait()
}

func TestAKeepAliveLeavesAServerThatHasVanished(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	direct := s.cluster.APIServers[0].Addr()
	proxy := must[*faultproxy.Proxy](t)(faultproxy.Start(direct))
	defer proxy.Close()
	var (
		balancer atomic.Value
		config   = s.config()
	)
	balancer.Store(proxy.Addr())
	config.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, balancer.Load().(string))
	}
	c := openWith(t, kubernetes.New(config, s.namespace), backend.OpenRequest{LeaseDuration: longLease, Scratch: true})
	proxy.Hold(faultproxy.Both)
	balancer.Store(direct)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	_, err := c.KeepAlive(ctx, backend.KeepAliveRequest{})
	wantError(t, err, context.DeadlineExceeded)
	ctx, cancel = context.WithTimeout(t.Context(), 30*time.Second) // Less than client-go would take.
	defer cancel()
	eventually(t, "a keep-alive on a new connection", func() bool {
		_, err = c.KeepAlive(ctx, backend.KeepAliveRequest{})
		return err == nil || ctx.Err() != nil
	})
	check(t, err)
}

func TestHintsGoOnAfterAWatchIsTooOld(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var (
		hints   journal[backend.Hint]
		watches atomic.Int32
	)
	waiter := openWith(t, s.connectThrough(func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
		if req.URL.Query().Has("watch") && watches.Add(1) == 1 {
			return answer(http.StatusOK, `{"type":"ERROR","object":{"kind":"Status","metadata":{},"code":410,"message":"too old resource version"}}`), nil
		}
		return server.RoundTrip(req)
	}), backend.OpenRequest{LeaseDuration: longLease, Notify: hints.add})
	holder := open(t, s.connect(), longLease)
	held := holder.win("job")
	equal(t, "the watches of a session that waits for nothing", watches.Load(), 0)
	waiter.Watcher.Watch(backend.WatchRequest{Names: []string{"job"}, Groups: []string{"billing"}})
	for _, kind := range []backend.HintKind{backend.HintsOn, backend.HintsOff, backend.HintsOn} {
		hints.await(t, backend.Hint{Kind: kind})
	}
	holder.release(held)
	hints.await(t, backend.Hint{Kind: backend.HintLease, Name: "job"})
	check(t, holder.Join(t.Context(), backend.MembershipRequest{Groups: []string{"billing"}}))
	hints.await(t, backend.Hint{Kind: backend.HintGroup, Name: "billing"})
	check(t, holder.Leave(t.Context(), backend.MembershipRequest{Groups: []string{"billing"}}))
	hints.await(t, backend.Hint{Kind: backend.HintGroup, Name: "billing"})
	s.admin(http.MethodDelete, "simba--session."+waiter.ID(), "")
	hints.await(t, backend.Hint{Kind: backend.HintSession})
}

func TestRefusalsNameTheirCause(t *testing.T) {
	t.Parallel()
	s := newSiteWith(t, []string{"get", "list"})
	wrongToken, untrusted, admin := s.config(), s.config(), s.config()
	wrongToken.BearerToken, untrusted.CAFile, admin.BearerToken = "a-secret", testserver.NewAuthority(t).CAFile, testserver.KubernetesAdminToken
	for cause, store := range map[string]backend.Backend{
		`cannot create resource "leases"`: s.connect(),
		"Unauthorized":                    kubernetes.New(wrongToken, s.namespace),
		"certificate":                     kubernetes.New(untrusted, s.namespace),
		`namespaces "nowhere" not found`:  kubernetes.New(admin, "nowhere"),
		"names no API server":             kubernetes.New(nil, s.namespace),
		"the namespace":                   kubernetes.New(s.config(), "../secrets"),
	} {
		_, err := store.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: longLease})
		if wantError(t, err, backend.ErrRefused, cause); strings.Contains(err.Error(), "a-secret") {
			t.Errorf("the error shows the token: %v", err)
		}
	}
}

// It is not parallel, so that it has the process to itself.
func TestCloseLeavesNoGoroutine(t *testing.T) {
	s := newSite(t)
	before := goleak.IgnoreCurrent()
	store := must[backend.Owned](t)(backend.Open(must[string](t)(s.cluster.URL(s.cluster.APIServers[0].Addr(), s.namespace, s.token))))
	var hints journal[backend.Hint]
	openWith(t, store, backend.OpenRequest{LeaseDuration: longLease, Notify: hints.add}).Watcher.Watch(backend.WatchRequest{Controls: true})
	hints.await(t, backend.Hint{Kind: backend.HintsOn})
	_ = store.Close() // On a slow machine it gives up on the server.
	eventually(t, "the goroutines to end", func() bool { return goleak.Find(before) == nil })
}
