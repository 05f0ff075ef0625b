//go:build unix

package e2e_test

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

// startAgent runs the jobs of some YAML, with space-separated flags.
func startAgent(s *e2e.Site, jobs, flags string) *e2e.Process {
	if jobs != "" {
		s.Write("agent.yaml", "simba.jobs:"+jobs)
	}
	return s.Start(strings.Fields("agent --config agent.yaml " + flags)...)
}

// probeCommand is the probe as a job's command.
func probeCommand(s *e2e.Site, flags ...string) string {
	list, _ := json.Marshal(s.Probe(flags...)[1:])
	return string(list)
}

func TestAgentRunsEveryKindOfJobOnOneSession(t *testing.T) {
	s := parallelSite(t)
	s.Env = append(s.Env, "INHERITED=kept", "REPLACED=old")
	s.Shell(`mkdir -p work/bin; printf '#!/bin/sh\necho "$(basename "$(pwd -P)") $INHERITED $REPLACED"' > work/bin/tool; chmod +x work/bin/tool`).WantExit(0)
	agent := startAgent(s, `
  daemon: {command: 'echo up $SIMBA_NAME ${SIMBA_TOKEN:+token}; cat; echo trouble >&2; exec sleep 300'}
  delay: {fixed-delay: 100ms, command: 'echo >> delay; printf "run %d" $(wc -l < delay); exit 3'}
  rate: {fixed-rate: 1h, command: [echo, '$HOME *', '']}
  cron: {cron: '* * * * * *', zone: Asia/Tokyo, command: 'echo attempt $SIMBA_ATTEMPT at $SIMBA_SCHEDULED_AT'}
  shards: {partitions: 2, even: true, command: 'echo $SIMBA_PARTITION of $SIMBA_PARTITIONS; exec sleep 300'}
  sweeps: {partitions: 2, every: 1s, command: 'echo swept $SIMBA_PARTITION'}
  placed: {fixed-delay: 1h, command: [tool], directory: work, environment: {REPLACED: new, PATH: 'bin:${PATH}'}}
  hung: {fixed-delay: 1h, timeout: 100ms, command: [sleep, '300']}
  crashing: {command: 'echo $SIMBA_TOKEN >> terms; echo terms $(uniq terms | wc -l); exit 1'}
  unwanted: {enabled: false, command: 'echo unwanted'}
  programs: {cron: '@daily'}`, "")
	for _, line := range []string{
		"daemon | up daemon token\n", "daemon | trouble\n", "delay | run 2\n", "rate | $HOME * \n", "cron | attempt 1 at 2", "shards.0 | 0 of 2\n",
		"shards.1 | 1 of 2\n", "sweeps.1 | swept 1\n", "placed | work kept new\n", "stopped at its timeout", "crashing | terms 2\n",
	} {
		agent.AwaitOutput(line)
	}
	if sessions := s.Status().Sessions; len(sessions) != 1 {
		t.Errorf("the sessions are %+v", sessions)
	}
	agent.Signal(syscall.SIGTERM).WantExit(0).WantMessage("daemon | trouble\n", "name=unwanted", "name=programs")
	if out := agent.Stdout(); strings.Contains(out, "trouble") || strings.Contains(out, "unwanted") {
		t.Errorf("standard output is\n%s", out)
	}
	if left := s.Status(); len(left.Leases)+len(left.Sessions) > 0 {
		t.Errorf("left in the store: %+v", left)
	}
}

func TestAgentWritesLinesAsRecords(t *testing.T) {
	s := parallelSite(t)
	agent := startAgent(s, `
  a: {command: [sh, -c, 'echo "said \"so\""; echo trouble >&2; exec sleep 300']}`, listenFlags)
	if record := agent.AwaitRecord("trouble"); record.Name != "a" || record.Stream != "stderr" {
		t.Errorf("the record is %+v", record)
	}
	agent.AwaitOutput(`"msg":"said \"so\"","name":"a","stream":"stdout"}` + "\n")
	endpointsOf(t, agent).await("/metrics", 200, `simba_leadership{name="a"} 1`)
}

func TestAgentsHandOverEveryJob(t *testing.T) {
	s := parallelSite(t)
	first := startAgent(s, `
  one: {grace: 100ms, command: `+probeCommand(s, "-stubborn")+`}
  many: {partitions: 1, command: `+probeCommand(s)+`}`, "--lease-duration 3s --grace 1h")
	s.AwaitEntry("start", 2)
	second := startAgent(s, "", "--lease-duration 3s")
	s.AwaitSessions(2)

	awaitBothOn := func(agent *e2e.Process) {
		t.Helper()
		e2e.Await(t, "both jobs on "+agent.String(), func() bool {
			nodes := map[string]*e2e.Process{}
			for _, start := range s.Journal("start") {
				nodes[start.Name] = s.NodeOf(start)
			}
			return nodes["one"] == agent && nodes["many"] == agent
		})
	}
	first.Signal(syscall.SIGUSR1)
	awaitBothOn(second)
	second.Signal(syscall.SIGKILL).Wait()
	awaitBothOn(first)
}

func TestAgentStandsOnlyWhenItHasTheProgram(t *testing.T) {
	s := parallelSite(t)
	agent := startAgent(s, `
  late: {command: [./late]}
  other: {command: 'echo up; exec sleep 300'}`, "").AwaitOutput("other | up").AwaitOutput("cannot start here")
	if leases := s.Status("late").Leases; len(leases) > 0 {
		t.Errorf("the agent holds %+v", leases)
	}
	startAgent(s, "", "--check").WantExit(127).AwaitOutput("cannot run")
	s.Shell(`printf '#!/bin/sh\necho here' > new; chmod +x new; mv new late`).WantExit(0)
	agent.AwaitOutput("late | here")
}

func TestAgentThatIsSwitchedOffStaysUp(t *testing.T) {
	t.Parallel()
	for variable, sessions := range map[string]int{"SIMBA_ENABLED": 0, "SIMBA_SCHEDULING_ENABLED": 1} {
		s := e2e.NewSite(t)
		s.Env = append(s.Env, variable+"=false")
		agent := startAgent(s, "\n  a: {command: "+probeCommand(s)+"}", listenFlags)
		agent.AwaitRecord("no job runs")
		endpointsOf(t, agent).await("/actuator/health", 200, "UP")
		s.AwaitSessions(sessions)
		agent.Signal(syscall.SIGTERM).WantExit(0)
		s.WantEvents()
	}
}

func TestAgentRefusesABadFile(t *testing.T) {
	s := parallelSite(t)
	for jobs, texts := range map[string][]string{
		"a: {cron: '@daily'}":                                     {"no job", "command"},
		"a: {comand: x}":                                          {"comand", "command"},
		"a: {command: x, cron: '@daily', every: 1s}":              {`"a"`, "more than one schedule"},
		"a: {command: x, cron: '0 25 * * *'}":                     {`"a"`, "hour"},
		"a: {command: x, attempts: 2}":                            {`"a"`, "need a schedule"},
		"a: {command: x, even: true}":                             {`"a"`, "partitions"},
		"a: {command: x, cron: '${BILL_CRON:}'}":                  {`"a"`, "cron is empty"},
		"a: {command: x, every: 1h, timeout: 3600}":               {"timeout", "unit"},
		"a: {command: ['']}":                                      {`"a"`, "empty"},
		"[{name: a, command: x}, {name: a, command: x}]":          {`"a"`, "twice"},
		"{a: {command: x, partitions: 2}, '[a.1]': {command: x}}": {`"a.1"`, "partition"},
	} {
		startAgent(s, "\n  "+jobs, "").WantExit(64).WantMessage(texts...)
	}
}

func TestAgentRunsJobsOfAnyName(t *testing.T) {
	s := parallelSite(t)
	names := []string{"order/1..2", "Send E-mail", "отчёт[eu]", ".hidden.cron", "2027"}
	jobs := ""
	for _, name := range names {
		jobs += "\n  " + name + `: {every: 1s, command: 'echo "<$SIMBA_NAME>"'}`
	}
	agent := startAgent(s, jobs, "")
	for _, name := range names {
		agent.AwaitOutput(" | <" + name + ">\n")
		if holder := s.AwaitHolder(name); holder != agent {
			t.Errorf("%s is held by %v", name, holder)
		}
	}
}

func TestAgentCheckShowsWhatWouldRun(t *testing.T) {
	t.Parallel()
	s := e2e.NewSiteOn(t, "")
	s.Env = append(s.Env, "SPRING_PROFILES_ACTIVE=prod", "DB_PASSWORD=hunter2")
	s.Write("agent-prod.yaml", "simba.store: sqlite:prod.db")
	startAgent(s, `
  yearly report: {cron: '0 0 2 1 1 ? 2196-2199', zone: Asia/Tokyo, timeout: 1h, attempts: 3.0, command: ./report | mail ops}
  relay: {command: [echo, '${QUEUE:new orders}', '${DB_PASSWORD}'], environment: {A: hunter2}, grace: 20s, partitions: 2}
  old: {cron: '-', command: x}`, "--check").WantExit(0).WantOutput(`store sqlite:prod.db, lease 15s
files agent.yaml, agent-prod.yaml
profiles prod

"yearly report" runs by cron "0 0 2 1 1 ? 2196-2199"
  command      ./report | mail ops
  zone         Asia/Tokyo
  timeout      1h0m0s
  attempts     3
  grace        10s
  coming ticks
    2196-01-01T02:00:00+09:00
    2197-01-01T02:00:00+09:00
    2198-01-01T02:00:00+09:00

relay is kept running
  command      echo 'new orders' xxxxx
  environment  A
  partitions   2
  grace        20s

old is switched off
`, "")
}

func TestExampleAgentFile(t *testing.T) {
	t.Parallel()
	s := e2e.NewSiteOn(t, "")
	text, err := os.ReadFile("../../../../examples/agent/agent.yaml")
	if err != nil {
		t.Fatal(err)
	}
	s.Write("agent.yaml", string(text))
	check := startAgent(s, "", "--check").WantExit(0)
	for _, job := range []string{"relay", "heartbeat", "report", "billing"} {
		check.AwaitOutput("\n" + job + " ")
	}
	startAgent(s, "", "").AwaitOutput("relay | ").AwaitOutput("heartbeat | ").AwaitOutput("billing.3 | ").Signal(syscall.SIGTERM).WantExit(0)
}
