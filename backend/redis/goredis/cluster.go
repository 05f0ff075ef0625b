package goredis

import (
	"context"
	"strings"
	"sync"

	driver "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/internal/store/redisnodes"
	"github.com/simba-go/simba/internal/store/redisurl"
)

type clusterClient interface {
	redisurl.Cluster
	Options() *driver.ClusterOptions
	ReloadState(ctx context.Context)
	MasterForKey(ctx context.Context, key string) (*driver.Client, error)
}

type clusterAdapter struct {
	adapter
	cluster clusterClient
}

func (a clusterAdapter) Describe() redis.Description {
	return redis.Description{Cluster: true, ReadTimeout: a.cluster.Options().ReadTimeout}
}

func (a clusterAdapter) Primaries(ctx context.Context) ([]redis.Scripting, error) {
	nodes, err := redisurl.Masters(ctx, a.cluster)
	if err != nil {
		return nil, err
	}
	ranges, err := a.cluster.ClusterSlots(ctx).Result()
	owned := redisnodes.Slots{}
	for _, slots := range ranges {
		if len(slots.Nodes) > 0 {
			owned.Add(slots.Nodes[0].Addr, slots.Start, slots.End)
		}
	}
	var primaries []redis.Scripting
	for node, slots := range redisnodes.Owners(nodes, owned) {
		primaries = append(primaries, slotServer{adapter{node}, slots})
	}
	return primaries, err
}

// slotServer is one primary of a Cluster.
type slotServer struct {
	configurable
	slots []int
}

func (s slotServer) Slots() []int { return s.slots }

// route is where a call goes.
type route struct {
	node   *driver.Client
	asking bool
}

// Run does its own routing when it must wait, as the cluster client would send
// WAIT to a server of its choice.
func (a clusterAdapter) Run(ctx context.Context, batch redis.Batch) []redis.Reply {
	if batch.WaitReplicas == 0 {
		return a.adapter.Run(ctx, batch)
	}
	replies := make([]redis.Reply, len(batch.Calls))
	routes := map[route][]int{}
	for i, call := range batch.Calls {
		if node, err := a.cluster.MasterForKey(ctx, call.Keys[0]); err != nil {
			replies[i].Err = err
		} else {
			routes[route{node: node}] = append(routes[route{node: node}], i)
		}
	}
	runRoutes(ctx, batch, routes, replies)
	runRoutes(ctx, batch, a.redirections(ctx, replies), replies)
	return replies
}

// redirections finds new routes for the calls that were sent elsewhere. The
// backend sends again any that is turned away twice.
func (a clusterAdapter) redirections(ctx context.Context, replies []redis.Reply) map[route][]int {
	nodes := sync.OnceValues(func() (map[string]*driver.Client, error) { return redisurl.Masters(ctx, a.cluster) })
	routes := map[route][]int{}
	for i, reply := range replies {
		if reply.Err == nil {
			continue
		}
		words := strings.Fields(reply.Err.Error())
		if len(words) != 3 || words[0] != "MOVED" && words[0] != "ASK" {
			if !driver.HasErrorPrefix(reply.Err, "NOSCRIPT") {
				a.cluster.ReloadState(ctx) // The server may have been replaced.
			}
			continue
		}
		if byAddress, _ := nodes(); byAddress[words[2]] != nil {
			to := route{byAddress[words[2]], words[0] == "ASK"}
			routes[to] = append(routes[to], i)
		}
	}
	return routes
}

// runRoutes runs the calls at the given places of a batch, all routes at once.
func runRoutes(ctx context.Context, batch redis.Batch, routes map[route][]int, replies []redis.Reply) {
	var running sync.WaitGroup
	for to, places := range routes {
		running.Go(func() {
			for i, reply := range pipeline(ctx, to.node, partOf(batch, places), to.asking) {
				replies[places[i]] = reply
			}
		})
	}
	running.Wait()
}

func partOf(batch redis.Batch, places []int) redis.Batch {
	calls := make([]redis.Call, len(places))
	for i, place := range places {
		calls[i] = batch.Calls[place]
	}
	batch.Calls = calls
	return batch
}
