package redis_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	plain "github.com/redis/go-redis/v9"
	rueidisdriver "github.com/redis/rueidis"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/backend/redis/goredis"
	"github.com/simba-go/simba/backend/redis/rueidis"
	"github.com/simba-go/simba/internal/testing/faultproxy"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func TestBehindOneEndpointAClientLeavesADemotedPrimary(t *testing.T) {
	t.Parallel()
	limited := func(t testing.TB, addr string, opts ...redis.Option) backend.Backend {
		return rueidis.New(rueidisClient(t, rueidisdriver.ClientOption{
			InitAddress: []string{addr}, Username: "simba", Password: "secret", ForceSingleClient: true, PipelineMultiplex: 3,
		}), opts...)
	}
	replicated := []redis.Option{redis.WithWaitReplicas(1), redis.WithWaitTimeout(patience)}
	user := "user simba on >secret " + documentedRules(t)
	old := testserver.StartForTest(t, testserver.Redis(user))
	promoted := testserver.StartForTest(t, testserver.Redis(user, replicaOf(old)))
	ctx, endpoint, rawOld, rawPromoted := t.Context(), startProxy(t, old), plainClient(t, old.Addr()), plainClient(t, promoted.Addr())
	awaitInfo(t, rawOld, "state=online")
	sessions := map[string]testSession{}
	for name, store := range map[string]backend.Backend{
		"goredis":               onGoRedis(t, endpoint.Addr()),
		"url":                   onURL(t, "redis://"+endpoint.Addr()),
		"rueidis":               onRueidis(t, endpoint.Addr()),
		"rueidis-with-an-acl":   limited(t, endpoint.Addr()),
		"rueidis-with-replicas": onRueidis(t, endpoint.Addr(), replicated...),
	} {
		sessions[name] = open(t, store)
		sessions[name].take(name)
		sessions[name].keepAlive(name)
	}

	// FAILOVER swaps the roles without a loss, and leaves the clients' connections open.
	check(t, rawOld.Do(ctx, "FAILOVER").Err())
	awaitInfo(t, rawPromoted, "state=online")
	awaitInfo(t, rawOld, "master_failover_state:no-failover")
	endpoint.Retarget(promoted.Addr())
	for name, s := range sessions {
		// Each connection may be refused once: one for keep-alives, and one for other calls.
		for _, call := range []func() error{
			func() error { _, err := s.KeepAlive(ctx, backend.KeepAliveRequest{Names: []string{name}}); return err },
			func() error { return s.Join(ctx, backend.MembershipRequest{Groups: []string{name}}) },
		} {
			if err := call(); err != nil {
				wantError(t, err, "READONLY")
			}
			if err := call(); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		same(t, name+"'s leases", len(s.keepAlive(name).Leases), 1)
	}
}

func TestASilentSentinelStopsNothing(t *testing.T) {
	t.Parallel()
	fleet := startSentinel(t, testserver.RedisSentinelConfig{Sentinels: 3})
	// With these timeouts, a client that waits for the silent one never gets on.
	overOwnClient := func() backend.Backend {
		opts := &plain.FailoverOptions{MasterName: testserver.RedisMaster, ReadTimeout: time.Hour, DialTimeout: time.Hour}
		for _, sentinel := range fleet.Sentinels {
			opts.SentinelAddrs = append(opts.SentinelAddrs, sentinel.Addr())
		}
		sentinels := goredis.NewSentinels(opts)
		t.Cleanup(func() { sentinels.Close() })
		return goredis.New(closing(t, plain.NewFailoverClient(opts)), redis.WithSentinels(sentinels), redis.WithRecoveryWait(0))
	}
	connectAll := func() []leader {
		return []leader{lead(t, onURL(t, fleet.URL()+"?recovery-wait=0&read_timeout=1h&dial_timeout=1h")), lead(t, overOwnClient())}
	}
	early, raw := connectAll(), plainClient(t, fleet.Servers[0].Addr())
	early = append(early, lead(t, onRueidisSentinel(t, fleet, watchedBy(t, fleet, nil), redis.WithRecoveryWait(0))))
	for _, silent := range fleet.Sentinels {
		func() {
			check(t, silent.Freeze())
			defer func() { check(t, silent.Thaw()) }()
			// Only a new connection makes a driver ask a Sentinel.
			disconnect(raw, "cmd=eval")
			for _, l := range append(connectAll(), early...) {
				l.expectAtWork()
			}
		}()
	}
}

func TestASentinelURLLeavesASilentPrimary(t *testing.T) {
	t.Parallel()
	fleet := startSentinel(t, testserver.RedisSentinelConfig{})
	silent := startProxy(t, fleet.Sentinels[0])
	silent.Hold(faultproxy.Both)
	url := strings.Replace(fleet.URL(), "//", "//"+silent.Addr()+",", 1)
	s := openWith(t, onURL(t, url+"?read_timeout=1h"), backend.OpenRequest{LeaseDuration: time.Hour})
	leases := s.take("job")
	replicate(t, fleet)
	check(t, fleet.Servers[0].Freeze())
	check(t, fleet.AllowFailover(t.Context()))

	// This call waits for the old primary until the client has moved.
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	_, _ = s.KeepAlive(ctx, backend.KeepAliveRequest{Names: []string{"job"}})
	check(t, ctx.Err())
	await(t, "a keep-alive on the new primary", func() bool {
		kept, err := s.KeepAlive(ctx, backend.KeepAliveRequest{Names: []string{"job"}})
		return err == nil && slices.Equal(kept.Leases, leases)
	})
}
