package etcd_test

import (
	"context"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// shared is for the tests that do a server no harm.
var shared = testserver.Shared{Spec: testserver.Etcd()}

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(closing{m})
}

type closing struct{ *testing.M }

func (m closing) Run() int {
	defer shared.Close()
	return m.M.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t testing.TB, endpoints ...string) *clientv3.Client { return connectWith(t, endpoints) }

func connectWith(t testing.TB, endpoints []string, opts ...grpc.DialOption) *clientv3.Client {
	client, err := clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop(), DialOptions: opts})
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func newPrefix() string { return "/" + backend.NewSessionID()[:8] }

func startCluster(t *testing.T, flags ...string) *testserver.EtcdCluster {
	cluster, err := testserver.StartEtcdCluster(t.Context(), flags...)
	testserver.Check(t, err)
	t.Cleanup(func() { cluster.Close() })
	return cluster
}

func openURL(t *testing.T, url string) backend.Owned {
	store, err := backend.Open(url)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

// session is one whose calls must succeed.
type session struct {
	backend.Session
	backend.Abilities
	t      *testing.T
	opened backend.OpenResult
	hints  chan backend.Hint
}

func open(t *testing.T, store backend.Backend, lease time.Duration) session {
	t.Helper()
	hints := make(chan backend.Hint, 10_000)
	res, err := store.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: lease, Notify: func(h backend.Hint) { hints <- h }})
	must(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = res.Session.Close(ctx) // Its server may be gone.
	})
	return session{res.Session, res.Offered(), t, res, hints}
}

func (s session) try(name string) (backend.Answer, error) {
	res, err := s.Acquire(s.t.Context(), backend.AcquireRequest{Names: []string{name}})
	if err != nil {
		return backend.Answer{}, err
	}
	return res.Answers[0], nil
}

func (s session) win(name string) backend.Lease {
	s.t.Helper()
	answer, err := s.try(name)
	if must(s.t, err); answer.Outcome != backend.Granted {
		s.t.Fatalf("Acquire(%s) = %+v", name, answer)
	}
	return backend.Lease{Name: name, Token: answer.Token}
}

func (s session) release(leases ...backend.Lease) {
	s.t.Helper()
	_, err := s.Release(s.t.Context(), backend.ReleaseRequest{Leases: leases})
	must(s.t, err)
}

func (s session) awaitHint(kind backend.HintKind) {
	s.t.Helper()
	for limit := time.After(patience); ; {
		select {
		case hint := <-s.hints:
			if hint.Kind == kind {
				return
			}
		case <-limit:
			s.t.Fatalf("no hint of the kind %d came", kind)
		}
	}
}

const patience = 90 * time.Second

// eventually repeats a call until it succeeds.
func eventually(t *testing.T, try func() error) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if err := try(); err == nil || time.Since(began) > patience {
			must(t, err)
			return
		}
	}
}
