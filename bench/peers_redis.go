package main

import (
	"context"
	"crypto/rand"
	"math"
	"time"

	"github.com/bsm/redislock"
	"github.com/go-redsync/redsync/v4"
	redsyncpool "github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidislock"
)

// poolSize gives each goroutine of the largest trial a connection.
const poolSize = 64

func redisClient(t trial) *redis.Client {
	return redis.NewClient(&redis.Options{Addr: t.Addr, PoolSize: poolSize})
}

func openRedislock(_ context.Context, t trial) (locker, error) {
	client := redisClient(t)
	locks, options := redislock.New(client), &redislock.Options{RetryStrategy: redislock.LinearBackoff(time.Millisecond)}
	return locker{
		lock: func(ctx context.Context, name string) (held, error) {
			lock, err := locks.Obtain(ctx, name, t.Lease, options)
			return held{release: lock.Release, renew: func(ctx context.Context) error { return lock.Refresh(ctx, t.Lease, nil) }}, err
		},
		close: func() { _ = client.Close() },
	}, nil
}

func openRedsync(_ context.Context, t trial) (locker, error) {
	client := redisClient(t)
	locks := redsync.New(redsyncpool.NewPool(client))
	return locker{
		lock: func(ctx context.Context, name string) (held, error) {
			mutex := locks.NewMutex(name, redsync.WithExpiry(t.Lease), redsync.WithTries(math.MaxInt), redsync.WithRetryDelay(time.Millisecond))
			return held{
				release: func(ctx context.Context) error { _, err := mutex.UnlockContext(ctx); return err },
				renew:   func(ctx context.Context) error { _, err := mutex.ExtendContext(ctx); return err },
			}, mutex.LockContext(ctx)
		},
		close: func() { _ = client.Close() },
	}, nil
}

// One key for each lock is the fastest set-up, and right for one server.
func openRueidislock(_ context.Context, t trial) (locker, error) {
	locks, err := rueidislock.NewLocker(rueidislock.LockerOption{
		ClientOption: rueidis.ClientOption{InitAddress: []string{t.Addr}},
		KeyMajority:  1, NoLoopTracking: true, KeyValidity: t.Lease, ExtendInterval: t.Lease / 3,
		// After a reply slower than this, 20 ms by default, it waits for a notice that may never come.
		TryNextAfter: t.Lease,
	})
	if err != nil {
		return locker{}, err
	}
	return locker{
		lock: func(ctx context.Context, name string) (held, error) {
			_, release, err := locks.WithContext(ctx, name)
			return held{release: func(context.Context) error { release(); return nil }}, err
		},
		close: locks.Close,
	}, nil
}

// takePlace scores each holder with the end of its lease.
var takePlace = redis.NewScript(`
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[1]) then return 0 end
return redis.call('ZADD', KEYS[1], now + ARGV[2], ARGV[3])`)

// openSortedSet is the usual semaphore: one script to acquire, and one command to release.
func openSortedSet(_ context.Context, t trial) (locker, error) {
	client := redisClient(t)
	return locker{
		lock: func(ctx context.Context, name string) (held, error) {
			holder := rand.Text()
			err := retry(ctx, func() (bool, error) {
				return takePlace.Run(ctx, client, []string{name}, t.Limit, t.Lease.Milliseconds(), holder).Bool()
			})
			return held{release: func(ctx context.Context) error { return client.ZRem(ctx, name, holder).Err() }}, err
		},
		close: func() { _ = client.Close() },
	}, nil
}
