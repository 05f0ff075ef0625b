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
	"github.com/simba-go/simba/internal/store/redisurl"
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
// The application cannot starve Simba. When a call has waited a tenth of a second for
// one of the client's connections, the backend dials some of its own with the same
// options, for a few seconds. The client's hooks still see those calls: for that, the
// backend then adds one hook of its own, which passes all other calls on.
//
// Set the client's ContextTimeoutEnabled, or a call that Simba has given up on
// keeps its connection until the read timeout. With a failover client, also pass
// [redis.WithSentinels]; see [NewSentinels].
func New(client driver.UniversalClient, opts ...redis.Option) backend.Backend {
	return redis.New(share(client), opts...)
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
	backend.Description
}

func open(url string) (backend.Owned, error) {
	target, err := redisurl.Open(url)
	if err != nil {
		return nil, err
	}
	opts := []redis.Option{
		redis.WithRouteBySlot(target.RouteBySlot),
		redis.WithWaitReplicas(target.WaitReplicas),
		redis.WithWaitTimeout(target.WaitTimeout),
		redis.WithAllowEviction(target.AllowEviction),
	}
	if target.RecoveryWait != nil {
		opts = append(opts, redis.WithRecoveryWait(*target.RecoveryWait))
	}
	if target.KeepNames != nil {
		opts = append(opts, redis.WithKeepNames(*target.KeepNames))
	}
	var client redis.Scripting
	var connections io.Closer
	if target.Failover != nil {
		follower := newFollower(target.Client.(*driver.Client), target.Failover)
		client, connections, opts = follower, follower, append(opts, redis.WithSentinels(follower))
	} else {
		client, connections = adapt(target.Client), target.Client
	}
	opened := redis.New(client, opts...).(store)
	if err := opened.Validate(); err != nil {
		_ = connections.Close()
		return nil, err
	}
	return owned{opened, connections, target.Description}, nil
}
