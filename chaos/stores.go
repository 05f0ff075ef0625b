package main

import (
	"context"
	"errors"
	"strings"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/chaos/internal/history"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// store is a running store, and what can go wrong with it.
type store struct {
	// addrs are its servers. Given them, or proxies to them, url is the store URL.
	addrs []string
	url   func(addrs []string) string
	// disguise is set if the servers name one another. It makes their replies name the proxies.
	disguise func(servers, proxies []string) (*strings.Replacer, error)
	faults   []fault
	close    func() error
}

type starter func(ctx context.Context, record func(history.Event)) (*store, error)

var stores = map[string]starter{
	"sqlite":         startSQLite,
	"postgres":       startPostgres,
	"mysql":          startMySQL(testserver.MySQL),
	"mariadb":        startMySQL(testserver.MariaDB),
	"redis":          startRedis,
	"redis-durable":  startDurableRedis,
	"redis-sentinel": startSentinel,
	"redis-cluster":  startCluster,
	"zookeeper":      startZooKeeper,
	"etcd":           startEtcd,
	"kubernetes":     startKubernetes,
}

// open reaches the store past all proxies. The harness opens no session, which would
// mark the store on the workers' behalf.
func (s *store) open() (backend.Owned, error) { return backend.Open(s.url(s.addrs)) }

func (s *store) list(ctx context.Context) (backend.ListResult, error) {
	direct, err := s.open()
	if err != nil {
		return backend.ListResult{}, err
	}
	defer direct.Close()
	return direct.(backend.Lister).List(ctx, backend.ListRequest{Slot: "checkpoint"})
}

// lone is a store on one server at a time.
type lone struct{ server *testserver.Server }

func (l *lone) store(url func(addr string) string, faults ...fault) *store {
	return &store{
		addrs:  addrsOf(l.server),
		url:    func(addrs []string) string { return url(addrs[0]) },
		faults: append(faults, storeFault("server freeze", func(_ context.Context, s scene) error { return freeze(s.hold, l.server) })),
		close:  func() error { return discard(l.server) },
	}
}

// durableKill is for a server that keeps every write.
func (l *lone) durableKill() fault {
	return storeFault("server kill", func(ctx context.Context, s scene) error { return crash(ctx, s.hold, l.server) })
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

func atOnce() {}

// discard takes nil for no server.
func discard(server *testserver.Server) error {
	if server == nil {
		return nil
	}
	return errors.Join(server.Kill(), server.Close())
}

func addrsOf(servers ...*testserver.Server) (addrs []string) {
	for _, s := range servers {
		addrs = append(addrs, s.Addr())
	}
	return addrs
}
