package cli

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/guard"
)

// job is a command, and when and where it runs.
type job struct {
	name string
	// command lacks the variables that describe a run, and the node's graces. A
	// Grace that is not zero replaces the node's.
	command guard.Command
	// partitions is zero for a job that runs on one leader.
	partitions int
	// even asks for the even spread of the partitions.
	even bool
	// schedule is nil for a job that is kept running.
	schedule *simba.Schedule
}

// foregroundJob runs with this process's environment, directory and streams.
func foregroundJob(name string, args []string, partitions int) job {
	return job{name: name, partitions: partitions, command: guard.Command{
		Args: args, Env: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Terminal: partitions == 0,
	}}
}

// runVariables describe a run. Those of an enclosing simba are not passed on.
var runVariables = []string{"SIMBA_NAME", "SIMBA_TOKEN", "SIMBA_PARTITION", "SIMBA_PARTITIONS", "SIMBA_SCHEDULED_AT", "SIMBA_ATTEMPT"}

// commandFor is the command for one run, whose context may carry a tick. The
// partition counts only if the job has any.
func (j job) commandFor(ctx context.Context, t *simba.Term, partition int) guard.Command {
	cmd := j.command
	cmd.Env = slices.DeleteFunc(slices.Clone(cmd.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(runVariables, name)
	})
	cmd.Env = append(cmd.Env, "SIMBA_NAME="+j.name, "SIMBA_TOKEN="+strconv.FormatInt(t.Token(), 10))
	if j.partitions > 0 {
		cmd.Env = append(cmd.Env, "SIMBA_PARTITION="+strconv.Itoa(partition), "SIMBA_PARTITIONS="+strconv.Itoa(j.partitions))
	}
	if tick, ok := simba.TickFrom(ctx); ok {
		cmd.Env = append(cmd.Env, "SIMBA_SCHEDULED_AT="+tick.Time.Format(time.RFC3339Nano), "SIMBA_ATTEMPT="+strconv.Itoa(tick.Attempt))
	}
	return cmd
}

// exitAs ends the program as the command ended.
func exitAs(result guard.Result) error {
	return &exitError{code: result.Status, message: result.Problem}
}
