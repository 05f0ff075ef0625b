package redis_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	plain "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// moveSlot moves the slot of a key to the next primary, one key at a time, and
// calls between at each stage.
func moveSlot(t *testing.T, primaries []*plain.Client, key string, between func()) {
	ctx := t.Context()
	slot := int(primaries[0].ClusterKeySlot(ctx, key).Val())
	owner := slices.IndexFunc(primaries, func(node *plain.Client) bool { return node.ClusterCountKeysInSlot(ctx, slot).Val() > 0 })
	from, to, third := primaries[owner], primaries[(owner+1)%3], primaries[(owner+2)%3]
	fromID, toID := from.ClusterMyID(ctx).Val(), to.ClusterMyID(ctx).Val()
	host, port, _ := strings.Cut(to.Options().Addr, ":")

	check(t, to.Do(ctx, "CLUSTER", "SETSLOT", slot, "IMPORTING", fromID).Err())
	check(t, from.Do(ctx, "CLUSTER", "SETSLOT", slot, "MIGRATING", toID).Err())
	between()
	for _, key := range from.ClusterGetKeysInSlot(ctx, slot, 1000).Val() {
		check(t, from.Migrate(ctx, host, port, key, 0, patience).Err())
		between()
	}
	for _, node := range []*plain.Client{to, from, third} {
		check(t, node.Do(ctx, "CLUSTER", "SETSLOT", slot, "NODE", toID).Err())
	}
	between()
}

func TestClusterChanges(t *testing.T) {
	t.Parallel()
	cluster := ownCluster(t, testserver.RedisClusterConfig{Replicated: true})
	var primaries []*plain.Client
	for _, server := range cluster.Primaries {
		primaries = append(primaries, plainClient(t, server.Addr()))
	}
	stores := map[string]backend.Backend{
		"goredis":               onURL(t, cluster.URL()+"?recovery-wait=0"),
		"goredis with replicas": onURL(t, cluster.URL()+"?wait-replicas=1&wait-timeout=20s"),
		"rueidis":               onRueidis(t, cluster.Primaries[0].Addr()),
	}
	for name, store := range stores {
		t.Run("moving slots and flushing scripts costs no lease/"+name, func(t *testing.T) { testMovingSlots(t, primaries, store) })
	}
	t.Run("a client loses no term", func(t *testing.T) { testClientKeepsTerms(t, primaries, stores["goredis"]) })
	t.Run("a replica takes over", func(t *testing.T) { testTakeover(t, cluster, stores) })
}

func testClientKeepsTerms(t *testing.T, primaries []*plain.Client, store backend.Backend) {
	var renewals atomic.Int32
	client := newClient(t, store, simba.WithRenewInterval(50*time.Millisecond), simba.WithListener(func(event simba.Event) {
		switch event.Type {
		case simba.EventSessionRenewed:
			renewals.Add(1)
		case simba.EventSessionSuspended, simba.EventAcquireFailed:
			// A slow machine may miss a deadline; nothing else may fail.
			if !errors.Is(event.Err, context.DeadlineExceeded) && !errors.Is(event.Err, os.ErrDeadlineExceeded) {
				t.Errorf("%+v", event)
			}
		}
	}))
	var terms []*simba.LockTerm
	for _, name := range newNames(100) {
		term, err := client.Lock(name).Acquire(t.Context())
		check(t, err)
		defer term.Close()
		terms = append(terms, term)
	}
	moveSlot(t, primaries, leaseKey(terms[0].Name()), func() {
		flushScripts(t, primaries)
		before := renewals.Load()
		await(t, "a whole keep-alive", func() bool { return renewals.Load() > before+1 })
	})
	for _, term := range terms {
		check(t, term.EnsureValid(0))
	}
}

func flushScripts(t *testing.T, primaries []*plain.Client) {
	for _, node := range primaries {
		check(t, node.ScriptFlush(t.Context()).Err())
	}
}

func testTakeover(t *testing.T, cluster *testserver.RedisCluster, stores map[string]backend.Backend) {
	ctx, names := t.Context(), newNames(100)
	s, store := testSession{t: t}, onURL(t, cluster.URL()+"?wait-replicas=1&wait-timeout=1s")
	await(t, "the replicas to confirm a session in time", func() bool {
		opened, err := store.OpenSession(ctx, backend.OpenRequest{LeaseDuration: time.Minute, Scratch: true})
		s.Session = opened.Session
		return err == nil
	})
	await(t, "them to confirm the grants", func() bool { return s.tryAcquire(names...) == nil })

	check(t, cluster.Primaries[0].Kill())
	check(t, plainClient(t, cluster.Replicas[0].Addr()).Do(ctx, "CLUSTER", "FAILOVER", "TAKEOVER").Err())
	await(t, "a keep-alive to reach the new primary, which has no replica", func() bool {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		_, err := s.KeepAlive(ctx, backend.KeepAliveRequest{Names: names})
		if err == nil {
			t.Fatal("a keep-alive counted without a replica")
		}
		return strings.Contains(err.Error(), "0 of the 1 replicas")
	})
	for name, store := range stores {
		await(t, name+" to find every lease", func() bool {
			read, err := store.Holders(ctx, backend.HoldersRequest{Names: names})
			listed, listErr := store.(backend.Lister).List(ctx, backend.ListRequest{Prefix: strings.TrimSuffix(names[0], "0")})
			return err == nil && listErr == nil && len(read.Holders) == len(names) && len(listed.Holders) == len(names)
		})
	}
}

func testMovingSlots(t *testing.T, primaries []*plain.Client, store backend.Backend) {
	ctx, s, names := t.Context(), open(t, store), newNames(100)
	leases, group := s.take(names...), names[:1]
	check(t, s.Join(ctx, backend.MembershipRequest{Groups: group}))
	keepAlive := func(ctx context.Context) {
		kept, err := s.KeepAlive(ctx, backend.KeepAliveRequest{Names: names, Groups: group})
		lost := slices.ContainsFunc(leases[1:], func(lease backend.Lease) bool { return !slices.Contains(kept.Leases, lease) })
		if err != nil || lost || len(kept.Groups) != 1 {
			t.Errorf("kept %d leases and %d groups: %v", len(kept.Leases), len(kept.Groups), err)
		}
	}

	// Keep-alives run throughout, to meet each step as it happens.
	var moved atomic.Bool
	var renewing sync.WaitGroup
	defer renewing.Wait()
	defer moved.Store(true)
	renewing.Go(func() {
		for !moved.Load() && !t.Failed() {
			keepAlive(ctx)
		}
	})
	cycled := leases[0]
	between := func() {
		flushScripts(t, primaries)
		keepAlive(ctx)
		check(t, s.write(cycled, 1, "value"))
		s.release(cycled)
		again := s.take(cycled.Name)[0]
		wantRise(t, cycled.Token, again.Token)
		cycled = again
		same(t, "holders", len(holders(t, store, names...).Holders), len(names))
	}
	for _, key := range []string{leaseKey(names[0]), leaseKey(names[1]), "simba:session:{" + s.ID() + "}"} {
		moveSlot(t, primaries, key, between)
	}
	listed, err := store.(backend.Lister).List(ctx, backend.ListRequest{Prefix: strings.TrimSuffix(names[0], "0")})
	check(t, err)
	same(t, "listed", len(listed.Holders), len(names))
}
