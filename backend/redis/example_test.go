package redis_test

import (
	"fmt"
	"time"

	plain "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/backend/redis/goredis"
)

// Options that cannot work are found before the store is called. simba.New
// makes the same check.
func Example() {
	rdb := plain.NewClient(&plain.Options{Addr: "localhost:6379", ReadTimeout: time.Second})
	defer rdb.Close()

	store := goredis.New(rdb, redis.WithWaitReplicas(1), redis.WithWaitTimeout(2*time.Second))
	fmt.Println(store.(backend.Validator).Validate())
	// Output: redis: wait-timeout (2s) must be shorter than the client's read timeout (1s)
}
