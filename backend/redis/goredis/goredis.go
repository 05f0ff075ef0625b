// Package goredis runs the Redis backend on github.com/redis/go-redis.
//
// Importing the package registers the URL schemes redis, redis+sentinel and
// redis+cluster, and for TLS rediss, rediss+sentinel and rediss+cluster:
//
//	redis://user:password@host:6379/0
//	redis+sentinel://user:password@host1:26379,host2:26379/MASTER?wait-replicas=1
//	redis+cluster://user:password@host1:6379,host2:6379
package goredis

import (
	"io"

	driver "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/internal/redisurl"
)

func init() {
	for _, scheme := range redisurl.Schemes() {
		backend.Register(scheme, open)
	}
}

// New returns a backend over a single-server, Sentinel or cluster client, which
// it never closes. It does not call the store. A Ring is refused, because it
// moves keys to another server when one is down.
//
// Set the client's ContextTimeoutEnabled, or a call that Simba has given up on
// keeps its connection until the read timeout.
func New(client driver.UniversalClient, opts ...redis.Option) backend.Backend {
	return redis.New(adapt(client), opts...)
}

type store interface {
	backend.Backend
	backend.Validator
	backend.Lister
	backend.Breaker
}

type owned struct {
	store
	io.Closer
}

func open(url string) (backend.Owned, error) {
	target, err := redisurl.Open(url)
	if err != nil {
		return nil, err
	}
	opened := New(target.Client,
		redis.WithRouteBySlot(target.RouteBySlot),
		redis.WithWaitReplicas(target.WaitReplicas),
		redis.WithWaitTimeout(target.WaitTimeout),
	).(store)
	if err := opened.Validate(); err != nil {
		_ = target.Client.Close()
		return nil, err
	}
	return owned{opened, target.Client}, nil
}
