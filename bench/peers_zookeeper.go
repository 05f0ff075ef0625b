package main

import (
	"context"
	"io"
	"log"

	"github.com/go-zookeeper/zk"
)

func openZKLock(_ context.Context, t trial) (locker, error) {
	conn, _, err := zk.Connect([]string{t.Addr}, t.Lease, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return locker{}, err
	}
	return locker{
		lock: func(_ context.Context, name string) (held, error) {
			lock := zk.NewLock(conn, "/locks/"+name, zk.WorldACL(zk.PermAll))
			return held{release: func(context.Context) error { return lock.Unlock() }}, lock.Lock()
		},
		close: conn.Close,
	}, nil
}
