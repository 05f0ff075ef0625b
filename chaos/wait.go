package main

import (
	"context"
	"fmt"
	"time"
)

// serverPatience limits each wait for the servers.
const serverPatience = 2 * time.Minute

// await reports whether the condition came true within the limit.
func await(ctx context.Context, limit time.Duration, condition func() bool) bool {
	for deadline := time.Now().Add(limit); !condition(); {
		if time.Now().After(deadline) || !sleep(ctx, 100*time.Millisecond) {
			return false
		}
	}
	return true
}

// persist repeats an attempt on the servers until it succeeds.
func persist(ctx context.Context, what string, attempt func(context.Context) error) (err error) {
	if await(ctx, serverPatience, func() bool {
		ctx, cancel := context.WithTimeout(ctx, serverPatience/4)
		defer cancel()
		err = attempt(ctx)
		return err == nil
	}) {
		return nil
	}
	return fmt.Errorf("could not %s: %w", what, err)
}

func sleep(ctx context.Context, d time.Duration) bool {
	timer, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	<-timer.Done()
	return ctx.Err() == nil
}
