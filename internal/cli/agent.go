package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/simba-go/simba/backend"
)

const (
	// programPoll is how often a missing program is looked for.
	programPoll = time.Second
	// troubleInterval spaces out the reports of a job that is not running here.
	troubleInterval = time.Minute
)

func newAgent(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agent --config FILE",
		Short: "Run all the jobs of a file, on one session",
		Long: `Runs each job under simba.jobs as run or schedule would, and marks each line of
output with its job. A job that fails is logged and tried again, and the others
go on. SIGUSR1 makes it step down from all of them.`,
		Example: `  simba agent --config /etc/simba/agent.yaml --listen 127.0.0.1:7471
  simba agent --config agent.yaml --check`,
		Args: cobra.NoArgs,
	}
	s, address := newSettings(cmd.Flags()), listenFlag(cmd.Flags())
	check := cmd.Flags().Bool("check", false, "check the file and list its jobs, without connecting")
	cmd.RunE = func(*cobra.Command, []string) error {
		if g.store.file == nil {
			return errors.New("--config is missing: give the file that has the jobs")
		}
		if err := checkTimings(g, s); err != nil {
			return err
		}
		jobs, err := declaredJobs(s.Jobs)
		if err != nil {
			return fmt.Errorf("%s: %w", *g.store.file, err)
		}
		if *check {
			return checkAgent(g, s, jobs)
		}
		n, err := openNode(g, s, agent)
		if err != nil {
			return err
		}
		defer n.close()
		n.output = newOutput(g.log.json)
		stopListening, err := n.listen(*address)
		if err != nil {
			return err
		}
		defer stopListening()
		n.runJobs(jobs)
		return nil
	}
	return cmd
}

// switchedOff says why no job runs, or is empty.
func switchedOff(s *settings) string {
	switch {
	case !s.Enabled:
		return "simba.enabled is false, so nothing connects and no job runs"
	case !s.SchedulingEnabled:
		return "simba.scheduling.enabled is false, so no job runs"
	}
	return ""
}

// runJobs returns after a signal, even with nothing to run: a supervisor would
// only start the agent again.
func (n *node) runJobs(jobs []declaredJob) {
	if n.client != nil {
		go n.warnIfUnreachable()
	}
	if why := switchedOff(n.settings); why != "" {
		n.log.Info(why)
		jobs = nil
	}
	var running sync.WaitGroup
	for _, j := range jobs {
		switch {
		case !j.enabled:
			n.log.Info("the job is switched off", "name", j.name)
		case len(j.command.Args) == 0:
			n.log.Warn("the job has no command, so the agent does not run it", "name", j.name)
		default:
			running.Go(func() { n.attend(j.job) })
		}
	}
	<-n.ctx.Done()
	running.Wait()
}

// attend serves a job until the node stops. While its program is missing it does
// not stand, which leaves the job to the nodes that can run it.
func (n *node) attend(j job) {
	var reported time.Time
	for n.ctx.Err() == nil {
		pause := programPoll
		if result, ok := checkProgram(j.command); ok {
			if err := n.outwaitSchema(j); err != nil {
				n.log.Error("the job has stopped, and will stand again", "name", j.name, "error", err)
			}
			pause = troubleInterval
		} else if time.Since(reported) >= troubleInterval {
			n.log.Error("the job cannot start here, and will stand when it can", "name", j.name, "error", result.Problem)
			reported = time.Now()
		}
		select {
		case <-n.ctx.Done():
		case <-time.After(pause):
		}
	}
}

// checkAgent prints what the agent would do. It shows no argument or variable,
// since those may hold passwords.
func checkAgent(g *globals, s *settings, jobs []declaredJob) error {
	var text strings.Builder
	if why := switchedOff(s); why != "" {
		fmt.Fprintln(&text, why)
	}
	if s.Enabled {
		store, url, err := g.store.open()
		if err != nil {
			return err
		}
		store.Close()
		fmt.Fprintf(&text, "store %s, lease %v\n", backend.Redact(url), s.Session.LeaseDuration)
	}
	code := 0
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "JOB\tRUNS\tPARTITIONS\tPROGRAM")
	for _, j := range jobs {
		program := "none"
		if len(j.command.Args) > 0 {
			program = fmt.Sprintf("%q", j.command.Args[0])
			if result, ok := checkProgram(j.command); !ok && j.enabled {
				program, code = result.Problem, result.Status
			}
		}
		partitions := "-"
		if j.partitions > 0 {
			partitions = strconv.Itoa(j.partitions)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", j.name, j.when(time.Now()), partitions, program)
	}
	_ = table.Flush() // A Builder does not fail.
	if _, err := os.Stdout.WriteString(text.String()); err != nil {
		return outputError(err)
	}
	return exitWith(code)
}
