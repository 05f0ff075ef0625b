// Chaos runs worker processes against a real store, injects faults, and judges what
// the workers saw. It runs on Linux; docs/reliability.md describes the method.
//
//	go run ./chaos -store postgres -seed 1 -duration 30s
//
// It exits with 0 if no rule was broken, 1 if one was, and 2 if it could not run.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/simba-go/simba/chaos/internal/worker"
)

const exitPassed, exitViolated, exitBroken = 0, 1, 2

type options struct {
	store, out, params, only  string
	rollFrom                  string
	seed                      uint64
	workers                   int
	duration, lease, patience time.Duration
	rogue                     bool
}

func main() {
	worker.RunIfAsked()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := command(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func command(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var o options
	flags := flag.NewFlagSet("chaos", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&o.store, "store", "sqlite", "one of "+storeNames())
	flags.Uint64Var(&o.seed, "seed", 1, "chooses the faults, their order, their victims and their lengths")
	flags.DurationVar(&o.duration, "duration", 30*time.Second, "how long to go on starting faults; a run also lasts until it has had each fault of its store")
	flags.IntVar(&o.workers, "workers", 5, "the number of worker processes")
	flags.DurationVar(&o.lease, "lease", 3*time.Second, "the workers' lease duration")
	flags.DurationVar(&o.patience, "patience", time.Minute, "how long a recovery or a clean exit may take")
	flags.StringVar(&o.out, "out", "", "a directory for the history, the logs and the timeline (default: a temporary one, kept on failure)")
	flags.StringVar(&o.params, "params", "", "parameters to add to the workers' store URL, as in recovery-wait=0")
	flags.StringVar(&o.only, "only", "", "inject only the fault of this name")
	flags.StringVar(&o.rollFrom, "roll-from", "", "this `program` as the first release built it: upgrade the workers from it one by one, and then roll them back")
	flags.BoolVar(&o.rogue, "rogue", false, "make one worker ignore the end of its terms, so that the run must fail")
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return exitPassed
	} else if err != nil {
		return exitBroken
	}
	passed, err := false, o.validate(flags.Args())
	if err == nil {
		passed, err = runAndReport(ctx, o, stdout)
	}
	switch {
	case err != nil:
		fmt.Fprintln(stderr, "chaos:", err)
		return exitBroken
	case !passed:
		return exitViolated
	}
	return exitPassed
}

func (o options) validate(extra []string) error {
	switch {
	case len(extra) > 0:
		return fmt.Errorf("unexpected argument %q", extra[0])
	case stores[o.store] == nil:
		return fmt.Errorf("unknown store %q: there are %s", o.store, storeNames())
	case o.workers < 3 || o.workers > 50:
		// A round can take two workers and the store's data, and one must survive that.
		return fmt.Errorf("-workers %d: must be from 3 to 50", o.workers)
	case o.lease < time.Second || o.lease > time.Minute:
		return fmt.Errorf("-lease %v: must be from 1s to 1m", o.lease)
	case o.duration <= 0 || o.patience <= 0:
		return errors.New("-duration and -patience must be positive")
	case runtime.GOOS != "linux":
		return errors.New("fault runs need Linux")
	}
	return nil
}

func storeNames() string { return strings.Join(slices.Sorted(maps.Keys(stores)), ", ") }
