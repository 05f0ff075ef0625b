package memory_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
)

// Those who share a store exclude each other. A program would pass the store to
// simba.New instead of opening sessions itself.
func ExampleNew() {
	ctx, store := context.Background(), memory.New()
	for _, node := range []string{"first", "second"} {
		opened, err := store.OpenSession(ctx, backend.OpenRequest{LeaseDuration: time.Minute})
		if err != nil {
			log.Fatal(err)
		}
		res, err := opened.Session.Acquire(ctx, backend.AcquireRequest{Names: []string{"report"}})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(node, "leads:", res.Answers[0].Outcome == backend.Granted)
	}
	// Output:
	// first leads: true
	// second leads: false
}
