// Package rueidis runs the Redis backend on github.com/redis/rueidis. It
// registers no URL scheme; package goredis does.
package rueidis

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync"
	"sync/atomic"

	driver "github.com/redis/rueidis"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/internal/store/redisnodes"
)

// New returns a backend over a single-server, Sentinel or cluster client, which
// it never closes. It does not call the store. With a cluster client it refuses
// [redis.WithWaitReplicas].
//
// Its calls use the client's pipelined connections, so they do not wait for the pools that
// blocking commands can exhaust. If the server answers READONLY, as an old primary does after
// a failover, the backend has it close that connection, and the client dials anew.
func New(client driver.Client, opts ...redis.Option) backend.Backend {
	if client == nil {
		return redis.New(nil, opts...)
	}
	return redis.New(&adapter{client: client}, opts...)
}

type adapter struct {
	client driver.Client
	// hangUps counts how often the shared connection was given up, and hangingUp guards that.
	hangUps   atomic.Int64
	hangingUp sync.Mutex
	// poolWaits counts the requests for a dedicated connection that have outlasted their calls.
	poolWaits atomic.Int32
}

func (a *adapter) Describe() redis.Description {
	if a.client.Mode() != driver.ClientModeCluster {
		return redis.Description{}
	}
	return redis.Description{
		Cluster: true,
		NoWait:  errors.New("a rueidis cluster client cannot send WAIT to the server that wrote; use go-redis"),
	}
}

func (a *adapter) Run(ctx context.Context, batch redis.Batch) []redis.Reply {
	if batch.WaitReplicas > 0 {
		return a.runAndWait(ctx, batch)
	}
	return repliesOf(a.doShared(ctx, a.commands(batch)))
}

func (a *adapter) commands(batch redis.Batch) driver.Commands {
	cmds, cluster := make(driver.Commands, len(batch.Calls)), a.client.Mode() == driver.ClientModeCluster
	for i, call := range batch.Calls {
		cmd := a.client.B().Arbitrary(call.Command, call.Script, strconv.Itoa(len(call.Keys)))
		if cluster {
			cmd = cmd.Keys(call.Keys...)
		} else {
			// The driver spreads commands over its shared connections at random, but sends those
			// that declare no key on the first. [adapter.hangUp] relies on that.
			cmd = cmd.Args(call.Keys...)
		}
		cmds[i] = cmd.Args(call.Args...).Build()
	}
	return cmds
}

func repliesOf(results []driver.RedisResult) []redis.Reply {
	replies := make([]redis.Reply, len(results))
	for i, result := range results {
		replies[i].Values, replies[i].Err = valuesOf(result)
	}
	return replies
}

func valuesOf(result driver.RedisResult) ([]string, error) {
	if message, err := result.ToMessage(); err == nil && message.IsString() {
		lone, err := message.ToString()
		return []string{lone}, err
	}
	return result.AsStrSlice()
}

func (a *adapter) Primaries(ctx context.Context) ([]redis.Scripting, error) {
	if a.client.Mode() != driver.ClientModeCluster {
		return []redis.Scripting{a}, nil
	}
	ranges, err := a.client.Do(ctx, a.client.B().ClusterSlots().Build().ToPipe()).ToArray()
	if err != nil {
		return nil, err
	}
	owned := redisnodes.Slots{}
	for _, slots := range ranges {
		owned.Add(readRange(slots))
	}
	var primaries []redis.Scripting
	for node, slots := range redisnodes.Owners(a.client.Nodes(), owned) {
		primaries = append(primaries, slotServer{&adapter{client: node}, slots})
	}
	return primaries, nil
}

// slotServer is one primary of a Cluster.
type slotServer struct {
	*adapter
	slots []int
}

func (s slotServer) Slots() []int { return s.slots }

func (a *adapter) ReadConfig(ctx context.Context, pattern string) (map[string]string, error) {
	return a.client.Do(ctx, a.client.B().ConfigGet().Parameter(pattern).Build().ToPipe()).AsStrMap()
}

// readRange reads [FIRST, LAST, [HOST, PORT, ...], ...].
func readRange(slots driver.RedisMessage) (owner string, first, last int) {
	fields, _ := slots.ToArray()
	if len(fields) < 3 {
		return "", 0, 0
	}
	node, _ := fields[2].ToArray()
	if len(node) < 2 {
		return "", 0, 0
	}
	from, _ := fields[0].AsInt64()
	to, _ := fields[1].AsInt64()
	host, _ := node[0].ToString()
	port, _ := node[1].AsInt64()
	return net.JoinHostPort(host, strconv.FormatInt(port, 10)), int(from), int(to)
}
