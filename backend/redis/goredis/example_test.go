package goredis_test

import (
	"context"
	"fmt"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/redis/goredis"
)

func ExampleNew() {
	rdb := redis.NewClient(&redis.Options{Addr: "localhost:6379", ContextTimeoutEnabled: true})
	defer rdb.Close()

	client, err := simba.New(goredis.New(rdb))
	if err != nil {
		log.Print(err)
		return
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

// The backend's options are parameters of the URL, and are checked at once.
func Example_url() {
	_, err := simba.Open("redis://:secret@cache?wait-replicas=all")
	fmt.Println(err)
	// Output: simba: store URL "redis://:xxxxx@cache?wait-replicas=all": wait-replicas is "all": it must be a whole number
}
