package kubernetes_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/kubernetes"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// shared is one API server for all tests. Each has a namespace of its own.
var shared struct {
	once    sync.Once
	cluster *testserver.Kubernetes
	err     error
}

func TestMain(m *testing.M) {
	// No test may find a cluster that this machine knows of.
	if err := errors.Join(os.Setenv("KUBECONFIG", os.DevNull), os.Unsetenv("KUBERNETES_SERVICE_HOST")); err != nil {
		panic(err)
	}
	_ = flag.Set("test.parallel", "8") // The tests mostly wait for leases to run out.
	m.Run()
	if shared.cluster != nil {
		_ = shared.cluster.Close()
	}
}

// site is a namespace, in which the application has the least Role.
type site struct {
	t         *testing.T
	cluster   *testserver.Kubernetes
	namespace string
	token     string
}

func newSite(t *testing.T) site { return newSiteWith(t, testserver.LeaseVerbs) }

func newSiteWith(t *testing.T, verbs []string) site {
	t.Helper()
	shared.once.Do(func() { shared.cluster, shared.err = testserver.StartKubernetes(context.Background(), 1) })
	testserver.Check(t, shared.err)
	s := site{t, shared.cluster, "n" + backend.NewSessionID()[:12], testserver.KubernetesAppToken}
	testserver.Check(t, s.cluster.AddNamespace(t.Context(), s.namespace, verbs))
	return s
}

func (s site) config() *rest.Config {
	return &rest.Config{Host: "https://" + s.cluster.APIServers[0].Addr(), BearerToken: s.token, TLSClientConfig: rest.TLSClientConfig{CAFile: s.cluster.CAFile()}}
}

// connect gives a backend that has seen nothing, as that of a new process.
func (s site) connect(opts ...kubernetes.Option) backend.Backend {
	return kubernetes.New(s.config(), s.namespace, opts...)
}

// middleware stands between a backend and the API server.
type middleware func(req *http.Request, server http.RoundTripper) (*http.Response, error)

type transport struct {
	middleware
	server http.RoundTripper
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	return t.middleware(req, t.server)
}

func (s site) connectThrough(m middleware, opts ...kubernetes.Option) backend.Backend {
	config := s.config()
	config.Wrap(func(server http.RoundTripper) http.RoundTripper { return transport{m, server} })
	return kubernetes.New(config, s.namespace, opts...)
}

func isTo(req *http.Request, method, object string) bool {
	return req.Method == method && strings.Contains(req.URL.Path, "/leases/"+object)
}

// admin acts as an operator would, on a Lease or, with no name, on all.
func (s site) admin(method, object, body string) []byte {
	s.t.Helper()
	return must[[]byte](s.t)(s.cluster.Admin(s.t.Context(), method, strings.TrimSuffix(testserver.LeasesPath(s.namespace)+"/"+object, "/"), body))
}

type storedLease struct {
	Metadata struct {
		Name, ResourceVersion string
		Labels, Annotations   map[string]string
	}
	Spec struct{ HolderIdentity string }
}

func (s site) leases() map[string]storedLease {
	s.t.Helper()
	var list struct{ Items []storedLease }
	check(s.t, json.Unmarshal(s.admin(http.MethodGet, "", ""), &list))
	byName := map[string]storedLease{}
	for _, l := range list.Items {
		byName[l.Metadata.Name] = l
	}
	return byName
}

// client is a session whose errors end the test.
type client struct {
	backend.Session
	backend.Abilities
	t *testing.T
}

const longLease = 10 * time.Minute

func open(t *testing.T, store backend.Backend, lease time.Duration) client {
	t.Helper()
	return openWith(t, store, backend.OpenRequest{LeaseDuration: lease, Metadata: map[string]string{"host": "web-1"}})
}

func openWith(t *testing.T, store backend.Backend, req backend.OpenRequest) client {
	t.Helper()
	res := must[backend.OpenResult](t)(store.OpenSession(t.Context(), req))
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_ = res.Session.Close(ctx)
	})
	return client{res.Session, res.Offered(), t}
}

func (c client) try(name string) backend.Answer {
	c.t.Helper()
	return must[backend.AcquireResult](c.t)(c.Acquire(c.t.Context(), backend.AcquireRequest{Names: []string{name}})).Answers[0]
}

func (c client) win(name string) backend.Lease {
	c.t.Helper()
	answer := c.try(name)
	equal(c.t, "the outcome for "+name, answer.Outcome, backend.Granted)
	return backend.Lease{Name: name, Token: answer.Token}
}

func (c client) release(leases ...backend.Lease) {
	c.t.Helper()
	must[backend.ReleaseResult](c.t)(c.Release(c.t.Context(), backend.ReleaseRequest{Leases: leases}))
}

func (c client) keepAlive(names ...string) backend.KeepAliveResult {
	c.t.Helper()
	return must[backend.KeepAliveResult](c.t)(c.KeepAlive(c.t.Context(), backend.KeepAliveRequest{Names: names}))
}

func (c client) write(held backend.Lease, slot string, value []byte) error {
	state := backend.State{Stamp: backend.Stamp{Token: held.Token, Seq: 1}, Value: value}
	return c.StateStore.WriteState(c.t.Context(), backend.WriteStateRequest{Name: held.Name, Slot: slot, State: state})
}

// doomed is a session with a short lease that nobody renews.
type doomed struct {
	client
	held  backend.Lease
	lease time.Duration
	// promise is until when it may count on its name.
	promise time.Time
}

// doom starts over with a longer lease if the machine is so slow that the session ends before it is set up.
func doom(t *testing.T, store backend.Backend, name string, setUp ...func(client) error) doomed {
	t.Helper()
	for lease := time.Second; ; lease *= 2 {
		promise, c := time.Now().Add(lease), open(t, store, lease)
		res, err := c.Acquire(t.Context(), backend.AcquireRequest{Names: []string{name}})
		for _, step := range setUp {
			err = errors.Join(err, step(c))
		}
		if !errors.Is(err, backend.ErrSessionExpired) {
			check(t, err)
			equal(t, "the outcome for "+name, res.Answers[0].Outcome, backend.Granted)
			return doomed{c, backend.Lease{Name: name, Token: res.Answers[0].Token}, lease, promise}
		}
		check(t, c.Close(t.Context()))
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(err.Error(), word) }) {
		t.Fatalf("got the error %v, want %v with %q", err, kind, words)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
