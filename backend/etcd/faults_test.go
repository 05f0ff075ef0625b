package etcd_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/etcd"
	"github.com/simba-go/simba/internal/testing/faultproxy"
	"github.com/simba-go/simba/internal/testing/testserver"
)

const long = 10 * time.Minute

func (s session) keepsAlive(want ...backend.Lease) error {
	res, err := s.KeepAlive(s.t.Context(), backend.KeepAliveRequest{})
	if err == nil && (!slices.Equal(res.Leases, want) || res.Recovery != backend.Recovery{}) {
		s.t.Errorf("KeepAlive = %+v, want the leases %v and no recovery", res, want)
	}
	return err
}

// beforeEach calls a function ahead of each unary request.
func beforeEach(do func(method string)) grpc.DialOption {
	return grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		do(method)
		return invoke(ctx, method, req, reply, conn, opts...)
	})
}

type countedStream struct {
	grpc.ClientStream
	sent *atomic.Int32
}

func (s countedStream) SendMsg(m any) error {
	s.sent.Add(1)
	return s.ClientStream.SendMsg(m)
}

func countStreamed(sent *atomic.Int32) grpc.DialOption {
	return grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		stream, err := open(ctx, desc, conn, method, opts...)
		return countedStream{stream, sent}, err
	})
}

func TestMembersThatFail(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t)
	leader := func() int {
		i, err := cluster.Leader(t.Context())
		must(t, err)
		return i
	}
	everywhere := open(t, etcd.New(connect(t, cluster.Endpoints()...)), long)
	held := everywhere.win("job")
	survives := func() { eventually(t, func() error { return everywhere.keepsAlive(held) }) }

	cut := leader()
	lonely := open(t, etcd.New(connect(t, cluster.Servers[cut].Addr())), long)
	eventually(t, func() error { return lonely.keepsAlive() })

	// The leader answers this renewal, and is then replaced before the read that follows it.
	var renewals atomic.Int32
	var armed atomic.Bool
	others := slices.Delete(cluster.Endpoints(), cut, cut+1)
	majority := connect(t, others...)
	term := func() (term uint64) {
		eventually(t, func() error {
			res, err := majority.Get(t.Context(), "any")
			if err == nil {
				term = res.Header.RaftTerm
			}
			return err
		})
		return term
	}
	replaced := false // It is not, if a stall of the machine has made another member the leader first.
	overtaken := open(t, etcd.New(connectWith(t, others, countStreamed(&renewals), beforeEach(func(string) {
		if !armed.CompareAndSwap(true, false) {
			return
		}
		before := term()
		cluster.Isolate(cut)
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		// For a second or two it still believes that it leads, and renews leases.
		if _, err := lonely.KeepAlive(ctx, backend.KeepAliveRequest{}); err == nil || errors.Is(err, backend.ErrSessionExpired) {
			t.Errorf("a keep-alive on a leader that is cut off gave the error %v", err)
		}
		survives()
		replaced = term() > before
	}))), long)
	armed.Store(true)
	eventually(t, func() error { return overtaken.keepsAlive() })
	if n := renewals.Load(); replaced && n < 2 {
		t.Errorf("%d renewal by a leader that was replaced was taken for proof", n)
	}
	for range 6 { // Each member in turn is asked first.
		eventually(t, func() error { _, err := everywhere.try("job"); return err })
	}
	cluster.Heal()
	eventually(t, func() error { return lonely.keepsAlive() })

	frozen := cluster.Servers[(leader()+1)%3]
	must(t, frozen.Freeze())
	survives()
	must(t, frozen.Thaw())
	must(t, cluster.Servers[leader()].Kill())
	survives()
	must(t, cluster.Restart(t.Context()))
	survives()
}

func startProxy(t *testing.T, target string) *faultproxy.Proxy {
	proxy, err := faultproxy.Start(target)
	must(t, err)
	t.Cleanup(func() { proxy.Close() })
	return proxy
}

func TestAWatchThatMissedEventsBeginsAnew(t *testing.T) {
	t.Parallel()
	for fault, inject := range map[string]func(*faultproxy.Proxy){
		"broken": func(p *faultproxy.Proxy) { p.Refuse(); p.Reset() },
		"silent": func(p *faultproxy.Proxy) { p.Hold(faultproxy.Both) },
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			server := testserver.StartForTest(t, testserver.Etcd())
			proxy, direct := startProxy(t, server.Addr()), connect(t, server.Addr())
			holder, waiter := open(t, etcd.New(direct), long), open(t, etcd.New(connect(t, proxy.Addr())), long)
			held := holder.win("job")
			waiter.Watcher.Watch(backend.WatchRequest{Names: []string{"job"}})
			waiter.awaitHint(backend.HintLease)

			inject(proxy)
			holder.release(held)
			held = holder.win("job")
			now, err := direct.Get(t.Context(), "any")
			must(t, err)
			_, err = direct.Compact(t.Context(), now.Header.Revision)
			must(t, err)
			waiter.awaitHint(backend.HintsOff)
			proxy.Heal()
			waiter.awaitHint(backend.HintsOn)
			waiter.awaitHint(backend.HintLease)

			holder.release(held)
			waiter.awaitHint(backend.HintLease)
		})
	}
}

// The first copy lands, and its answer is lost.
func TestARequestThatIsSentAgainKeepsItsMeaning(t *testing.T) {
	t.Parallel()
	var twice atomic.Bool
	client := connectWith(t, []string{shared.Get(t).Addr()}, grpc.WithChainUnaryInterceptor(
		func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
			err := invoke(ctx, method, req, reply, conn, opts...)
			if err == nil && twice.CompareAndSwap(true, false) {
				<-ctx.Done()
				return ctx.Err()
			}
			return err
		}))
	s := open(t, etcd.New(client, etcd.WithPrefix(newPrefix())), long)
	s.release(s.win("job"))
	twice.Store(true)
	held := s.win("job")
	twice.Store(true)
	res, err := s.Release(t.Context(), backend.ReleaseRequest{Leases: []backend.Lease{held}})
	if must(t, err); len(res.Lost) > 0 {
		t.Errorf("a release that landed twice calls %v lost", res.Lost)
	}
	must(t, s.keepsAlive())
}

func TestKeysEditedByHand(t *testing.T) {
	t.Parallel()
	client, prefix := connect(t, shared.Get(t).Addr()), newPrefix()
	store := etcd.New(client, etcd.WithPrefix(prefix))
	s := open(t, store, long)
	s.win("deleted")
	kept := s.win("kept")
	_, err := client.Delete(t.Context(), prefix+"/live/names/deleted/holder")
	must(t, err)
	must(t, s.keepsAlive(kept))

	for _, key := range []string{"/live/names/bad/holder", "/live/names/worse/7", "/state/kept/run"} {
		_, err := client.Put(t.Context(), prefix+key, "0 scribble")
		must(t, err)
	}
	isDamage := func(err error) bool {
		return errors.Is(err, backend.ErrRefused) && strings.Contains(err.Error(), prefix)
	}
	res, err := s.Acquire(t.Context(), backend.AcquireRequest{Names: []string{"bad", "worse", "good"}})
	if must(t, err); !isDamage(res.Answers[0].Err) || !isDamage(res.Answers[1].Err) || res.Answers[2].Outcome != backend.Granted {
		t.Errorf("Acquire = %+v", res)
	}
	listed, err := store.(backend.Lister).List(t.Context(), backend.ListRequest{Slot: "run"})
	if must(t, err); len(listed.Damaged) != 3 {
		t.Errorf("List calls these damaged: %v", listed.Damaged)
	}
	write := backend.WriteStateRequest{Name: "kept", Slot: "run", State: backend.State{Stamp: backend.Stamp{Token: kept.Token}}}
	if err := s.StateStore.WriteState(t.Context(), write); !isDamage(err) {
		t.Errorf("a write over damaged state gave %v", err)
	}
}
