package etcd_test

import (
	"log"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/etcd"
)

func ExampleNew() {
	cli, err := clientv3.New(clientv3.Config{Endpoints: []string{"etcd1:2379", "etcd2:2379", "etcd3:2379"}})
	if err != nil {
		log.Fatal(err)
	}
	defer cli.Close()
	client, err := simba.New(etcd.New(cli, etcd.WithPrefix("/shop")))
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()
}
