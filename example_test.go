package simba_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/memory"
)

func Example() {
	// A real service passes postgres.New(db) or the like.
	client, err := simba.New(memory.New())
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	err = client.Election("relay").Run(ctx, func(ctx context.Context, t *simba.Term) error {
		fmt.Println("leading with token", t.Token())
		stop() // as SIGTERM would
		<-ctx.Done()
		fmt.Println(context.Cause(ctx), "and still valid:", t.Valid())
		return nil
	})
	fmt.Println("stopped:", err)
	// Output:
	// leading with token 1
	// draining and still valid: true
	// stopped: <nil>
}

func exampleClient() *simba.Client {
	client, err := simba.Open("memory:", simba.WithLeaseDuration(10*time.Second))
	if err != nil {
		log.Fatal(err)
	}
	return client
}

func ExampleElection_Start() {
	client := exampleClient()
	defer client.Close()

	election, elected := client.Election("relay"), make(chan *simba.Term)
	err := election.Start(simba.Callbacks{
		OnElected: func(t *simba.Term) { elected <- t },
		OnRevoked: func(t *simba.Term, reason simba.Reason) { fmt.Println("term", t.Token(), reason) },
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("leading", (<-elected).Name())
	fmt.Println(election.Stop(context.Background()))
	// Output:
	// leading relay
	// term 1 stopped
	// <nil>
}

func ExampleLock_Do() {
	client := exampleClient()
	defer client.Close()

	err := client.Lock("invoice-42").Do(context.Background(), func(_ context.Context, t *simba.Term) error {
		fmt.Println("billing", t.Name(), "with token", t.Token())
		return nil
	}, simba.MaxWait(2*time.Second))
	fmt.Println(err)
	// Output:
	// billing invoice-42 with token 1
	// <nil>
}

func ExampleLock_TryAcquire() {
	client := exampleClient()
	defer client.Close()

	lock := client.Lock("invoice-42")
	t, err := lock.Acquire(context.Background())
	if err != nil {
		log.Panic(err)
	}
	defer t.Close()

	_, err = lock.TryAcquire(context.Background())
	if held, ok := errors.AsType[*simba.HeldError](err); ok {
		fmt.Println(held.Name, "is held with token", held.Holder.Token)
	}
	// Output: invoice-42 is held with token 1
}

func ExampleGroup_Run() {
	client := exampleClient()
	defer client.Close()

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	started := make(chan string)
	go func() {
		names := []string{<-started, <-started, <-started}
		slices.Sort(names)
		fmt.Println(names)
		stop()
	}()
	// The only member gets every partition.
	err := client.Group("billing", 3).Run(ctx, func(ctx context.Context, t *simba.Term, _ int) error {
		started <- t.Name()
		<-ctx.Done()
		return ctx.Err()
	})
	fmt.Println(err)
	// Output:
	// [billing.0 billing.1 billing.2]
	// <nil>
}
