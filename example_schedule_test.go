package simba_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/memory"
)

func ExampleEvery() {
	client, err := simba.New(memory.New())
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	schedule := simba.Every(100 * time.Millisecond).WithAttempts(3).WithTimeout(time.Minute)
	err = client.Election("billing").Schedule(ctx, schedule, func(ctx context.Context, _ *simba.Term) error {
		tick, _ := simba.TickFrom(ctx) // tick.Time makes a good idempotency key
		fmt.Println("attempt", tick.Attempt)
		stop()
		return nil
	})
	fmt.Println(err)
	// Output:
	// attempt 1
	// <nil>
}

func ExampleTerm_Checkpoint() {
	client, err := simba.New(memory.New())
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	for _, row := range []string{"row 100", "row 200"} {
		err := client.Lock("import").Do(context.Background(), func(ctx context.Context, t *simba.Term) error {
			last, _, err := t.LastCheckpoint(ctx)
			if err != nil {
				return err
			}
			fmt.Printf("term %d resumes after %q\n", t.Token(), last)
			return t.Checkpoint(ctx, []byte(row))
		})
		if err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// term 1 resumes after ""
	// term 2 resumes after "row 100"
}

func ExampleLock_Once() {
	client, err := simba.New(memory.New())
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	const year = 365 * 24 * time.Hour
	yearly := simba.Every(year).WithCatchUp(year)
	for range 2 { // as two hosts would
		fmt.Println(client.Lock("accounts").Once(context.Background(), yearly, func(context.Context, *simba.Term) error {
			fmt.Println("closing the accounts")
			return nil
		}))
	}
	// Output:
	// closing the accounts
	// true <nil>
	// false <nil>
}
