package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/cmd/simba/internal/printable"
	"github.com/simba-go/simba/cmd/simba/internal/status"
	"github.com/simba-go/simba/internal/records/journal"
)

// jobReport is the JSON of a verb that changes a job.
type jobReport struct {
	Name string `json:"name"`
	// State is "triggered", "completed", "paused", "resumed" or "forgotten".
	State string `json:"state"`
}

func reportJob(name, state, format string, err error) (report[jobReport], error) {
	return report[jobReport]{jobReport{Name: name, State: state}, fmt.Sprintf(format+"\n", printable.Cell(name))}, err
}

func newTrigger(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trigger NAME [--at TICK] [--wait]",
		Short: "Run a scheduled job once, now",
		Long: `Asks the job's leader for one run, or the owner of each of its partitions. It starts
once no other run of the job is in progress. The schedule's own ticks stay as they were.`,
		Example: `  simba trigger backup --wait
  simba trigger billing --at 2027-01-31T02:30:00Z`,
	}
	var opts []simba.TriggerOption
	cmd.Flags().Func("at", "repeat this past `tick`, as simba history shows it", func(text string) error {
		tick, err := time.Parse(time.RFC3339, text)
		if opts = append(opts, simba.AtTick(tick)); err != nil {
			return errors.New("must be a time with its zone, such as 2027-01-31T02:30:00Z")
		}
		return nil
	})
	wait := cmd.Flags().Bool("wait", false, "wait for the run, and exit 0 only if it completes")
	return newOperatorVerb(g, cmd, func(ctx context.Context, client *simba.Client, name string) (report[jobReport], error) {
		if *wait {
			return reportJob(name, "completed", "The run of %s completed.", client.Job(name).Trigger(ctx, append(opts, simba.WaitForRun())...))
		}
		return reportJob(name, "triggered", "Asked for a run of %s.", client.Job(name).Trigger(ctx, opts...))
	})
}

func newPause(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause NAME [--for D] [--reason TEXT]",
		Short: "Keep a job's runs from starting",
		Long: `Returns when each holder of the job has acknowledged the pause, or its term has ended.
From then on no run starts on any host, simba once included. One in progress finishes.`,
		Example: `  simba pause billing --for 2h --reason 'schema migration'`,
	}
	var length time.Duration
	cmd.Flags().Var(duration{&length, positive}, "for", "end the pause after this long (default at simba resume)")
	reason := cmd.Flags().String("reason", "", "why, for simba status to show")
	return newOperatorVerb(g, cmd, func(ctx context.Context, client *simba.Client, name string) (report[jobReport], error) {
		opts := []simba.PauseOption{simba.PauseReason(*reason)}
		if length > 0 {
			opts = append(opts, simba.PauseFor(length))
		}
		return reportJob(name, "paused", "Paused %s.", client.Job(name).Pause(ctx, opts...))
	})
}

func newResume(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume NAME",
		Short: "End a job's pause",
		Long:  `Lets the job's runs start again. The ticks that came during the pause are not caught up.`,
	}
	return newOperatorVerb(g, cmd, func(ctx context.Context, client *simba.Client, name string) (report[jobReport], error) {
		return reportJob(name, "resumed", "Resumed %s.", client.Job(name).Resume(ctx))
	})
}

func newForget(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget NAME",
		Short: "Remove the records of a retired job, election or group",
		Long:  `Removes the run record, the history, the checkpoints and the controls of NAME. It refuses while a node stands for it.`,
	}
	return newOperatorVerb(g, cmd, func(ctx context.Context, client *simba.Client, name string) (report[jobReport], error) {
		return reportJob(name, "forgotten", "Forgot %s.", client.Job(name).Forget(ctx))
	})
}

func newHistory(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history NAME [-n N]",
		Short: "Show a job's latest runs",
		Long:  `Shows the last 100 runs and the ticks that were missed, newest first. For a job that is kept running it shows the failures.`,
	}
	count := journal.MaxRuns
	cmd.Flags().VarP(boundedInt{&count, 1, math.MaxInt32}, "number", "n", "show this many")
	asJSON := cmd.Flags().Bool("json", false, "print a JSON list")
	cmd.Args, cmd.RunE = cobra.ExactArgs(1), func(cmd *cobra.Command, args []string) error {
		if err := checkName(args[0]); err != nil {
			return err
		}
		store, url, err := g.store.openToList()
		if err != nil {
			return err
		}
		defer store.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), g.store.connectTimeout)
		defer cancel()
		history, known, err := status.ReadHistory(ctx, store, args[0])
		switch history = history[:min(count, len(history))]; {
		case err != nil:
			return unavailable(url, err)
		case !known:
			return exitf(exitFailure, "%q: %v", args[0], simba.ErrUnknownJob)
		case *asJSON:
			return outputError(printable.WriteJSON(os.Stdout, history))
		}
		return outputError(history.WriteText(os.Stdout, args[0]))
	}
	return cmd
}
