package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/cmd/simba/internal/guard"
	"github.com/simba-go/simba/internal/config"
	"github.com/simba-go/simba/internal/engine"
	"github.com/simba-go/simba/internal/jobs"
	"github.com/simba-go/simba/internal/names"
)

const (
	// hookLimit is how long on-failure and on-success may take.
	hookLimit = time.Minute
	// sideGrace is the grace of those, and of a health check.
	sideGrace = time.Second
)

// sideCommand is a script that runs with the directory and the variables of a job's command.
func sideCommand(of guard.Command, script string, variables ...string) guard.Command {
	return guard.Command{Args: systemShellCommand(script), Env: append(of.Env, variables...), Dir: of.Dir, Grace: sideGrace}
}

// noLease lets a hook run on after its job's term.
type noLease struct{}

func (noLease) Remaining() time.Duration { return time.Hour }
func (noLease) Done() <-chan struct{}    { return nil }

// startHook runs on-failure or on-success beside the schedule, so that the run is recorded as it was, whatever
// becomes of that. It first waits for the job's previous one, or they could pile up.
func (n *node) startHook(j job, name string, run guard.Command, status int, failure error, tail string) {
	script, key, why := j.entry.OnSuccess, "on-success", ""
	if failure != nil {
		script, key, why = j.entry.OnFailure, "on-failure", failure.Error()
	}
	if script == "" {
		return
	}
	cmd := sideCommand(run, script, "SIMBA_STATUS="+strconv.Itoa(status), "SIMBA_ERROR="+why, "SIMBA_OUTPUT="+strings.ReplaceAll(tail, "\x00", ""))
	j.hookTurns <- struct{}{}
	n.hooks.Go(func() {
		defer func() { <-j.hookTurns }()
		if err := n.runHook(name, cmd); err != nil {
			n.log.Error("the job's "+key+" command failed", "name", name, "error", err)
		}
	})
}

func (n *node) runHook(name string, cmd guard.Command) error {
	finish, err := n.output.capture(&cmd, name, "", nil)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(n.hurried, hookLimit)
	defer cancel()
	defer finish(ctx)
	process := guard.Start(cmd, noLease{})
	defer context.AfterFunc(ctx, process.TimeOut)()
	return sideFailure(process.Wait())
}

func sideFailure(result guard.Result) error {
	switch {
	case result.Problem != "":
		return errors.New(result.Problem)
	case !result.ByItself:
		return fmt.Errorf("the command did not end in time, and was stopped with status %d", result.Status)
	case result.Status != 0:
		return errors.New(describeEnd(result))
	}
	return nil
}

// withHealthCheck gives the job as the library is to run it.
func (n *node) withHealthCheck(j job) jobs.Job {
	health := j.entry.Health
	if health.Command == "" {
		return j.Job
	}
	check := simba.WithHealthCheck(func(ctx context.Context) error {
		t, _ := simba.TermFrom(ctx)
		_, partition, _ := names.CutPartition(t.Name())
		cmd := sideCommand(j.commandFor(ctx, t, partition), health.Command)
		null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
		if err != nil {
			return err
		}
		defer null.Close()
		cmd.Stdin, cmd.Stdout, cmd.Stderr = null, null, os.Stderr
		process := guard.Start(cmd, t)
		defer context.AfterFunc(ctx, process.TimeOut)()
		return sideFailure(process.Wait())
	})
	j.Options = append(j.Options[:len(j.Options):len(j.Options)], check,
		simba.WithHealthPolicy(cmp.Or(health.Interval, engine.DefaultHealthInterval), cmp.Or(health.Failures, engine.DefaultHealthFailures)))
	return j.Job
}

func addHealthFlags(flags *pflag.FlagSet, health *config.Health) {
	health.Interval, health.Failures = engine.DefaultHealthInterval, engine.DefaultHealthFailures
	flags.StringVar(&health.Command, "health-cmd", "", "a shell `command` that the leader runs at intervals; it steps down if that keeps failing")
	flags.Var(duration{&health.Interval, positive}, "health-interval", "time between health checks, and how long each may take")
	flags.Var(boundedInt{&health.Failures, 1, math.MaxInt32}, "health-failures", "how many health checks in a row must fail")
}

// checkHealthFlags refuses an empty command, which is most likely an unset variable.
func checkHealthFlags(flags *pflag.FlagSet, health config.Health) error {
	if set := given(flags, "health-cmd", "health-interval", "health-failures"); len(set) > 0 && strings.TrimSpace(health.Command) == "" {
		return fmt.Errorf("--%s needs a command in --health-cmd", set[0])
	}
	return nil
}
