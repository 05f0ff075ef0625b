package cli

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/guard"
)

// job is a command, and when and where it runs.
type job struct {
	name string
	// command lacks the variables that describe a run, and the node's graces.
	command guard.Command
	// partitions is zero for a job that runs on one leader.
	partitions int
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

// commandFor is the command for one run. The partition counts only if the job has any.
func (j job) commandFor(t *simba.Term, partition int) guard.Command {
	cmd := j.command
	cmd.Env = slices.DeleteFunc(slices.Clone(cmd.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(runVariables, name)
	})
	cmd.Env = append(cmd.Env, "SIMBA_NAME="+j.name, "SIMBA_TOKEN="+strconv.FormatInt(t.Token(), 10))
	if j.partitions > 0 {
		cmd.Env = append(cmd.Env, "SIMBA_PARTITION="+strconv.Itoa(partition), "SIMBA_PARTITIONS="+strconv.Itoa(j.partitions))
	}
	return cmd
}

// exitAs ends the program as the command ended.
func exitAs(result guard.Result) error {
	return &exitError{code: result.Status, message: result.Problem}
}
