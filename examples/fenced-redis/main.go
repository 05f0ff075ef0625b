// Command fenced-redis shows a Redis key that refuses the write of a stale lock
// holder. It writes the key "fenced-report" on the server that it is given:
//
//	go run ./examples/fenced-redis HOST:PORT
package main

import (
	"context"
	"io"
	"log"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	simbaredis "github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/backend/redis/goredis"
	"github.com/simba-go/simba/examples/internal/latewrite"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: fenced-redis HOST:PORT")
	}
	if err := run(os.Stdout, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, addr string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	client := redis.NewClient(&redis.Options{Addr: addr, ContextTimeoutEnabled: true})
	defer client.Close()
	// The server may have been started just for this. Real work keeps the default wait.
	store := goredis.New(client, simbaredis.WithRecoveryWait(0))
	return latewrite.Show(ctx, out, store, keys{client}.Write)
}
