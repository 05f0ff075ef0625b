package e2e_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/internal/engine/calendar"
)

// wrapped is a command line in which a shell runs the probe, as %s in the script.
func wrapped(s *e2e.Site, args, script string, probeFlags ...string) []string {
	return append(strings.Fields(args), "--", "sh", "-c", fmt.Sprintf(script, strings.Join(s.Probe(probeFlags...)[1:], " ")))
}

// The probe of the successor would note an overlap.
func TestEveryDescendantIsGoneBeforeTheSuccessorStarts(t *testing.T) {
	needs(t, "timeout", "setsid")
	t.Parallel()
	for where, script := range map[string]string{
		"group":   "timeout 1h %s; true",
		"session": "(setsid %s &); sleep 300",
	} {
		for event, sig := range map[string]syscall.Signal{
			"handover": syscall.SIGUSR1, "stop": syscall.SIGTERM, "simba killed": syscall.SIGKILL, "guard killed": 0,
		} {
			t.Run(where+"/"+event, func(t *testing.T) {
				s := parallelSite(t)
				args := "run a --grace 200ms"
				if sig == syscall.SIGKILL {
					args += " --lease-duration 4s" // The successor must wait it out.
				}
				first := s.Start(wrapped(s, args, "echo $PPID > guard; "+script, "-stubborn")...)
				s.AwaitEntry("start", 1)
				s.StartProbe("run a")
				s.AwaitSessions(2)
				if sig != 0 {
					first.Signal(sig)
				} else {
					s.Shell("kill -KILL $(cat guard)").WantExit(0)
				}
				s.AwaitEntry("start", 2)
			})
		}
	}
}

func TestADescendantOutsideTheGroupGetsTheSignalOnce(t *testing.T) {
	needs(t, "setsid")
	t.Parallel()
	for _, script := range []string{"(setsid %s &); sleep 300", "exec simba lock inner -- %s"} {
		s := e2e.NewSite(t)
		p := s.Start(wrapped(s, "lock a", script, "-linger", "200ms")...)
		s.AwaitEntry("start", 1)
		p.Signal(syscall.SIGTERM).Wait()
		s.WantEvents("start", "terminated", "exit")
	}
}

func TestAKilledGuardSparesWhatSimbaInherited(t *testing.T) {
	s := parallelSite(t)
	p := s.StartCommand(s.Command("sh", "-c", `(until [ -e go ]; do sleep 0.01; done; echo lives) & exec simba lock a -c 'kill -KILL $PPID; sleep 300'`))
	p.AwaitOutput("the guard process died")
	s.Write("go", "")
	p.WantExit(137).AwaitOutput("lives")
}

func TestLeftoversThatOutlastTheGraceAreNamed(t *testing.T) {
	needs(t, "setsid")
	s := parallelSite(t)
	// The command ends once its helper has become "sleep".
	const leave = ` sleep 300 & until grep -q '(sleep)' /proc/$!/stat; do sleep 0.01; done; `
	for _, c := range []struct {
		args, script string
		code         int
	}{
		{"lock a", leave, 124},
		{"lock a", "trap '' TERM;" + leave, 124},
		{"lock a", leave + "exit 3", 3},
		{"once a --force", leave, 124},
		{"run a", leave, 124},
		{"run a", "setsid" + leave, 124},
	} {
		s.Run(append(strings.Fields(c.args), "--grace", "100ms", "--", "sh", "-c", c.script)...).WantExit(c.code).WantMessage(`"sleep" (pid `, "--grace")
	}

	// A signal does not wait for the grace, and the command's success still does not count.
	p := s.Start("lock", "a", "--grace", "1h", "-c", `(while kill -0 $$ 2>/dev/null; do sleep 0.01; done; echo alone; sleep 300) &`)
	p.AwaitOutput("alone").Signal(syscall.SIGTERM).WantExit(124).WantMessage("killed")

	for name, c := range map[string]struct {
		script string
		want   calendar.Outcome
	}{"helper": {leave, calendar.Failed}, "daemon": {"setsid" + leave, calendar.Completed}} {
		node := s.Start("schedule", name, "--grace", "100ms", "--cron", "* * * * * *", "--", "sh", "-c", c.script).AwaitOutput(`\"sleep\" (pid `)
		e2e.Await(t, "a run that is "+string(c.want), func() bool {
			jobs := s.Status(name).Jobs
			return jobs[0].Outcome != nil && *jobs[0].Outcome == c.want
		})
		node.Signal(syscall.SIGTERM).WantExit(0)
	}
}
