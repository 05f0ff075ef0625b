package redis_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	plain "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/backend/redis/goredis"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// around is a hook on all that a go-redis client sends in one round trip. It hides
// cancellations, or a slow hook would make the backend repeat its call on a spare client.
type around func(cmds []plain.Cmder, send func() error) error

func (around) DialHook(next plain.DialHook) plain.DialHook { return next }

func (a around) ProcessHook(next plain.ProcessHook) plain.ProcessHook {
	return func(ctx context.Context, cmd plain.Cmder) error {
		return a([]plain.Cmder{cmd}, func() error { return next(context.WithoutCancel(ctx), cmd) })
	}
}

func (a around) ProcessPipelineHook(next plain.ProcessPipelineHook) plain.ProcessPipelineHook {
	return func(ctx context.Context, cmds []plain.Cmder) error {
		return a(cmds, func() error { return next(context.WithoutCancel(ctx), cmds) })
	}
}

// onScripts returns a backend whose script calls pass through a hook.
func onScripts(t *testing.T, addr string, hook around, opts ...redis.Option) backend.Backend {
	client := plainClient(t, addr)
	client.AddHook(around(func(cmds []plain.Cmder, send func() error) error {
		if !strings.HasPrefix(cmds[0].Name(), "eval") {
			return send()
		}
		return hook(cmds, send)
	}))
	return goredis.New(client, opts...)
}

func TestABatchIsOneRoundTripInSmallPieces(t *testing.T) {
	var trips, mostKeys int
	s := open(t, onScripts(t, single.Get(t).Addr(), func(cmds []plain.Cmder, send func() error) error {
		// Loading a script takes a second trip, once.
		if cmds[0].Name() == "evalsha" {
			trips++
		}
		for _, cmd := range cmds {
			mostKeys = max(mostKeys, cmd.Args()[2].(int))
		}
		return send()
	}))
	names, groups := newNames(10_100), newNames(3)
	var leases []backend.Lease
	for _, step := range []func(){
		func() { leases = s.take(names...) },
		func() { check(t, s.Join(t.Context(), backend.MembershipRequest{Groups: groups})) },
		func() { same(t, "leases", len(s.keepAlive(names...).Leases), len(names)) },
		func() { s.release(leases[3:]...) },
		func() { same(t, "unlisted leases", len(s.keepAlive().Leases), 3) },
	} {
		trips = 0
		step()
		same(t, "round trips", trips, 1)
	}
	same(t, "most keys in a call", mostKeys, 503)
}

func TestKeepAliveAndCloseFindEveryUnlistedLease(t *testing.T) {
	eachRouting(t, func(t *testing.T, store backend.Backend, _ *plain.Client) {
		s, names := open(t, store), newNames(2300)
		s.take(names...)
		same(t, "leases", len(s.keepAlive().Leases), len(names))
		same(t, "leases", len(s.keepAlive(names[1000:]...).Leases), len(names))
		check(t, s.Close(t.Context()))
		same(t, "held after Close", len(holders(t, store, names...).Holders), 0)
	})
}

func TestTheIndexFollowsWhatIsHeld(t *testing.T) {
	eachRouting(t, func(t *testing.T, store backend.Backend, raw *plain.Client) {
		ctx, s, names := t.Context(), open(t, store), newNames(2)
		index := "simba:session:{" + s.ID() + "}:leases"
		s.take(names[0])
		check(t, raw.ZAdd(ctx, index, plain.Z{Member: leaseKey(names[1]), Score: 1}).Err())
		s.keepAlive(names[0])
		same(t, "index", raw.ZRange(ctx, index, 0, -1).Val(), []string{leaseKey(names[0])})
	})
}

func TestTheIndexNeverLacksATTL(t *testing.T) {
	addr := single.Get(t).Addr()
	ctx, raw, s, names := t.Context(), plainClient(t, addr), open(t, onGoRedis(t, addr)), newNames(3)
	index := "simba:session:{" + s.ID() + "}:leases"
	for _, between := range []func(){func() {}, func() { s.keepAlive() }, func() { raw.Del(ctx, index) }, func() {}} {
		between()
		leases := s.take(names...)
		if ttl := raw.PTTL(ctx, index).Val(); ttl <= 0 {
			t.Errorf("the index has the TTL %v", ttl)
		}
		same(t, "the index's encoding", raw.ObjectEncoding(ctx, index).Val(), "skiplist")
		s.release(leases...)
	}
	same(t, "leases", len(s.keepAlive().Leases), 0)
	same(t, "indexes after a keep-alive", raw.Exists(ctx, index).Val(), 0)
}

// repeating returns a backend that sends each script call twice.
func repeating(t *testing.T, bySlot bool) backend.Backend {
	return onScripts(t, single.Get(t).Addr(), func(cmds []plain.Cmder, send func() error) error {
		_ = send()
		for _, cmd := range cmds {
			cmd.SetErr(nil)
		}
		return send()
	}, redis.WithRouteBySlot(bySlot))
}

func TestEveryScriptIsSafeToRunTwice(t *testing.T) {
	for _, bySlot := range []bool{false, true} {
		store := repeating(t, bySlot)
		ctx, s, name := t.Context(), open(t, store), newName()
		group := backend.MembershipRequest{Groups: []string{name}}
		lease := backend.Lease{Name: name}
		for range 2 {
			answer := s.acquire(name)[0]
			same(t, "outcome", answer.Outcome, backend.AlreadyGranted)
			wantRise(t, lease.Token, answer.Token)
			lease.Token = answer.Token
			check(t, s.Join(ctx, group))
			kept := s.keepAlive(name)
			same(t, "leases", kept.Leases, []backend.Lease{lease})
			same(t, "groups", kept.Groups, group.Groups)
			check(t, s.write(lease, 1, "value"))
			same(t, "lost", s.release(lease).Lost, nil)
			check(t, s.Leave(ctx, group))
			kept = s.keepAlive(name)
			same(t, "left over", len(kept.Leases)+len(kept.Groups), 0)
		}
		s.acquire(name)
		check(t, s.Close(ctx))
		same(t, "held after Close", len(holders(t, store, name).Holders), 0)
	}
}

// openOvertaken opens a session that is closed just before its first call about a name.
func openOvertaken(t *testing.T, name string) (s testSession, store backend.Backend) {
	overtaken := false
	store = onScripts(t, single.Get(t).Addr(), func(cmds []plain.Cmder, send func() error) error {
		if args := cmds[0].Args(); len(args) > 3 && args[3] == leaseKey(name) && !overtaken {
			overtaken = true
			check(t, s.Close(t.Context()))
		}
		return send()
	}, redis.WithRouteBySlot(true))
	s = open(t, store)
	return s, store
}

func TestAnAcquireThatCloseOvertakesLeavesNoGrant(t *testing.T) {
	name := newName()
	s, store := openOvertaken(t, name)
	if _, err := s.Acquire(t.Context(), backend.AcquireRequest{Names: []string{name}}); !errors.Is(err, backend.ErrSessionExpired) {
		t.Fatal(err)
	}
	same(t, "held", len(holders(t, store, name).Holders), 0)
}

func TestASessionStaysOverWhenItsKeyComesBack(t *testing.T) {
	eachRouting(t, func(t *testing.T, store backend.Backend, raw *plain.Client) {
		ctx, s := t.Context(), open(t, store)
		key := "simba:session:{" + s.ID() + "}"
		dump := raw.Dump(ctx, key).Val()
		for _, change := range []func() error{
			func() error { return raw.Del(ctx, key).Err() },
			func() error { return raw.Restore(ctx, key, time.Minute, dump).Err() },
		} {
			check(t, change())
			if _, err := s.KeepAlive(ctx, backend.KeepAliveRequest{}); !errors.Is(err, backend.ErrSessionExpired) {
				t.Fatal(err)
			}
		}
	})
}

func TestTooFewReplicasConfirmNothing(t *testing.T) {
	t.Parallel()
	eachDriver(t, func(t *testing.T, connect connector) {
		primary := testserver.StartForTest(t, testserver.Redis())
		replica := testserver.StartForTest(t, testserver.Redis(replicaOf(primary)))
		store := connect(t, primary.Addr(), redis.WithWaitReplicas(1), redis.WithWaitTimeout(150*time.Millisecond))
		ctx, names := t.Context(), newNames(3)
		s := testSession{t: t}
		await(t, "a confirmed session", func() bool {
			opened, err := store.OpenSession(ctx, backend.OpenRequest{LeaseDuration: time.Minute, Scratch: true})
			s.Session, s.opened = opened.Session, opened
			return err == nil
		})
		var older backend.Lease
		await(t, "a confirmed grant", func() bool {
			res, err := s.Acquire(ctx, backend.AcquireRequest{Names: names[:1]})
			if err == nil {
				older = backend.Lease{Name: names[0], Token: res.Answers[0].Token}
			}
			return err == nil
		})
		open(t, connect(t, primary.Addr())).take(names[2])

		check(t, replica.Freeze())
		const refusal = "0 of the 1 replicas"
		for _, asked := range [][]string{names[:1], names} {
			_, err := s.Acquire(ctx, backend.AcquireRequest{Names: asked})
			wantError(t, err, refusal)
		}
		held := holders(t, store, names...).Holders
		same(t, "the older grant and the one given back", []int64{held[names[0]].Token, held[names[1]].Token}, []int64{older.Token, 0})
		_, err := s.KeepAlive(ctx, backend.KeepAliveRequest{Names: names[:1]})
		wantError(t, err, refusal)
		wantError(t, s.write(older, 1, ""), refusal)
		share := shared(newName(), 0)
		for range 2 {
			_, err = s.tryQueue(true, true, share)
			wantError(t, err, refusal)
		}
		same(t, "a refusal, which needs no replica", s.acquire(names[2])[0].Outcome, backend.Held)
		check(t, replica.Kill())
	})
}

func BenchmarkAcquireAndRelease(b *testing.B) {
	for name, n := range map[string]int{"1": 1, "32": 32, "500": 500} {
		b.Run(name, func(b *testing.B) {
			s, names := open(b, onGoRedis(b, single.Get(b).Addr())), newNames(n)
			b.ReportAllocs()
			for b.Loop() {
				s.release(s.take(names...)...)
			}
		})
	}
}
