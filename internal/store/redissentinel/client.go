package redissentinel

import (
	"context"
	"net"

	"github.com/redis/go-redis/v9"
)

// NewClient returns a failover client that asks all the Sentinels at each dial, and so waits
// for no silent one. It hears of no failover, which suits a command that soon ends.
func NewClient(opts *redis.FailoverOptions) *redis.Client {
	client := redis.NewFailoverClient(opts)
	client.AddHook(dialHook{opts})
	return client
}

type dialHook struct{ opts *redis.FailoverOptions }

func (h dialHook) DialHook(redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		quorum := New(h.opts)
		defer quorum.Close()
		return quorum.Dial(ctx, network, addr)
	}
}

func (dialHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (dialHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
