package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/cmd/simba/internal/guard"
	"github.com/simba-go/simba/internal/config"
	"github.com/simba-go/simba/internal/jobs"
)

// job is a command, and when and where it runs.
type job struct {
	jobs.Job
	// command is completed for each run, with variables such as SIMBA_TOKEN, and with the
	// node's grace if it has none of its own. Args is empty if the agent's file declares
	// the job without a command, for another program to run.
	command guard.Command
	// maxTime limits the run of lock or once, unless it is zero.
	maxTime time.Duration
	// off is set for a job that the agent's file switches off.
	off bool
	// entry is the job as the agent's file has it, or the part of that which flags can give.
	entry config.Job
	// hookTurns has an element for each of its on-failure and on-success commands that runs.
	hookTurns chan struct{}
}

// foregroundJob runs with this process's environment, directory and streams.
func foregroundJob(declared jobs.Job, args []string) job {
	return job{Job: declared, command: guard.Command{
		Args: args, Env: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Terminal: declared.Partitions == 0,
	}}
}

// runVariables describe a run. Those of an enclosing simba are not passed on.
var runVariables = []string{
	"SIMBA_NAME", "SIMBA_TOKEN", "SIMBA_PARTITION", "SIMBA_PARTITIONS", "SIMBA_SCHEDULED_AT", "SIMBA_ATTEMPT",
	"SIMBA_TRIGGERED", "SIMBA_STATUS", "SIMBA_ERROR", "SIMBA_OUTPUT",
}

// commandFor is the command for one run, whose context may carry a tick. The
// partition counts only if the job has any.
func (j job) commandFor(ctx context.Context, t *simba.Term, partition int) guard.Command {
	cmd := j.command
	cmd.Env = slices.DeleteFunc(slices.Clone(cmd.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(runVariables, name)
	})
	cmd.Env = append(cmd.Env, "SIMBA_NAME="+j.Name, "SIMBA_TOKEN="+strconv.FormatInt(t.Token(), 10))
	if j.Partitions > 0 {
		cmd.Env = append(cmd.Env, "SIMBA_PARTITION="+strconv.Itoa(partition), "SIMBA_PARTITIONS="+strconv.Itoa(j.Partitions))
	}
	if tick, ok := simba.TickFrom(ctx); ok {
		cmd.Env = append(cmd.Env, "SIMBA_SCHEDULED_AT="+tick.Time.Format(time.RFC3339Nano), "SIMBA_ATTEMPT="+strconv.Itoa(tick.Attempt))
		if tick.Triggered {
			cmd.Env = append(cmd.Env, "SIMBA_TRIGGERED=1")
		}
	}
	return cmd
}

// exitAs ends the program as the command ended. Its success does not count if work
// that it left running was cut short.
func exitAs(result guard.Result) error {
	if result.Killed != "" {
		return &exitError{code: cmp.Or(result.Status, exitCutShort), message: describeKilled(result)}
	}
	return &exitError{code: result.Status, message: result.Problem}
}

func describeKilled(result guard.Result) string {
	return fmt.Sprintf("the command ended with status %d, and what it left running had to be killed: %s; see --grace", result.Status, result.Killed)
}

// describeEnd is for a command that ended by itself.
func describeEnd(result guard.Result) string {
	if result.Signal != 0 {
		return fmt.Sprintf("the command crashed with %s (%v), status %d", signalName(result.Signal), result.Signal, result.Status)
	}
	return fmt.Sprintf("the command exited with status %d", result.Status)
}
