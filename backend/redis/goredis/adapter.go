package goredis

import (
	"context"
	"errors"
	"fmt"
	"slices"

	driver "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/internal/store/redisnodes"
)

// configurable is what each adapter of this package can do.
type configurable interface {
	redis.Scripting
	redis.ConfigReader
}

// adapt goes by methods, not types, so that a client may be wrapped.
func adapt(client driver.UniversalClient) configurable {
	if cluster, ok := client.(clusterClient); ok {
		return clusterAdapter{adapter{client}, cluster}
	}
	return adapter{client}
}

type adapter struct{ client driver.UniversalClient }

func (a adapter) Describe() redis.Description {
	switch client := a.client.(type) {
	case singleClient:
		return redis.Description{ReadTimeout: client.Options().ReadTimeout}
	case interface{ Options() *driver.RingOptions }:
		return redis.Description{Unfit: errors.New("a Ring cannot keep leases: it moves keys when a shard is down, so two nodes could hold one name")}
	}
	return redis.Description{NoWait: fmt.Errorf("a %T may not send WAIT on the connection that wrote", a.client)}
}

func (a adapter) Run(ctx context.Context, batch redis.Batch) []redis.Reply {
	if len(batch.Calls) > 1 || batch.WaitReplicas > 0 {
		return pipeline(ctx, a.client, batch, false)
	}
	cmd := command(ctx, batch.Calls[0])
	cmd.SetErr(a.client.Process(ctx, cmd))
	return []redis.Reply{replyOf(cmd)}
}

func replyOf(cmd *driver.Cmd) redis.Reply {
	if lone, ok := cmd.Val().(string); ok {
		return redis.Reply{Values: []string{lone}, Err: cmd.Err()}
	}
	values, err := cmd.StringSlice()
	return redis.Reply{Values: values, Err: err}
}

// pipeline runs a batch. Asking lets each call into a slot that the server is importing.
func pipeline(ctx context.Context, client driver.UniversalClient, batch redis.Batch, asking bool) []redis.Reply {
	pipe := client.Pipeline()
	cmds := make([]*driver.Cmd, len(batch.Calls))
	for i, call := range batch.Calls {
		if asking {
			pipe.Do(ctx, "ASKING")
		}
		cmds[i] = command(ctx, call)
		_ = pipe.Process(ctx, cmds[i])
	}
	var wait *driver.IntCmd
	if batch.WaitReplicas > 0 {
		wait = driver.NewIntCmd(ctx, "WAIT", batch.WaitReplicas, batch.WaitTimeout.Milliseconds())
		_ = pipe.Process(ctx, wait)
	}
	_, err := pipe.Exec(ctx)
	if slices.ContainsFunc(cmds[1:], func(cmd *driver.Cmd) bool { return driver.IsReadOnlyError(cmd.Err()) }) {
		leaveReplica(ctx, client)
	}

	replies := make([]redis.Reply, len(cmds))
	for i, cmd := range cmds {
		// A hook can fail a pipeline and leave its commands untouched.
		if cmd.Val() == nil && cmd.Err() == nil {
			cmd.SetErr(err)
		}
		replies[i] = replyOf(cmd)
		if wait != nil {
			replies[i].Replicas, replies[i].WaitErr = int(wait.Val()), wait.Err()
		}
	}
	return replies
}

// leaveReplica makes the driver drop a pipeline's connection to a demoted primary. It
// does that only if the pipeline's first command is refused, and ours may have been a read.
func leaveReplica(ctx context.Context, client driver.UniversalClient) {
	pipe := client.Pipeline()
	pipe.Del(ctx, redisnodes.KeyIn(0))
	_, _ = pipe.Exec(ctx)
}

func command(ctx context.Context, call redis.Call) *driver.Cmd {
	args := make([]any, 0, 3+len(call.Keys)+len(call.Args))
	args = append(args, call.Command, call.Script, len(call.Keys))
	for _, key := range call.Keys {
		args = append(args, key)
	}
	for _, arg := range call.Args {
		args = append(args, arg)
	}
	cmd := driver.NewCmd(ctx, args...)
	if len(call.Keys) > 0 {
		cmd.SetFirstKeyPos(3)
	}
	return cmd
}

func (a adapter) Primaries(context.Context) ([]redis.Scripting, error) {
	return []redis.Scripting{a}, nil
}

func (a adapter) ReadConfig(ctx context.Context, pattern string) (map[string]string, error) {
	return a.client.ConfigGet(ctx, pattern).Result()
}
