package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/guard"
	"github.com/simba-go/simba/internal/config"
	"github.com/simba-go/simba/internal/jobs"
)

func declaredJobs(configured []config.Job) (declared []job, _ error) {
	if !slices.ContainsFunc(configured, config.Job.HasCommand) {
		return nil, errors.New("no job under simba.jobs has a command")
	}
	var (
		errs []error
		all  []jobs.Job
	)
	for _, c := range configured {
		settled, err := c.Over(jobs.Job{Name: c.Name})
		if len(c.Command) > 0 && c.Command[0] == "" {
			err = errors.New("the first item of its command is empty")
		}
		if err != nil && c.Enabled && c.HasCommand() {
			errs = append(errs, jobs.Fault(c.Name, err))
		}
		j := job{Job: settled, command: declaredCommand(c), off: !c.Enabled, entry: c, hookTurns: make(chan struct{}, max(settled.Partitions, 1))}
		declared, all = append(declared, j), append(all, settled)
	}
	return declared, errors.Join(append(errs, jobs.CheckApart(all))...)
}

func declaredCommand(c config.Job) guard.Command {
	// Environ sets PWD, and keeps only the last value of a variable.
	environment := exec.Cmd{Dir: c.Directory}
	environment.Env = append(environment.Environ(), c.Environment...)
	cmd := guard.Command{Args: c.Command, Env: environment.Environ(), Dir: c.Directory}
	if c.Shell != "" {
		cmd.Args = systemShellCommand(c.Shell)
	}
	if c.Grace != nil {
		cmd.Grace = max(*c.Grace, time.Nanosecond) // zero would mean the node's
	}
	return cmd
}

// checkProgram is guard.Check from a command's own directory and PATH.
func checkProgram(cmd guard.Command) (guard.Result, bool) {
	if _, err := os.Stat(cmd.Dir + string(os.PathSeparator) + "."); cmd.Dir != "" && err != nil {
		return guard.Result{Status: exitUsage, Problem: fmt.Sprintf("cannot use the directory %q: %v", cmd.Dir, errors.Unwrap(err))}, false
	}
	program := cmd.Args[0]
	inDirectory := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		absolute, _ := filepath.Abs(filepath.Join(cmd.Dir, path))
		return absolute
	}
	if filepath.Base(program) != program {
		return guard.Check(inDirectory(program))
	}
	at := slices.IndexFunc(cmd.Env, func(entry string) bool { return strings.HasPrefix(entry, "PATH=") })
	if at < 0 {
		return guard.Check(program)
	}
	for _, dir := range filepath.SplitList(strings.TrimPrefix(cmd.Env[at], "PATH=")) {
		if result, ok := guard.Check(inDirectory(filepath.Join(dir, program))); ok {
			return result, true
		}
	}
	return guard.Result{Status: exitNotFound, Problem: fmt.Sprintf("cannot run %q: it is not in the job's PATH", program)}, false
}
