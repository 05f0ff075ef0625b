package testserver

import (
	"context"
	"errors"
	"fmt"
)

const redisSlots, redisPrimaries = 16384, 3

// RedisClusterConfig shapes a [RedisCluster].
type RedisClusterConfig struct {
	// Replicated gives each primary a replica.
	Replicated bool
	// Settings are lines of redis.conf.
	Settings []string
	// Valkey runs that instead of Redis.
	Valkey bool
	// TLS, if set, secures the ports that the servers tell of.
	TLS *Authority
}

// RedisCluster is a Cluster of three primaries, each with a third of the slots.
type RedisCluster struct {
	redisFleet
	// Replicas[i], if there are any, began as the replica of Primaries[i].
	Primaries, Replicas []*Server
}

// StartRedisCluster returns once every slot is served.
func StartRedisCluster(ctx context.Context, cfg RedisClusterConfig) (*RedisCluster, error) {
	c := &RedisCluster{}
	if err := c.form(ctx, cfg); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *RedisCluster) form(ctx context.Context, cfg RedisClusterConfig) (err error) {
	// The servers talk to one another on their ports plus 10,000, which nobody else is given.
	kind := Redis
	if cfg.Valkey {
		kind = Valkey
	}
	spec := cfg.TLS.secureRedis(kind(append([]string{"cluster-enabled yes", "cluster-node-timeout 5000"}, cfg.Settings...)...))
	if c.Primaries, err = c.start(ctx, redisPrimaries, spec); err != nil {
		return err
	}
	if cfg.Replicated {
		if c.Replicas, err = c.start(ctx, redisPrimaries, spec); err != nil {
			return err
		}
	}
	for i, s := range c.Primaries {
		_, epochErr := RedisDo(ctx, s, "CLUSTER", "SET-CONFIG-EPOCH", i+1)
		addSlots := []any{"CLUSTER", "ADDSLOTS"} // Redis 6.2 takes no range.
		for slot := i * redisSlots / redisPrimaries; slot < (i+1)*redisSlots/redisPrimaries; slot++ {
			addSlots = append(addSlots, slot)
		}
		_, err := RedisDo(ctx, s, addSlots...)
		if err := errors.Join(epochErr, err); err != nil {
			return err
		}
	}
	// Introducing every pair is quicker than gossip.
	for i, s := range c.all {
		for _, other := range c.all[:i] {
			if _, err := RedisDo(ctx, s, "CLUSTER", "MEET", Host, redisPort(other)); err != nil {
				return err
			}
		}
	}
	for i, replica := range c.Replicas {
		if err := redisFollow(ctx, replica, c.Primaries[i]); err != nil {
			return err
		}
	}
	for i := range c.Replicas {
		if err := awaitRedis(ctx, c.Primaries[i], "state=online", 1, "INFO", "replication"); err != nil {
			return err
		}
	}
	for _, s := range c.all {
		if err := awaitRedis(ctx, s, "cluster_state:ok", 1, "CLUSTER", "INFO"); err != nil {
			return err
		}
	}
	return nil
}

func redisFollow(ctx context.Context, replica, primary *Server) error {
	id, err := RedisDo(ctx, primary, "CLUSTER", "MYID")
	if err != nil {
		return err
	}
	if err := awaitRedis(ctx, replica, fmt.Sprint(id), 1, "CLUSTER", "NODES"); err != nil {
		return err
	}
	_, err = RedisDo(ctx, replica, "CLUSTER", "REPLICATE", id)
	return err
}

// URL is the store URL.
func (c *RedisCluster) URL() string { return "redis+cluster://" + redisHosts(c.Primaries) }
