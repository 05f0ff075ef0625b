package goredis

import (
	"context"

	driver "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend/redis"
)

// detoured is the adapter for a spare client. Its script calls still enter by the application's
// client, since the hooks there may matter: one that adds a prefix to keys decides which leases
// are meant.
type detoured struct {
	configurable
	owner *shared
	spare driver.UniversalClient
}

func (d detoured) Run(ctx context.Context, batch redis.Batch) []redis.Reply {
	if batch.WaitReplicas > 0 && d.Describe().Cluster {
		return d.configurable.Run(ctx, batch) // These go straight to the nodes anyway.
	}
	return d.owner.configurable.Run(context.WithValue(ctx, detour{d.owner}, d.spare), batch)
}

// detour is the last hook of the application's client. It hands a call to the spare client
// in its context, where it is also the key.
type detour struct{ owner *shared }

func (detour) DialHook(next driver.DialHook) driver.DialHook { return next }

func (d detour) ProcessHook(next driver.ProcessHook) driver.ProcessHook {
	return func(ctx context.Context, cmd driver.Cmder) error {
		if spare, ours := ctx.Value(d).(driver.UniversalClient); ours {
			return spare.Process(ctx, cmd)
		}
		return next(ctx, cmd)
	}
}

func (d detour) ProcessPipelineHook(next driver.ProcessPipelineHook) driver.ProcessPipelineHook {
	return func(ctx context.Context, cmds []driver.Cmder) error {
		spare, ours := ctx.Value(d).(driver.UniversalClient)
		if !ours {
			return next(ctx, cmds)
		}
		pipe := spare.Pipeline()
		_ = pipe.BatchProcess(ctx, cmds...)
		_, err := pipe.Exec(ctx)
		return err
	}
}
