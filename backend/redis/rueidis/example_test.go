package rueidis_test

import (
	"context"
	"fmt"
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

// New cannot fail. What is wrong with its arguments is reported by simba.New.
func ExampleNew_mistake() {
	var rdb driver.Client
	_, err := simba.New(rueidis.New(rdb))
	fmt.Println(err)
	// Output: simba: redis: the client is nil
}
