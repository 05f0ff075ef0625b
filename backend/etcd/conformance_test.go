package etcd_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/backendtest"
	"github.com/simba-go/simba/backend/etcd"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	// No stall of the machine may bring an election, which extends every lease.
	cluster := startCluster(t, "--election-timeout=3000", "--heartbeat-interval=100")
	// That timeout raises the shortest lease to 5 s.
	opts := []backendtest.Option{backendtest.WithLeaseDuration(5 * time.Second), backendtest.WithExpirySlack(time.Second)}
	client := connect(t, cluster.Endpoints()...)
	var both sync.WaitGroup
	both.Go(func() {
		store := openURL(t, "etcd://"+strings.Join(cluster.Endpoints(), ","))
		backendtest.Run(t, func(*testing.T) backend.Backend { return store }, opts...)
	})
	backendtest.RunRecovery(t, func(t *testing.T) backendtest.Forgetful {
		prefix := newPrefix()
		return backendtest.Forgetful{
			Connect: func() backend.Backend { return etcd.New(client, etcd.WithPrefix(prefix)) },
			Forget: func() {
				if _, err := client.Delete(t.Context(), prefix+"/", clientv3.WithPrefix()); err != nil {
					t.Error(err)
				}
			},
		}
	}, opts...)
	both.Wait()
}
