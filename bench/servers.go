package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/simba-go/simba/internal/testing/testserver"
)

// server is a running store. For SQLite, the address is the file's path.
type server struct {
	name, addr string
	close      func()
}

// zooKeeperBuffer makes room for 100,000 leases on one session.
const zooKeeperBuffer = 8 << 20

// Every server keeps its default durability: all flush a commit but Redis.
var specs = map[string]testserver.Spec{
	"redis":     testserver.Redis(),
	"postgres":  testserver.Postgres(testserver.Durable, "max_connections=800"),
	"mariadb":   testserver.MariaDB(testserver.Durable, "--max-connections=800"),
	"mysql":     testserver.MySQL(testserver.Durable, "--max-connections=800"),
	"etcd":      testserver.Etcd("--unsafe-no-fsync=false", "--auto-compaction-retention=1m"),
	"zookeeper": testserver.ZooKeeper(testserver.ZooKeeperOptions{Tick: 100 * time.Millisecond, Production: true, MaxBuffer: zooKeeperBuffer}),
}

func startServer(ctx context.Context, name string) (*server, error) {
	if name == "sqlite" {
		dir, err := os.MkdirTemp("", "simba-bench")
		return &server{name, filepath.Join(dir, "simba.db"), func() { _ = os.RemoveAll(dir) }}, err
	}
	spec, known := specs[name]
	if !known {
		return nil, fmt.Errorf("there is no store %q", name)
	}
	started, err := testserver.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	return &server{name, started.Addr(), func() { _ = started.Close() }}, nil
}

func storeURL(store, addr string) string {
	switch store {
	case "sqlite":
		return "sqlite:" + addr
	case "postgres":
		return testserver.PostgresURL(addr, "postgres")
	case "mariadb", "mysql":
		return testserver.MySQLURL(addr, "simba")
	case "etcd":
		return "etcd://" + addr
	case "zookeeper":
		return fmt.Sprintf("zookeeper://%s?max-buffer=%d", addr, zooKeeperBuffer)
	}
	return "redis://" + addr + "?recovery-wait=0" // or the first trial would wait for the new server
}
