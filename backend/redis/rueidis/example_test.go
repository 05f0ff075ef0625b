package rueidis_test

import (
	"context"
	"log"

	driver "github.com/redis/rueidis"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/redis/rueidis"
)

func ExampleNew() {
	rdb, err := driver.NewClient(driver.ClientOption{InitAddress: []string{"localhost:6379"}})
	if err != nil {
		log.Print(err)
		return
	}
	defer rdb.Close()

	client, err := simba.New(rueidis.New(rdb))
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()
	log.Print(client.Ready(context.Background()))
}
