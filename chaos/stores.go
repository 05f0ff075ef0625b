package main

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/simba-go/simba/chaos/internal/history"
	"github.com/simba-go/simba/internal/testserver"
)

// store is a running store, and what can go wrong with it.
type store struct {
	// addrs are its servers. Given them, or proxies to them, url is the store URL.
	addrs []string
	url   func(addrs []string) string
	// sentinel and master are set for Redis under Sentinel.
	sentinel, master string
	faults           []fault
	// caveat says what this set-up cannot promise.
	caveat string
	close  func() error
}

type starter func(ctx context.Context, record func(history.Event)) (*store, error)

var stores = map[string]starter{
	"sqlite":         startSQLite,
	"postgres":       single(testserver.Postgres(testserver.Durable), func(addr string) string { return testserver.PostgresURL(addr, "postgres") }),
	"mysql":          single(testserver.MySQL(testserver.Durable), mySQLURL),
	"mariadb":        single(testserver.MariaDB(testserver.Durable), mySQLURL),
	"redis":          single(testserver.DurableRedis(), func(addr string) string { return "redis://" + addr }),
	"redis-sentinel": startSentinel,
	"zookeeper":      startZooKeeper,
}

func mySQLURL(addr string) string { return testserver.MySQLURL(addr, "simba") }

func single(spec testserver.Spec, url func(addr string) string) starter {
	return func(ctx context.Context, _ func(history.Event)) (*store, error) {
		server, err := testserver.Start(ctx, spec)
		if err != nil {
			return nil, err
		}
		return &store{
			addrs: []string{server.Addr()},
			url:   func(addrs []string) string { return url(addrs[0]) },
			faults: []fault{
				storeFault("server freeze", func(_ context.Context, hold func()) error { return freeze(hold, server) }),
				storeFault("server kill", func(ctx context.Context, hold func()) error { return crash(ctx, hold, server) }),
			},
			close: func() error { return errors.Join(server.Kill(), server.Close()) },
		}, nil
	}
}

func freeze(hold func(), servers ...*testserver.Server) (err error) {
	for _, s := range servers {
		err = errors.Join(err, s.Freeze())
	}
	hold()
	for _, s := range servers {
		err = errors.Join(err, s.Thaw())
	}
	return err
}

func crash(ctx context.Context, hold func(), server *testserver.Server) error {
	if err := server.Kill(); err != nil {
		return err
	}
	hold()
	return server.Restart(ctx)
}

func addrsOf(servers ...*testserver.Server) (addrs []string) {
	for _, s := range servers {
		addrs = append(addrs, s.Addr())
	}
	return addrs
}

// startSQLite has no links and no server. Another program that keeps the write lock
// is the nearest thing to a frozen one.
func startSQLite(context.Context, func(history.Event)) (*store, error) {
	dir, err := os.MkdirTemp("", "simba-sqlite-")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "simba.db")
	return &store{
		url: func([]string) string { return "sqlite:" + path },
		faults: []fault{storeFault("write lock held", func(ctx context.Context, hold func()) error {
			db, err := sql.Open("sqlite", "file:"+path+"?_txlock=immediate&_pragma=busy_timeout(120000)")
			if err != nil {
				return err
			}
			defer db.Close()
			tx, err := db.BeginTx(ctx, nil)
			if err != nil {
				return err
			}
			hold()
			return tx.Rollback()
		})},
		close: func() error { return os.RemoveAll(dir) },
	}, nil
}

func startZooKeeper(ctx context.Context, _ func(history.Event)) (*store, error) {
	ensemble, err := testserver.StartZooKeeperEnsemble(ctx, testserver.ZooKeeperOptions{Tick: 200 * time.Millisecond})
	if err != nil {
		return nil, err
	}
	onLeader := func(name string, inject func(ctx context.Context, hold func(), leader int) error) fault {
		return storeFault(name, func(ctx context.Context, hold func()) error {
			search, cancel := context.WithTimeout(ctx, serverPatience)
			defer cancel()
			leader, err := ensemble.Leader(search)
			if err != nil {
				return err
			}
			return inject(ctx, hold, leader)
		})
	}
	return &store{
		addrs: addrsOf(ensemble.Servers...),
		url:   func(addrs []string) string { return "zookeeper://" + strings.Join(addrs, ",") + "/simba" },
		faults: []fault{
			storeFault("ensemble freeze", func(_ context.Context, hold func()) error { return freeze(hold, ensemble.Servers...) }),
			storeFault("ensemble kill", func(ctx context.Context, hold func()) (err error) {
				for _, s := range ensemble.Servers {
					err = errors.Join(err, s.Kill())
				}
				hold()
				return errors.Join(err, ensemble.Restart(ctx))
			}),
			onLeader("leader kill", func(ctx context.Context, hold func(), leader int) error {
				return crash(ctx, hold, ensemble.Servers[leader])
			}),
			onLeader("follower cut off", func(_ context.Context, hold func(), leader int) error {
				ensemble.Isolate((leader + 1) % len(ensemble.Servers))
				defer ensemble.Heal()
				hold()
				return nil
			}),
		},
		close: ensemble.Close,
	}, nil
}

// serverPatience limits the wait for servers to agree on a leader or a primary.
const serverPatience = 2 * time.Minute
