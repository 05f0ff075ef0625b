package testserver

import (
	"context"
	"fmt"
	"time"
)

// Pair is a SQL primary and its replica. Each method returns once its change is in force.
type Pair interface {
	// CatchUp ends a lag, and waits until the replica has all that the primary has now.
	CatchUp(ctx context.Context) error
	// Lag lets the replica catch up, and then keeps all further writes from it. It
	// still answers reads.
	Lag(ctx context.Context) error
	// Promote makes the replica take writes, with what it has. The primary is left
	// alone, and may be down.
	Promote(ctx context.Context) error
}

func awaitCondition(ctx context.Context, what string, holds func(context.Context) (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for {
		if done, err := holds(ctx); err != nil {
			return fmt.Errorf("waiting until %s: %w", what, err)
		} else if done {
			return nil
		}
		time.Sleep(probeInterval)
	}
}
