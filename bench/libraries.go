package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/simba-go/simba"
	_ "github.com/simba-go/simba/backend/mysql"
	_ "github.com/simba-go/simba/backend/postgres"
	_ "github.com/simba-go/simba/backend/redis/goredis"
	_ "github.com/simba-go/simba/backend/sqlite"
	_ "github.com/simba-go/simba/backend/zookeeper"
)

// locker is one client of some library. lock waits for the name.
type locker struct {
	lock  func(ctx context.Context, name string) (held, error)
	close func()
}

type held struct {
	// release waits for the store.
	release func(context.Context) error
	// renew is nil if the library renews by itself.
	renew func(context.Context) error
	// remaining is set for Simba.
	remaining func() time.Duration
}

type library struct {
	name string
	open func(context.Context, trial) (locker, error)
	// leased is false for locks that last as long as a connection.
	leased bool
}

const ours = "simba"

// librariesOf lists Simba, then the peer that it is compared with, then the rest.
func librariesOf(store string) []library {
	all := []library{{ours, openSimba, true}}
	switch store {
	case "redis":
		return append(all, library{"redislock", openRedislock, true}, library{"redsync", openRedsync, true}, library{"rueidislock", openRueidislock, true})
	case "postgres":
		return append(all, library{"lease row", openPostgresRow(false), true}, library{"lease row with lazy release", openPostgresRow(true), true},
			library{"advisory lock", openAdvisory, false})
	case "mariadb", "mysql":
		return append(all, library{"lease row", openMySQLRow, true}, library{"GET_LOCK", openGetLock, false})
	case "zookeeper":
		return append(all, library{"zk.Lock", openZKLock, true})
	}
	return all
}

func (t trial) options(more ...simba.Option) []simba.Option {
	return append(more, simba.WithLeaseDuration(t.Lease), simba.WithLogger(slog.New(slog.DiscardHandler)))
}

func (t trial) client(ctx context.Context, more ...simba.Option) (*simba.Client, error) {
	client, err := simba.Open(storeURL(t.Store, t.Addr), t.options(more...)...)
	if err != nil {
		return nil, err
	}
	return client, client.Ready(ctx)
}

func openSimba(ctx context.Context, t trial) (locker, error) {
	client, err := t.client(ctx, simba.WithDrainTimeout(time.Millisecond))
	return simbaLocker(client), err
}

func simbaLocker(client *simba.Client) locker {
	return locker{
		lock: func(ctx context.Context, name string) (held, error) {
			term, err := client.Lock(name).Acquire(ctx)
			if err != nil {
				return held{}, err
			}
			return held{release: term.Release, remaining: term.Remaining}, nil
		},
		close: func() { _ = client.Close() },
	}
}

// retry is how the peers without a wait of their own ask again.
func retry(ctx context.Context, attempt func() (bool, error)) error {
	for {
		if won, err := attempt(); won || err != nil {
			return err
		}
		if err := pause(ctx, time.Millisecond); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
