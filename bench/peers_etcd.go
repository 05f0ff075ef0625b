package main

import (
	"context"
	"errors"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"
)

func connectEtcd(t trial) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: []string{t.Addr}, Logger: zap.NewNop()})
}

// openEtcdMutex keeps its sessions for the next lock. Two that wait at once each need
// their own, since all the mutexes of a session hold a name together.
func openEtcdMutex(_ context.Context, t trial) (locker, error) {
	client, err := connectEtcd(t)
	if err != nil {
		return locker{}, err
	}
	idle := make(chan *concurrency.Session, 1024)
	return locker{
		lock: func(ctx context.Context, name string) (_ held, err error) {
			var session *concurrency.Session
			select {
			case session = <-idle:
			default:
				if session, err = concurrency.NewSession(client, concurrency.WithTTL(int((t.Lease+time.Second-1)/time.Second))); err != nil {
					return held{}, err
				}
			}
			mutex := concurrency.NewMutex(session, "/locks/"+name)
			return held{release: func(ctx context.Context) error {
				err := mutex.Unlock(ctx)
				select {
				case idle <- session:
					return err
				default:
					return errors.Join(err, session.Close())
				}
			}}, mutex.Lock(ctx)
		},
		close: func() { _ = client.Close() },
	}, nil
}

func countEtcdKeys(ctx context.Context, t trial) (int64, error) {
	client, err := connectEtcd(t)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	found, err := client.Get(ctx, "/simba/", clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil {
		return 0, err
	}
	return found.Count, nil
}
