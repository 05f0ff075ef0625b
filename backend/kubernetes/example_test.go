package kubernetes_test

import (
	"context"
	"log"

	"k8s.io/client-go/rest"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/kubernetes"
)

func ExampleNew() {
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	client, err := simba.New(kubernetes.New(config, "billing"))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	err = client.Lock("invoice-42").Do(context.Background(), func(_ context.Context, t *simba.Term) error {
		log.Print("billing with token ", t.Token())
		return nil
	})
	if err != nil {
		log.Print(err)
	}
}
