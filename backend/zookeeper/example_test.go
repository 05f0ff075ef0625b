package zookeeper_test

import (
	"context"
	"fmt"
	"log"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/zookeeper"
)

func Example() {
	store := zookeeper.New("zk1:2181,zk2:2181,zk3:2181",
		zookeeper.WithRoot("/billing"),
		zookeeper.WithAuth("digest", "billing:password"))
	client, err := simba.New(store)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	err = client.Lock("invoice-42").Do(context.Background(), func(_ context.Context, t *simba.Term) error {
		fmt.Println("billing with token", t.Token())
		return nil
	})
	if err != nil {
		log.Print(err)
	}
}

// Options that cannot work together are reported before any server is called.
func ExampleWithACL() {
	_, err := simba.New(zookeeper.New("zk1:2181", zookeeper.WithACL(zookeeper.ACLCreator)))
	fmt.Println(err)
	// Output: simba: acl=creator needs auth.credentials or a TLS client certificate
}
