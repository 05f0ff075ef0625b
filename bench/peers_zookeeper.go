package main

import (
	"context"
	"errors"
	"io"
	"log"
	"sync/atomic"

	"github.com/go-zookeeper/zk"
)

// connectZK waits for the session. The driver fails the calls made before then, if a dial times out.
func connectZK(ctx context.Context, t trial) (*zk.Conn, error) {
	conn, _, err := zk.Connect([]string{t.Addr}, t.Lease, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return nil, err
	}
	return conn, retry(ctx, func() (bool, error) { return conn.State() == zk.StateHasSession, nil })
}

// zkPoolSize is for the goroutines that lock as fast as they can. On one connection they get half as far.
const zkPoolSize = 16

func openZKLock(ctx context.Context, t trial) (_ locker, err error) {
	conns := make([]*zk.Conn, 1)
	if t.Kind == "cycles" {
		conns = make([]*zk.Conn, min(t.Workers, zkPoolSize))
	}
	for i := range conns {
		if conns[i], err = connectZK(ctx, t); err != nil {
			return locker{}, err
		}
	}
	var turn atomic.Uint64
	return locker{
		lock: func(_ context.Context, name string) (held, error) {
			lock := zk.NewLock(conns[turn.Add(1)%uint64(len(conns))], "/locks/"+name, zk.WorldACL(zk.PermAll))
			return held{release: func(context.Context) error { return lock.Unlock() }}, lock.Lock()
		},
		close: func() {
			for _, conn := range conns {
				conn.Close()
			}
		},
	}, nil
}

// openZKSemaphore takes the steps of Curator's InterProcessSemaphoreV2: under a lock, it adds
// a node of its own, and waits until there are no more nodes than places.
func openZKSemaphore(ctx context.Context, t trial) (locker, error) {
	conn, err := connectZK(ctx, t)
	if err != nil {
		return locker{}, err
	}
	everyone, places := zk.WorldACL(zk.PermAll), "/places-"+t.Prefix
	if _, err := conn.Create(places, nil, zk.FlagPersistent, everyone); err != nil && !errors.Is(err, zk.ErrNodeExists) {
		return locker{}, err
	}
	awaitPlace := func() error {
		for {
			taken, _, changed, err := conn.ChildrenW(places)
			if err != nil || len(taken) <= t.Limit {
				return err
			}
			<-changed
		}
	}
	return locker{
		lock: func(_ context.Context, name string) (held, error) {
			door := zk.NewLock(conn, "/locks/"+name, everyone)
			if err := door.Lock(); err != nil {
				return held{}, err
			}
			own, err := conn.Create(places+"/place-", nil, zk.FlagEphemeralSequential, everyone)
			if err == nil {
				err = awaitPlace()
			}
			return held{release: func(context.Context) error { return conn.Delete(own, -1) }}, errors.Join(err, door.Unlock())
		},
		close: conn.Close,
	}, nil
}

func countLeaseNodes(ctx context.Context, t trial) (int64, error) {
	conn, err := connectZK(ctx, t)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	_, stat, err := conn.Exists("/simba/leases")
	if err != nil {
		return 0, err
	}
	return int64(stat.NumChildren), nil
}
