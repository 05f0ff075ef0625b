package main

import (
	"context"
	"errors"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/simba-go/simba/chaos/internal/history"
	"github.com/simba-go/simba/internal/testing/testserver"
)

const etcdPrefix = "/simba/"

// etcdMembers is the cluster in use and, while a restore is being prepared, the next one.
type etcdMembers struct {
	*testserver.EtcdCluster
	next *testserver.EtcdCluster
}

// The harness's leases are a fifth of the default, and so elections are quicker too.
func startEtcdCluster(ctx context.Context) (*testserver.EtcdCluster, error) {
	return testserver.StartEtcdCluster(ctx, "--election-timeout=500", "--auto-compaction-retention=10s")
}

func startEtcd(ctx context.Context, _ func(history.Event)) (*store, error) {
	cluster, err := startEtcdCluster(ctx)
	if err != nil {
		return nil, err
	}
	e := &etcdMembers{EtcdCluster: cluster}
	return &store{
		addrs: e.Endpoints(),
		url:   func(addrs []string) string { return "etcd://" + strings.Join(addrs, ",") + etcdPrefix },
		faults: []fault{
			storeFault("cluster freeze", func(_ context.Context, s scene) error { return freeze(s.hold, e.Servers...) }),
			storeFault("cluster kill", func(ctx context.Context, s scene) error { return crashAll(ctx, s.hold, e, e.Servers) }),
			storeFault("leader kill", onLeader(e, func(ctx context.Context, s scene, leader int) error { return crash(ctx, s.hold, e.Servers[leader]) })),
			storeFault("leader freeze", onLeader(e, func(_ context.Context, s scene, leader int) error { return freeze(s.hold, e.Servers[leader]) })),
			storeFault("leader cut off", cutOff(e, 0)),
			storeFault("follower cut off", cutOff(e, 1)),
			lossyFault("keys deleted", awaitWrites, e.deleteKeys),
			lossyFault("restored on a new cluster", e.copyToNext, e.moveToNext),
		},
		close: func() (err error) {
			if e.next != nil {
				err = e.next.Close()
			}
			return errors.Join(err, e.Close())
		},
	}, nil
}

func onEtcd(ctx context.Context, cluster *testserver.EtcdCluster, what string, do func(context.Context, *clientv3.Client) error) error {
	client, err := clientv3.New(clientv3.Config{Endpoints: cluster.Endpoints(), Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer client.Close()
	return persist(ctx, what, func(ctx context.Context) error { return do(ctx, client) })
}

func (e *etcdMembers) deleteKeys(ctx context.Context, s scene) error {
	return s.amongSurvivors(ctx, func() error {
		return onEtcd(ctx, e.EtcdCluster, "delete the keys", func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.Delete(ctx, etcdPrefix, clientv3.WithPrefix())
			return err
		})
	})
}

// copyToNext restores ahead of the fault, since every term would end while a cluster starts.
func (e *etcdMembers) copyToNext(ctx context.Context, s scene) (err error) {
	if e.next, err = startEtcdCluster(ctx); err != nil {
		return err
	}
	var backup *clientv3.GetResponse
	if err := onEtcd(ctx, e.EtcdCluster, "read the keys", func(ctx context.Context, client *clientv3.Client) (err error) {
		backup, err = client.Get(ctx, etcdPrefix, clientv3.WithPrefix())
		return err
	}); err != nil {
		return err
	}
	if err := onEtcd(ctx, e.next, "restore the keys", func(ctx context.Context, client *clientv3.Client) error {
		for ; len(backup.Kvs) > 0; backup.Kvs = backup.Kvs[1:] {
			if kv := backup.Kvs[0]; kv.Lease == 0 {
				if _, err := client.Put(ctx, string(kv.Key), string(kv.Value)); err != nil {
					return err
				}
			}
		}
		return nil
	}); err != nil {
		return err
	}
	return fallBehind(ctx, s)
}

// moveToNext needs no survivor, since the marker names the old cluster.
func (e *etcdMembers) moveToNext(_ context.Context, s scene) error {
	err := e.Close()
	e.EtcdCluster, e.next = e.next, nil
	s.moveTo(e.Endpoints()...)
	return err
}
