package backend_test

import (
	"context"
	"fmt"
	"log"

	"github.com/simba-go/simba/backend"
	_ "github.com/simba-go/simba/backend/memory"
)

// Importing a backend's package registers its scheme.
func ExampleOpen() {
	store, err := backend.Open("memory:")
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	res, err := store.Holders(context.Background(), backend.HoldersRequest{Names: []string{"report"}})
	fmt.Println(len(res.Holders), err)
	// Output: 0 <nil>
}

func ExampleRedact() {
	fmt.Println(backend.Redact("postgres://app:hunter2@db:5432/jobs?sslmode=require"))
	// Output: postgres://app:xxxxx@db:5432/jobs?sslmode=require
}

func ExampleEncodeMetadata() {
	fmt.Println(backend.EncodeMetadata(map[string]string{"zone": "west 2", "host": "a&b"}))
	// Output: host=a%26b&zone=west+2
}
