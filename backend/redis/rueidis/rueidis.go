// Package rueidis runs the Redis backend on github.com/redis/rueidis. It
// registers no URL scheme; package goredis does.
package rueidis

import (
	"context"
	"errors"
	"net"
	"strconv"

	driver "github.com/redis/rueidis"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/internal/redisnodes"
)

// New returns a backend over a single-server, Sentinel or cluster client, which
// it never closes. It does not call the store. With a cluster client it refuses
// [redis.WithWaitReplicas].
func New(client driver.Client, opts ...redis.Option) backend.Backend {
	if client == nil {
		return redis.New(nil, opts...)
	}
	return redis.New(adapter{client}, opts...)
}

type adapter struct{ client driver.Client }

func (a adapter) Describe() redis.Description {
	if a.client.Mode() != driver.ClientModeCluster {
		return redis.Description{}
	}
	return redis.Description{
		Cluster: true,
		NoWait:  errors.New("a rueidis cluster client cannot send WAIT to the server that wrote; use go-redis"),
	}
}

func (a adapter) Run(ctx context.Context, batch redis.Batch) []redis.Reply {
	cmds := make(driver.Commands, len(batch.Calls), len(batch.Calls)+1)
	for i, call := range batch.Calls {
		cmds[i] = a.client.B().Arbitrary(call.Command, call.Script, strconv.Itoa(len(call.Keys))).
			Keys(call.Keys...).Args(call.Args...).Build()
	}
	var results []driver.RedisResult
	var replicas int64
	var waitErr error
	switch {
	case batch.WaitReplicas > 0:
		// A shared client may finish a pipeline on another connection.
		conn, release := a.client.Dedicate()
		defer release()
		wait := conn.B().Wait().Numreplicas(int64(batch.WaitReplicas)).Timeout(batch.WaitTimeout.Milliseconds()).Build()
		results = conn.DoMulti(ctx, append(cmds, wait)...)
		replicas, waitErr = results[len(cmds)].AsInt64()
	case len(cmds) == 1:
		results = []driver.RedisResult{a.client.Do(ctx, cmds[0])}
	default:
		results = a.client.DoMulti(ctx, cmds...)
	}
	replies := make([]redis.Reply, len(cmds))
	for i := range replies {
		values, err := valuesOf(results[i])
		replies[i] = redis.Reply{Values: values, Err: err, Replicas: int(replicas), WaitErr: waitErr}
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

func (a adapter) Primaries(ctx context.Context) ([]redis.Scripting, error) {
	if a.client.Mode() != driver.ClientModeCluster {
		return []redis.Scripting{a}, nil
	}
	ranges, err := a.client.Do(ctx, a.client.B().ClusterSlots().Build()).ToArray()
	if err != nil {
		return nil, err
	}
	var owners []string
	for _, slots := range ranges {
		owners = append(owners, owner(slots))
	}
	var primaries []redis.Scripting
	for _, node := range redisnodes.Pick(a.client.Nodes(), owners) {
		primaries = append(primaries, adapter{node})
	}
	return primaries, nil
}

// owner reads the address from [FIRST, LAST, [HOST, PORT, ...], ...].
func owner(slots driver.RedisMessage) string {
	fields, _ := slots.ToArray()
	if len(fields) < 3 {
		return ""
	}
	node, _ := fields[2].ToArray()
	if len(node) < 2 {
		return ""
	}
	host, _ := node[0].ToString()
	port, _ := node[1].AsInt64()
	return net.JoinHostPort(host, strconv.FormatInt(port, 10))
}
