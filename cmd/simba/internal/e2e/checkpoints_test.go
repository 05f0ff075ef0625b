//go:build unix

package e2e_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/cron"
	"github.com/simba-go/simba/internal/testing/faultproxy"
)

// checkpointedRun found the tick of an earlier run in the checkpoint, and has
// tried to leave its own.
type checkpointedRun struct {
	term        *simba.Term
	found, tick string
	stored      bool
}

// checkCheckpoints cuts a cron job's leader off from the store. The command has no
// checkpoints, so the nodes are clients of the library.
func checkCheckpoints(t *testing.T, server server) {
	everySecond, err := cron.Parse("* * * * * *")
	if err != nil {
		t.Fatal(err)
	}
	var (
		mu   sync.Mutex
		runs []checkpointedRun
	)
	work := func(ctx context.Context, term *simba.Term) error {
		found, _, err := term.LastCheckpoint(ctx)
		if err != nil {
			return err
		}
		tick, _ := simba.TickFrom(ctx)
		run := checkpointedRun{term: term, found: string(found), tick: tick.Time.Format(time.RFC3339)}
		err = term.Checkpoint(ctx, []byte(run.tick))
		run.stored = err == nil
		mu.Lock()
		defer mu.Unlock()
		runs = append(runs, run)
		return err
	}
	join := func(url string) {
		client, err := simba.Open(url, simba.WithLeaseDuration(3*time.Second), simba.WithLogger(slog.New(slog.DiscardHandler)))
		if err != nil {
			t.Fatal(err)
		}
		var running sync.WaitGroup
		running.Go(func() {
			if err := client.Election("resumed").Schedule(t.Context(), everySecond, work); err != nil {
				t.Error(err)
			}
		})
		t.Cleanup(func() { running.Wait(); _ = client.Close() })
	}
	awaitRun := func(afterToken int64) (run checkpointedRun) {
		e2e.Await(t, "a stored checkpoint", func() bool {
			mu.Lock()
			defer mu.Unlock()
			if len(runs) > 0 {
				run = runs[len(runs)-1]
			}
			return run.stored && run.term.Token() > afterToken
		})
		return run
	}

	proxy, throughProxy := server.behindProxy(t)
	join(throughProxy)
	before := awaitRun(0)
	proxy.Hold(faultproxy.Both)
	join(server.url)
	awaitRun(before.term.Token())
	proxy.Heal()

	mu.Lock()
	defer mu.Unlock()
	var stored, latest string
	for _, run := range runs {
		// A write that was not acknowledged may have been stored all the same.
		if run.found < stored || run.found > latest || run.tick <= latest {
			t.Errorf("the run of %s found %q; the last run was of %q, and the last to store of %q", run.tick, run.found, latest, stored)
		}
		if latest = run.tick; run.stored {
			stored = run.tick
		}
	}
}
