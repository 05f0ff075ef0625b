package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/config"
	"github.com/simba-go/simba/internal/guard"
)

// declaredJob is a job of the configuration. One with no command is for a program
// that shares the file.
type declaredJob struct {
	job
	enabled bool
}

func declaredJobs(configured []config.Job) (jobs []declaredJob, _ error) {
	var errs []error
	partitions, commands := map[string]int{}, 0
	for _, c := range configured {
		j := declaredJob{job{name: c.Name, partitions: c.Partitions, even: c.Even != nil && *c.Even, command: declaredCommand(c)}, c.Enabled}
		if len(j.command.Args) > 0 {
			commands++
			if err := j.settle(c); err != nil && c.Enabled {
				errs = append(errs, fmt.Errorf("job %q: %w", c.Name, err))
			}
		}
		jobs, partitions[c.Name] = append(jobs, j), c.Partitions
	}
	for _, j := range jobs {
		suffix := filepath.Ext(j.name)
		group := strings.TrimSuffix(j.name, suffix)
		if p, err := strconv.Atoi(strings.TrimPrefix(suffix, ".")); err == nil && j.partitions == 0 && suffix == "."+strconv.Itoa(p) && 0 <= p && p < partitions[group] {
			errs = append(errs, fmt.Errorf("job %q: its lease is also that of a partition of %q", j.name, group))
		}
	}
	if commands == 0 {
		return nil, errors.New("no job under simba.jobs has a command")
	}
	return jobs, errors.Join(errs...)
}

// settle gives the job its schedule, and refuses what it could never run with.
func (j *declaredJob) settle(c config.Job) (err error) {
	switch j.schedule, err = c.Schedule(nil); {
	case err != nil:
		return err
	case j.command.Args[0] == "":
		return errors.New("the first item of its command is empty")
	case j.partitions > 0:
		return simba.ValidateName(j.name + "." + strconv.Itoa(j.partitions))
	case j.even:
		return errors.New("even goes with partitions")
	}
	return nil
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

func (j declaredJob) when(now time.Time) string {
	switch {
	case !j.enabled || len(j.command.Args) == 0:
		return "never"
	case j.schedule == nil:
		return "always"
	}
	if next := j.schedule.Next(now); !next.IsZero() {
		return "next at " + next.UTC().Format(time.RFC3339)
	}
	return "repeatedly"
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
