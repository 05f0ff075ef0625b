package formattest

import (
	"encoding/json"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	_ "github.com/simba-go/simba/backend/etcd"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// etcdKey is frozen with the others in the order of their creation, which is that of tickets.
type etcdKey struct {
	Key   string
	Value []byte
	// Lease is the survivor's etcd lease, or 0.
	Lease clientv3.LeaseID
}

func connectEtcd(t *testing.T, server *testserver.Server) *clientv3.Client {
	client, err := clientv3.NewFromURL(server.Addr())
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func startEtcd(t *testing.T, frozen []byte) running {
	server := testserver.StartForTest(t, testserver.Etcd())
	if frozen != nil {
		var keys []etcdKey
		must(t, json.Unmarshal(frozen, &keys))
		client := connectEtcd(t, server)
		lease, err := client.Grant(t.Context(), int64(longLease.Seconds()))
		must(t, err)
		for _, key := range keys {
			if key.Lease != 0 {
				key.Lease = lease.ID
			}
			_, err := client.Put(t.Context(), key.Key, string(key.Value), clientv3.WithLease(key.Lease))
			must(t, err)
		}
	}
	return running{url: testserver.EtcdURL(server), servers: []*testserver.Server{server}}
}

// freezeEtcd leaves out the keys of other sessions, as etcd does when those expire.
func freezeEtcd(t *testing.T, store running, survivor string) []byte {
	client := connectEtcd(t, store.servers[0])
	session, err := client.Get(t.Context(), "/simba/sessions/"+survivor)
	must(t, err)
	all, err := client.Get(t.Context(), "/", clientv3.WithPrefix(), clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend))
	must(t, err)
	var keys []etcdKey
	for _, each := range all.Kvs {
		if each.Lease == 0 || each.Lease == session.Kvs[0].Lease {
			keys = append(keys, etcdKey{string(each.Key), each.Value, clientv3.LeaseID(each.Lease)})
		}
	}
	frozen, err := json.MarshalIndent(keys, "", "\t")
	must(t, err)
	return append(frozen, '\n')
}
