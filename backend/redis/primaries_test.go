package redis_test

import (
	"context"
	"testing"
	"time"

	plain "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/backend/redis/goredis"
	"github.com/simba-go/simba/internal/store/redisnodes"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func TestEveryScriptHasAKey(t *testing.T) {
	t.Parallel()
	lone := testserver.StartForTest(t, testserver.DurableRedis())
	cluster := ownCluster(t, testserver.RedisClusterConfig{Settings: durable})
	fleet := startSentinel(t, testserver.RedisSentinelConfig{})
	keep := redis.WithKeepNames(time.Hour)
	for name, c := range map[string]struct {
		servers []*testserver.Server
		stores  []backend.Backend
	}{
		"one server": {[]*testserver.Server{lone}, []backend.Backend{
			onGoRedis(t, lone.Addr()), onRueidis(t, lone.Addr(), keep), onGoRedis(t, lone.Addr(), redis.WithRouteBySlot(true)),
		}},
		"cluster":  {cluster.Primaries, []backend.Backend{onURL(t, cluster.URL()), onRueidis(t, cluster.Primaries[0].Addr(), keep)}},
		"sentinel": {fleet.Servers[:1], []backend.Backend{onURL(t, fleet.URL())}},
	} {
		t.Run(name, func(t *testing.T) {
			scripts := testserver.MonitorRedisScripts(t, c.servers...)
			for _, store := range c.stores {
				useEverything(t, store)
				runOnce(t, store) // which sweeps
			}
			keyed, keyless := scripts()
			if keyed == 0 || len(keyless) > 0 {
				t.Errorf("%d scripts had a key, and these had none: %.200q", keyed, keyless)
			}
		})
	}
}

func TestEachSlotHasARoutingKey(t *testing.T) {
	pipe := plainClient(t, sharedCluster(t).Primaries[0].Addr()).Pipeline()
	for slot := range 16384 {
		pipe.ClusterKeySlot(t.Context(), redisnodes.KeyIn(slot))
	}
	answers, err := pipe.Exec(t.Context())
	check(t, err)
	for slot, answer := range answers {
		if got := answer.(*plain.IntCmd).Val(); got != int64(slot) {
			t.Fatalf("the key for slot %d is in %d", slot, got)
		}
	}
}

// renamed is a cluster client that knows the servers by other addresses than CLUSTER SLOTS gives.
type renamed struct{ *plain.ClusterClient }

func (r renamed) ClusterSlots(ctx context.Context) *plain.ClusterSlotsCmd {
	cmd := r.ClusterClient.ClusterSlots(ctx) //nolint:staticcheck // The adapter asks this, which servers before Redis 7 have too.
	for _, slots := range cmd.Val() {
		slots.Nodes[0].Addr = "other-" + slots.Nodes[0].Addr
	}
	return cmd
}

func TestEveryPrimaryIsFoundWhileItsSlotsMove(t *testing.T) {
	t.Parallel()
	cluster := ownCluster(t, testserver.RedisClusterConfig{})
	ctx, from, to := t.Context(), plainClient(t, cluster.Primaries[0].Addr()), plainClient(t, cluster.Primaries[1].Addr())
	client := plain.NewClusterClient(&plain.ClusterOptions{Addrs: []string{from.Options().Addr}})
	defer client.Close()
	stores := []backend.Backend{onURL(t, cluster.URL()), onRueidis(t, from.Options().Addr), goredis.New(renamed{client})}
	inUse(t, stores[0], client)
	names := newNames(50)
	openLasting(t, stores[0]).take(names...)

	// These are the first two that the first primary is asked through.
	for _, slot := range []int{0, 2730} {
		check(t, to.Do(ctx, "CLUSTER", "SETSLOT", slot, "IMPORTING", from.ClusterMyID(ctx).Val()).Err())
		check(t, from.Do(ctx, "CLUSTER", "SETSLOT", slot, "MIGRATING", to.ClusterMyID(ctx).Val()).Err())
	}
	for _, store := range stores {
		listed, err := store.(backend.Lister).List(ctx, backend.ListRequest{})
		check(t, err)
		same(t, "holders", len(listed.Holders), len(names))
		same(t, "the recovery", openLasting(t, store).opened.Recovery, backend.Recovery{})
	}
}

// outdated is a cluster client whose map has the replicas as primaries, as after a failover of each.
type outdated struct{ *plain.ClusterClient }

func (o outdated) ForEachMaster(ctx context.Context, do func(context.Context, *plain.Client) error) error {
	return o.ForEachSlave(ctx, do)
}

// A client that saw no server would take the store for one that hides them, and skip the wait.
func TestAnOutdatedMapOfTheClusterIsAnError(t *testing.T) {
	t.Parallel()
	client := closing(t, plain.NewClusterClient(&plain.ClusterOptions{Addrs: []string{sharedCluster(t).Primaries[0].Addr()}}))
	store := goredis.New(outdated{client})
	wantError(t, openError(t, store), "map of the Cluster")
	_, err := store.(backend.Lister).List(t.Context(), backend.ListRequest{})
	wantError(t, err, "map of the Cluster")
}
