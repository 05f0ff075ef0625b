package main

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	_ "github.com/simba-go/simba/backend/etcd"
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

const ours, bare, earlier = "simba", "simba's backend alone", "simba as it was"

// librariesOf lists Simba, then the peer that it is compared with, then the rest.
func librariesOf(store string) []library {
	return slices.Concat([]library{{ours, openSimba, true}}, peersOf(store), []library{{bare, openBare, false}})
}

func peersOf(store string) []library {
	switch store {
	case "redis":
		return []library{{"redislock", openRedislock, true}, {"redsync", openRedsync, true}, {"rueidislock", openRueidislock, true}}
	case "postgres":
		return []library{{"lease row", openPostgresRow(false), true}, {"lease row with lazy release", openPostgresRow(true), true},
			{"advisory lock", openAdvisory, false}}
	case "mariadb", "mysql":
		return []library{{"lease row", openMySQLRow, true}, {"GET_LOCK", openGetLock, false}}
	case "zookeeper":
		return []library{{"zk.Lock", openZKLock, true}}
	case "etcd":
		return []library{{"concurrency.Mutex", openEtcdMutex, true}}
	}
	return nil
}

// semaphoresOf lists Simba, and the store's usual recipe for a semaphore.
func semaphoresOf(store string) []library {
	all := []library{{ours, openSimba, true}}
	switch store {
	case "redis":
		return append(all, library{"sorted set, hand-written", openSortedSet, true})
	case "postgres", "mariadb", "mysql":
		return append(all, library{"a lease row for each place, hand-written", peersOf(store)[0].open, true})
	case "zookeeper":
		return append(all, library{"Curator's recipe, hand-written", openZKSemaphore, true})
	}
	return all
}

func (t trial) options(more ...simba.Option) []simba.Option {
	return append(more, simba.WithLeaseDuration(t.Lease), simba.WithLogger(slog.New(slog.DiscardHandler)))
}

func (t trial) client(ctx context.Context, more ...simba.Option) (*simba.Client, error) {
	url := storeURL(t.Store, t.Addr)
	if t.KeepNames > 0 {
		separator := "?"
		if strings.Contains(url, "?") {
			separator = "&"
		}
		url += separator + "keep-names=" + t.KeepNames.String()
	}
	client, err := simba.Open(url, t.options(more...)...)
	if err != nil {
		return nil, err
	}
	return client, client.Ready(ctx)
}

func openSimba(ctx context.Context, t trial) (locker, error) {
	client, err := t.client(ctx, simba.WithDrainTimeout(time.Millisecond))
	return simbaLocker(client, t.Limit), err
}

func simbaLocker(client *simba.Client, limit int) locker {
	return locker{
		lock: func(ctx context.Context, name string) (held, error) {
			lock := client.Lock(name)
			if limit > 0 {
				lock = client.Semaphore(name, limit)
			}
			term, err := lock.Acquire(ctx)
			if err != nil {
				return held{}, err
			}
			return held{release: term.Release, remaining: term.Remaining}, nil
		},
		close: func() { _ = client.Close() },
	}
}

// openBare calls the backend with no client: no terms, keep-alives or batches. It
// shows what the stored format costs by itself, and what batching gives.
func openBare(ctx context.Context, t trial) (locker, error) {
	store, err := backend.Open(storeURL(t.Store, t.Addr))
	if err != nil {
		return locker{}, err
	}
	opened, err := store.OpenSession(ctx, backend.OpenRequest{LeaseDuration: t.Lease})
	return locker{
		lock: func(ctx context.Context, name string) (held, error) {
			var lease backend.Lease
			err := retry(ctx, func() (bool, error) {
				res, err := opened.Session.Acquire(ctx, backend.AcquireRequest{Names: []string{name}})
				if err == nil {
					lease = backend.Lease{Name: name, Token: res.Answers[0].Token}
				}
				return lease.Token != 0, err
			})
			return held{release: func(ctx context.Context) error {
				_, err := opened.Session.Release(ctx, backend.ReleaseRequest{Leases: []backend.Lease{lease}})
				return err
			}}, err
		},
		close: func() { _, _ = opened.Session.Close(ctx), store.Close() },
	}, err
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

// retryPlaces is retry for a lease row, and gives the name of the row that it won. For a
// semaphore it tries the row of each place, from a random one on.
func (t trial) retryPlaces(ctx context.Context, name string, attempt func(row string) (bool, error)) (row string, err error) {
	if t.Limit == 0 {
		return name, retry(ctx, func() (bool, error) { return attempt(name) })
	}
	err = retry(ctx, func() (won bool, err error) {
		for first, i := rand.N(t.Limit), 0; i < t.Limit && !won && err == nil; i++ {
			row = name + strconv.Itoa((first+i)%t.Limit)
			won, err = attempt(row)
		}
		return won, err
	})
	return row, err
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
