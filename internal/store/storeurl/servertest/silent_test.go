package servertest

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/testing/faultproxy"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func proxyTo(t *testing.T, server *testserver.Server) *faultproxy.Proxy {
	proxy, err := faultproxy.Start(server.Addr())
	testserver.Check(t, err)
	t.Cleanup(func() { proxy.Close() })
	return proxy
}

func TestASilentFirstHostIsPassedOverAndThenLeftAlone(t *testing.T) {
	t.Parallel()
	server := postgres.Get(t)
	first, second := proxyTo(t, server), proxyTo(t, server)
	first.Hold(faultproxy.Both)
	store, err := backend.Open(testserver.PostgresURL(first.Addr()+","+second.Addr(), "postgres"))
	testserver.Check(t, err)
	defer store.Close()
	_, err = store.OpenSession(limited(t), backend.OpenRequest{LeaseDuration: time.Minute})
	testserver.Check(t, err)

	first.Heal()
	second.Reset()
	before := second.Stats().Connections
	for ctx := limited(t); ; {
		if _, err := store.Holders(ctx, backend.HoldersRequest{Names: []string{"job"}}); err == nil || ctx.Err() != nil {
			break
		}
	}
	if second.Stats().Connections == before {
		t.Error("the next connection did not begin with the host that had answered")
	}
}

// A call has half a lease, so a short lease must not be spent on the first host either.
func TestAClientLeadsWhicheverHostIsSilent(t *testing.T) {
	t.Parallel()
	server := postgres.Get(t)
	proxies := []*faultproxy.Proxy{proxyTo(t, server), proxyTo(t, server)}
	client, err := simba.Open(testserver.PostgresURL(proxies[0].Addr()+","+proxies[1].Addr(), "postgres"),
		simba.WithLeaseDuration(3*time.Second), simba.WithLogger(slog.New(slog.DiscardHandler)))
	testserver.Check(t, err)
	defer client.Close()
	for i, silent := range proxies {
		silent.Hold(faultproxy.Both)
		proxies[1-i].Heal()
		ctx := limited(t)
		for client.Lock(newName()).Do(ctx, func(context.Context, *simba.Term) error { return nil }) != nil {
			if ctx.Err() != nil {
				t.Fatalf("no lock while host %d is silent", i+1)
			}
		}
	}
	proxies[1].Heal()
}

func TestIdleConnectionsToAHostThatFellSilentAreDropped(t *testing.T) {
	t.Parallel()
	server := postgres.Get(t)
	first := proxyTo(t, server)
	store, err := backend.Open(testserver.PostgresURL(first.Addr()+","+server.Addr(), "postgres"))
	testserver.Check(t, err)
	defer store.Close()
	defer first.Close()
	_, err = store.OpenSession(limited(t), backend.OpenRequest{LeaseDuration: time.Minute})
	testserver.Check(t, err)
	first.Hold(faultproxy.Both)
	time.Sleep(1100 * time.Millisecond) // A connection is idle after a second.
	if _, err := store.Holders(limited(t), backend.HoldersRequest{Names: []string{"job"}}); err != nil {
		t.Errorf("the first call since gave %v", err)
	}
}

// ZooKeeper's driver shuffles its servers, so several sessions are opened.
func TestASilentZooKeeperServerLeavesTimeForTheNext(t *testing.T) {
	t.Parallel()
	server := zooKeeper.Get(t)
	silent := proxyTo(t, server)
	silent.Hold(faultproxy.Both)
	// Another test may create the default root with an ACL, so this one has its own.
	store, err := backend.Open("zookeeper://" + silent.Addr() + "," + server.Addr() + "/silent?connection-timeout=2m")
	testserver.Check(t, err)
	defer store.Close()
	var opening sync.WaitGroup
	for range 8 {
		opening.Go(func() {
			ctx := limited(t) // It is half of this lease, as a client gives.
			for {
				_, err := store.OpenSession(ctx, backend.OpenRequest{LeaseDuration: 2 * time.Minute})
				if err == nil {
					return
				}
				if ctx.Err() != nil || errors.Is(err, backend.ErrRefused) {
					t.Errorf("no session beside a silent server: %v", err)
					return
				}
			}
		})
	}
	opening.Wait()
}
