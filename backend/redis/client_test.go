package redis_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	plain "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func newClient(t testing.TB, store backend.Backend, opts ...simba.Option) *simba.Client {
	t.Helper()
	client, err := simba.New(store, append(opts, simba.WithLogger(slog.New(slog.DiscardHandler)), simba.WithDrainTimeout(time.Millisecond))...)
	check(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// stand makes a client a candidate, and returns its terms as they begin.
func stand(t *testing.T, client *simba.Client, name string) <-chan *simba.Term {
	terms, done := make(chan *simba.Term, 100), make(chan struct{})
	go func() {
		defer close(done)
		err := client.Election(name).Run(t.Context(), func(_ context.Context, term *simba.Term) error {
			terms <- term
			return nil
		})
		if err != nil {
			t.Log(err)
		}
	}()
	t.Cleanup(func() { <-done })
	return terms
}

func next[T any](t *testing.T, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("gave up waiting for " + what)
	}
	return value
}

func awaitNewPrimary(t *testing.T, sentinel *testserver.RedisSentinel) (primary *testserver.Server) {
	t.Helper()
	await(t, "a failover", func() bool {
		primary, _ = sentinel.Primary(t.Context())
		return primary != nil && primary != sentinel.Servers[0]
	})
	return primary
}

func TestKillingThePrimaryGivesALeaderAgain(t *testing.T) {
	t.Parallel()
	sentinel := startSentinel(t, testserver.RedisSentinelConfig{})
	terms, first := map[string]<-chan *simba.Term{}, map[string]*simba.Term{}
	for name, store := range map[string]backend.Backend{"goredis": onURL(t, sentinel.URL()), "rueidis": onRueidisSentinel(t, sentinel)} {
		terms[name] = stand(t, newClient(t, store, simba.WithLeaseDuration(time.Second)), name)
		first[name] = next(t, "the first term", terms[name])
	}
	// Once a later write is confirmed, the replicas have the grants too.
	open(t, onURL(t, sentinel.URL()+"?wait-replicas=2&wait-timeout=20s"))

	check(t, sentinel.Servers[0].Kill())
	check(t, sentinel.AllowFailover(t.Context()))
	onNewPrimary := onGoRedis(t, awaitNewPrimary(t, sentinel).Addr())
	for name, term := range first {
		await(t, "a leader on the new primary", func() bool {
			if len(terms[name]) > 0 {
				term = <-terms[name]
			}
			return term.Valid() && term.Token() > first[name].Token() && holders(t, onNewPrimary, name).Holders[name].Token == term.Token()
		})
	}
}

func TestAHolderCutOffWithTheOldPrimaryLosesItsTerm(t *testing.T) {
	t.Parallel()
	sentinel := startSentinel(t, testserver.RedisSentinelConfig{ProxyFirstPrimary: true})
	oldPrimary, lease := sentinel.Servers[0], simba.WithLeaseDuration(time.Second)
	holder := stand(t, newClient(t, onGoRedis(t, oldPrimary.Addr(), redis.WithWaitReplicas(2), redis.WithWaitTimeout(300*time.Millisecond)), lease), "job")
	old := next(t, "the first term", holder)

	sentinel.Link.Refuse()
	sentinel.Link.Reset()
	check(t, sentinel.AllowFailover(t.Context()))
	store := onURL(t, sentinel.URL()+"?wait-replicas=2&wait-timeout=300ms")
	successor := stand(t, newClient(t, store, lease), "job")
	next(t, "the term to end", old.Done())
	awaitNewPrimary(t, sentinel)
	check(t, plainClient(t, oldPrimary.Addr()).Set(t.Context(), "still", "a primary", 0).Err())
	await(t, "the new primary to lack one replica", func() bool {
		_, err := store.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Second})
		if err == nil {
			t.Fatal("a session was confirmed with a replica missing")
		}
		return strings.Contains(err.Error(), "1 of the 2 replicas")
	})
	for len(holder) > 0 {
		old = <-holder // On a slow machine it had several terms before the cut.
	}
	next(t, "the term to end", old.Done())
	same(t, "terms while a replica is missing", len(successor), 0)

	sentinel.Link.Heal()
	if term := next(t, "a successor", successor); term.Token() <= old.Token() {
		t.Errorf("the token %d follows %d", term.Token(), old.Token())
	}
	if role := plainClient(t, oldPrimary.Addr()).Info(t.Context(), "replication").Val(); !strings.Contains(role, "role:slave") {
		t.Errorf("the old primary is no replica:\n%s", role)
	}
	same(t, "further terms on the old primary", len(holder), 0)
}

func TestAWaiterWithoutItsSubscriptionWinsAtItsNextPoll(t *testing.T) {
	t.Parallel()
	server := testserver.StartForTest(t, testserver.Redis())
	raw, holder := plainClient(t, server.Addr()), open(t, onGoRedis(t, server.Addr()))
	leases := holder.take("job")

	// The holder's minute cannot run out first, so only a poll can win.
	var reads atomic.Int32
	store := onScripts(t, server.Addr(), func(cmds []plain.Cmder, send func() error) error {
		if args := cmds[0].Args(); args[0] == "EVALSHA" && len(args) > 3 && args[3] == leaseKey("job") && !strings.Contains(fmt.Sprint(args), "state:") {
			reads.Add(1)
		}
		return send()
	}, redis.WithRecoveryWait(0))
	terms := stand(t, newClient(t, store, simba.WithLeaseDuration(3*time.Second)), "job")
	subscribers := func() int64 { return raw.PubSubNumSub(t.Context(), leaseKey("job")).Val()[leaseKey("job")] }
	await(t, "the subscription", func() bool { return subscribers() == 1 })

	// The ACL keeps the subscription from coming back.
	check(t, raw.ACLSetUser(t.Context(), "default", "-subscribe").Err())
	check(t, raw.ClientKillByFilter(t.Context(), "TYPE", "pubsub").Err())
	cut := reads.Load()
	await(t, "the reads that hints set off to be over", func() bool { return reads.Load() > cut+3 })
	same(t, "waiters that heard", holder.release(leases...).Waiters, nil)
	released := reads.Load()
	wantRise(t, leases[0].Token, next(t, "the waiter's term", terms).Token())
	if n := reads.Load() - released; n > 2 {
		t.Errorf("the waiter took %d calls, want one poll and one acquire", n)
	}
}
