// Package storeconn opens a store for the commands that must see below the
// backend's contract. The program must import the backends that it wants.
package storeconn

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/redisurl"
	"github.com/simba-go/simba/internal/store/sqlstore"
	"github.com/simba-go/simba/internal/store/zkconn"
)

// Store is a backend and a plain way to its server. At most one of SQL, Redis and
// ZooKeeper is set: another package's store has only its Backend.
type Store struct {
	// URL has its passwords hidden.
	URL       string
	Backend   backend.Owned
	SQL       *sqlstore.Admin
	Redis     *Redis
	ZooKeeper *ZooKeeper

	Kubernetes Kubernetes
	Etcd       Etcd
}

// Open does not call the store, so its error always means a bad URL.
func Open(url string) (*Store, error) {
	opened, err := backend.Open(url)
	if err != nil {
		return nil, err
	}
	url = strings.TrimSpace(url)
	s := &Store{URL: backend.Redact(url), Backend: opened}
	s.Kubernetes, _ = opened.(Kubernetes)
	s.Etcd, _ = opened.(Etcd)
	var store string // It begins with the usual scheme, whatever form the URL has.
	if described, ok := opened.(backend.Describer); ok {
		store = described.Describe().Store
	}
	if sql, isSQL := opened.(interface{ Admin() sqlstore.Admin }); isSQL {
		s.SQL = new(sql.Admin())
	} else if strings.HasPrefix(store, "zookeeper:") {
		s.ZooKeeper = new(ZooKeeper)
		s.ZooKeeper.Config, err = zkconn.ParseURL(url)
	} else if strings.HasPrefix(store, "redis") {
		s.Redis = new(Redis)
		s.Redis.Target, err = redisurl.Open(url)
	}
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return s, nil
}

// Close frees the connections.
func (s *Store) Close() {
	if s.Redis != nil {
		_ = s.Redis.Client.Close()
	}
	if s.ZooKeeper != nil && s.ZooKeeper.conn != nil {
		HangUp(s.ZooKeeper.conn)
	}
	_ = s.Backend.Close()
}

// Redis is one server, or several behind one client.
type Redis struct{ redisurl.Target }

// Primaries returns the servers that hold keys, in the order of their addresses.
func (r *Redis) Primaries(ctx context.Context) ([]*redis.Client, error) {
	if single, ok := r.Client.(*redis.Client); ok {
		// A server that is in no Cluster refuses the question.
		//nolint:staticcheck // CLUSTER SHARDS, which replaces this, is missing before Redis 7.
		if ranges, _ := single.ClusterSlots(ctx).Result(); len(ranges) > 1 {
			return nil, errors.New("the server is one of a Cluster, and has only some of its keys; write redis+cluster://")
		}
		return []*redis.Client{single}, nil
	}
	nodes, err := redisurl.SlotOwners(ctx, r.Client.(redisurl.Cluster))
	var primaries []*redis.Client
	for _, addr := range slices.Sorted(maps.Keys(nodes)) {
		primaries = append(primaries, nodes[addr])
	}
	return primaries, err
}

// Scan walks the keys of all primaries, a page at a call, until it says that
// there are no more. Like SCAN, it may return a key twice.
type Scan func(ctx context.Context) (keys []string, more bool, err error)

// Scan starts a walk over the keys that begin with prefix, which must hold no glob.
func (r *Redis) Scan(prefix string) Scan {
	const keysPerCall = 1000
	var (
		left   []*redis.Client
		cursor uint64
	)
	return func(ctx context.Context) (keys []string, more bool, err error) {
		if left == nil {
			if left, err = r.Primaries(ctx); len(left) == 0 {
				return nil, false, err
			}
		}
		if keys, cursor, err = left[0].Scan(ctx, cursor, prefix+"*", keysPerCall).Result(); err != nil {
			return nil, false, err
		}
		if cursor == 0 {
			left = left[1:]
		}
		slices.Sort(keys)
		return slices.Compact(keys), len(left) > 0, nil
	}
}

// ZooKeeper is an ensemble, and a connection that is made on first use. It is for
// one goroutine.
type ZooKeeper struct {
	Config zkconn.Config
	conn   *zkconn.Conn
}

// Do runs calls on a server that has caught up with its leader. If the context ends,
// Do returns while calls still runs, so calls must return what it finds rather than
// write to the caller's variables.
func Do[T any](ctx context.Context, z *ZooKeeper, calls func(*zkconn.Conn) (T, error)) (none T, _ error) {
	const sessionTimeout = 30 * time.Second
	if z.conn == nil {
		conn, err := zkconn.Dial(ctx, z.Config, zkconn.Options{SessionTimeout: sessionTimeout})
		if err != nil {
			return none, err
		}
		z.conn = conn
	}
	conn := z.conn
	return zkconn.Call(ctx, conn, func(*zkconn.Link) (T, error) {
		if _, err := conn.Sync("/"); err != nil {
			return none, err
		}
		return calls(conn)
	})
}

// HangUp closes a session that owns nothing, without waiting long.
func HangUp(conn *zkconn.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx)
}
