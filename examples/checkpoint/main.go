// Command checkpoint shows a partition's next owner resuming where the last one
// stopped. Two nodes take turns on a store in memory, so it needs nothing installed:
//
//	go run ./examples/checkpoint
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"strconv"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
)

const (
	partitions = 2
	rowTime    = 100 * time.Millisecond
	nodeLife   = 550 * time.Millisecond
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	store := memory.New()
	return errors.Join(
		runNode(store, log.New(out, "node a: ", 0)),
		runNode(store, log.New(out, "node b: ", 0)),
	)
}

// runNode is one replica, from its start until a deployment stops it.
func runNode(store backend.Backend, out *log.Logger) error {
	client, err := simba.New(store, simba.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return err
	}
	defer client.Close()

	ctx, stop := context.WithTimeout(context.Background(), nodeLife)
	defer stop()
	return client.Group("import", partitions).Run(ctx, func(ctx context.Context, t *simba.Term, partition int) error {
		row, err := lastRow(ctx, t)
		if err != nil {
			return err
		}
		out.Printf("partition %d resumes after row %d", partition, row)
		for importRow(ctx) {
			row++
			// A stop ends ctx, but the term lasts until this function returns.
			if err := t.Checkpoint(t.Context(), []byte(strconv.Itoa(row))); err != nil {
				return err
			}
		}
		out.Printf("partition %d stops after row %d", partition, row)
		return nil
	})
}

func lastRow(ctx context.Context, t *simba.Term) (int, error) {
	saved, found, err := t.LastCheckpoint(ctx)
	if err != nil || !found {
		return 0, err
	}
	row, err := strconv.Atoi(string(saved))
	if err != nil {
		return 0, fmt.Errorf("the checkpoint of %s: %w", t.Name(), err)
	}
	return row, nil
}

// importRow stands for the real work. A crash between it and the checkpoint
// repeats the row, so it must be safe to repeat.
func importRow(ctx context.Context) (done bool) {
	select {
	case <-time.After(rowTime):
		return true
	case <-ctx.Done():
		return false
	}
}
