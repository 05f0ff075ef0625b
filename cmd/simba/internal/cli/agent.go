package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/cmd/simba/internal/crontab"
	"github.com/simba-go/simba/internal/clock"
	"github.com/simba-go/simba/internal/config"
	"github.com/simba-go/simba/internal/jobs"
	"github.com/simba-go/simba/internal/names"
)

const (
	// programPoll is how often a missing program is looked for.
	programPoll = time.Second
	// troubleInterval spaces out the reports of a job that is not running here.
	troubleInterval = time.Minute
	// agentSet is the set in which agents spread their jobs.
	agentSet = "agent"
)

func newAgent(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agent (--config FILE | --crontab FILE)",
		Short: "Run all the jobs of a file or a crontab, on one session",
		Long: `Runs each job under simba.jobs, or each line of a crontab, as run or schedule
would, and marks each line of output with its job. Agents with the same file share
its jobs. A job that fails is logged and tried again, and the others go on.
SIGHUP reads the files again. SIGUSR1 makes it step down from all jobs.`,
		Example: `  simba agent --config /etc/simba/agent.yaml --listen 127.0.0.1:7471
  simba agent --crontab /etc/simba/crontab --check`,
		Args: cobra.NoArgs,
	}
	s, address := newSettings(cmd.Flags()), listenFlag(cmd.Flags())
	s.addFinishFlag()
	files := agentFiles{store: &g.store}
	cmd.Flags().StringVar(&files.crontab, "crontab", "", "run the lines of this crontab `file`, in the host's time zone")
	cmd.Flags().Var(boundedInt{&s.concurrency, 1, math.MaxInt32}, "concurrency", "the most scheduled runs at once on this node (default no limit)")
	check := cmd.Flags().Bool("check", false, "check the file, and show the store and each job's command and coming ticks, without connecting")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		switch {
		case cmd.Flags().Changed("crontab") && files.crontab == "":
			return errors.New("--crontab is empty")
		case g.store.file == nil && files.crontab == "":
			return errors.New("--config or --crontab is missing: give the file that has the jobs")
		}
		if err := s.load(&g.store); err != nil {
			return err
		}
		declared, err := files.declare(s.Config)
		if err != nil {
			return err
		}
		if *check {
			return checkAgent(g, s, declared)
		}
		n, err := openNode(g, s, agent)
		if err != nil {
			return err
		}
		defer n.close()
		n.log.Info("read the configuration", "files", s.Files, "profiles", s.Profiles)
		n.output = newOutput(g.log.json)
		stopListening, err := n.listen(*address, nil)
		if err != nil {
			return err
		}
		defer stopListening()
		return n.runJobs(files, declared)
	}
	return cmd
}

// agentFiles are where an agent's jobs come from.
type agentFiles struct {
	store   *storeFlags
	crontab string
}

// declare adds the crontab to a configuration that has just been read, and gives its jobs.
func (f agentFiles) declare(c *config.Config) ([]job, error) {
	if f.crontab == "" {
		declared, err := declaredJobs(c.Jobs)
		if err != nil {
			err = fmt.Errorf("%s: %w", *f.store.file, err)
		}
		return declared, err
	}
	lines, warnings, err := crontab.Read(f.crontab)
	if err != nil {
		return nil, err
	}
	c.Jobs, c.Warnings, c.Files = append(c.Jobs, lines...), append(c.Warnings, warnings...), append(c.Files, f.crontab)
	if !slices.ContainsFunc(c.Jobs, config.Job.HasCommand) {
		return nil, fmt.Errorf("%s has no job", f.crontab)
	}
	return declaredJobs(c.Jobs)
}

// switchedOff says why no job runs, or is empty.
func switchedOff(c *config.Config) string {
	switch {
	case !c.Enabled:
		return "simba.enabled is false, so nothing connects and no job runs"
	case !c.SchedulingEnabled:
		return "simba.scheduling.enabled is false, so no job runs"
	}
	return ""
}

// roster is the jobs that an agent has now.
type roster struct {
	*node
	runner *jobs.Runner // nil if the agent is switched off
	jobs   map[string]rostered
}

type rostered struct {
	entry config.Job
	// stopWaiting ends the wait for its program.
	stopWaiting func()
}

// runJobs returns only after a signal, even with nothing to run. If it returned at
// once, a supervisor would restart the agent in a loop.
func (n *node) runJobs(files agentFiles, declared []job) error {
	r := &roster{node: n, jobs: map[string]rostered{}}
	if n.client != nil {
		r.runner = jobs.NewRunner(n.client, agentSet, n.log)
		go n.warnIfUnreachable()
	}
	r.update(n.settings.Config, declared)
	stopped := make(chan error, 1)
	go func() {
		if r.runner == nil {
			<-n.ctx.Done()
			stopped <- nil
		} else {
			stopped <- r.runner.Run(n.ctx)
		}
	}()
	for {
		select {
		case <-n.reloads:
			r.reload(files)
		case err := <-stopped:
			n.hooks.Wait()
			return err
		}
	}
}

func (r *roster) reload(files agentFiles) {
	files.store.loaded = nil
	c, err := files.store.config()
	var declared []job
	if err == nil {
		declared, err = files.declare(c)
	}
	if err != nil {
		r.log.Error("the file was not reloaded, so the jobs stay as they were", "error", err)
		return
	}
	for _, warning := range c.Warnings {
		r.log.Warn(warning)
	}
	if url, _ := files.store.resolve(); c.Enabled && (url != r.storeURL || !c.SetsUpClientAs(r.settings.Config)) {
		r.log.Warn("the store's or the session's settings have changed, which takes a restart; the jobs are reloaded all the same")
	}
	changed, removed := r.update(c, declared)
	r.log.Info("reloaded the configuration", "changed", changed, "removed", removed)
}

// update touches only the jobs whose entries differ.
func (r *roster) update(c *config.Config, declared []job) (changed, removed []string) {
	if why := switchedOff(c); why != "" || r.runner == nil {
		r.log.Info(cmp.Or(why, "the agent was started with simba.enabled false, so no job runs until a restart"))
		declared = nil
	}
	wanted := map[string]bool{}
	for _, j := range declared {
		switch before, had := r.jobs[j.Name]; {
		case j.off:
			r.log.Info("the job is switched off", "name", j.Name)
		case len(j.command.Args) == 0:
			r.log.Warn("the job has no command, so the agent does not run it", "name", j.Name)
		case had && reflect.DeepEqual(before.entry, j.entry):
			wanted[j.Name] = true
		default:
			if wanted[j.Name], changed = true, append(changed, j.Name); had {
				before.stopWaiting()
			}
			r.jobs[j.Name] = rostered{entry: j.entry, stopWaiting: r.attend(j)}
		}
	}
	for name, j := range r.jobs {
		if !wanted[name] {
			j.stopWaiting()
			r.runner.Remove(name)
			delete(r.jobs, name)
			removed = append(removed, name)
		}
	}
	slices.Sort(removed)
	return changed, removed
}

// attend stands for a job. While its program is missing it does not, which leaves the job
// to the nodes that can run it.
func (r *roster) attend(j job) (stopWaiting func()) {
	stand := func() {
		r.stepDownOnSignal(j.Job)
		if err := r.runner.Put(r.withHealthCheck(j), r.workOf(j)); err != nil && r.ctx.Err() == nil {
			r.log.Error("cannot stand for the job", "name", j.Name, "error", err)
		}
	}
	if _, ok := checkProgram(j.command); ok {
		stand()
		return func() {}
	}
	r.runner.Remove(j.Name)
	ctx, cancel := context.WithCancel(r.ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer cancel()
		go r.sayCannotStart(ctx, j.Name)
		for reported := (time.Time{}); ctx.Err() == nil; _ = clock.Pause(ctx, programPoll) {
			result, ok := checkProgram(j.command)
			if ok {
				stand()
				return
			}
			if time.Since(reported) >= troubleInterval {
				r.log.Error("the job cannot start here, and will stand when it can", "name", j.Name, "error", result.Problem)
				reported = time.Now()
			}
		}
	}()
	return func() { cancel(); <-done }
}

// sayCannotStart holds a lock until ctx ends, by which status knows of a job that no node can run.
func (n *node) sayCannotStart(ctx context.Context, job string) {
	for ; ctx.Err() == nil; _ = clock.Pause(ctx, programPoll) {
		_ = n.client.Lock(names.CannotStart(job)).Do(ctx, func(ctx context.Context, _ *simba.Term) error {
			<-ctx.Done()
			return nil
		})
	}
}
