package redisurl

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/internal/store/redisnodes"
)

// Cluster is a *redis.ClusterClient, wrapped or not.
type Cluster interface {
	ClusterSlots(ctx context.Context) *redis.ClusterSlotsCmd
	ForEachMaster(ctx context.Context, fn func(context.Context, *redis.Client) error) error
}

// Masters reloads the map of slots, and returns by address what the driver takes
// for primaries. After a failover, these may include the primary that failed.
func Masters(ctx context.Context, cluster Cluster) (map[string]*redis.Client, error) {
	var mu sync.Mutex
	nodes := map[string]*redis.Client{}
	err := cluster.ForEachMaster(ctx, func(_ context.Context, node *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		nodes[node.Options().Addr] = node
		return nil
	})
	return nodes, err
}

// SlotOwners returns those of the [Masters] that serve slots.
func SlotOwners(ctx context.Context, cluster Cluster) (map[string]*redis.Client, error) {
	nodes, err := Masters(ctx, cluster)
	if err != nil {
		return nil, err
	}
	ranges, err := cluster.ClusterSlots(ctx).Result()
	if err != nil {
		return nil, err
	}
	var owners []string
	for _, slots := range ranges {
		if len(slots.Nodes) > 0 {
			owners = append(owners, slots.Nodes[0].Addr)
		}
	}
	return redisnodes.Pick(nodes, owners), nil
}
