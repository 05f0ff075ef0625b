//go:build unix

package e2e_test

import (
	"encoding/json"
	"flag"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/cmd/simba/internal/status"
)

var restarts = flag.Int("restarts", 4, "how many agents to restart under a job that takes 2 s")

// seldom is a schedule with no tick during a test.
func seldom() string {
	_, spec := dailyAt(-2*time.Hour, time.UTC)
	return spec
}

func historyOf(t *testing.T, s *e2e.Site, name string) (history status.History) {
	t.Helper()
	if p := s.Run("history", name, "--json"); p.Ending() != "exit status 1" {
		if err := json.Unmarshal([]byte(p.WantExit(0).Stdout()), &history); err != nil {
			t.Fatal(err)
		}
	}
	return history
}

func awaitHistory(t *testing.T, s *e2e.Site, name, outcomes string) (history status.History) {
	t.Helper()
	e2e.Await(t, "the history "+outcomes, func() bool {
		var got []string
		history = historyOf(t, s, name)
		for _, run := range history {
			got = append(got, string(run.Outcome))
		}
		return strings.Join(got, " ") == outcomes
	})
	return history
}

// awaitNodes waits until an election has a leader and so many standbys, all of which have their signals in hand.
func awaitNodes(t *testing.T, s *e2e.Site, name string, standbys int) (election status.Election) {
	t.Helper()
	e2e.Await(t, "the nodes of "+name, func() bool {
		if elections := s.Status(name).Elections; len(elections) > 0 {
			election = elections[0]
		}
		return election.Leader != nil && len(election.Standbys) == standbys
	})
	return election
}

func TestEveryVerbOnAJob(t *testing.T) { checkVerbs(t, parallelSite(t)) }

// checkVerbs takes a job through every verb.
func checkVerbs(t *testing.T, s *e2e.Site) {
	for _, verb := range []string{"trigger", "pause", "resume", "history", "forget"} {
		s.Run(verb, "typo").WantExit(1).WantMessage("no such job")
	}
	s.Write("code", "0")
	start := func(host string) *e2e.Process {
		return s.Start("schedule", "bill", "--cron", seldom(), "--metadata", "host="+host, "--", "sh", "-c", `echo "$SIMBA_TRIGGERED" >> runs; exit $(cat code)`)
	}
	first := start("first")
	awaitNodes(t, s, "bill", 0)
	second := start("second")
	if e := awaitNodes(t, s, "bill", 1); e.Standbys[0].Host != "second" || e.Standbys[0].PID == "" || s.Status("bill").Leases[0].Since == nil {
		t.Errorf("status shows %s", s.Run("status", "--json").Stdout())
	}
	s.Run("trigger", "bill", "--wait", "--json").WantExit(0).WantOutput(`{"name":"bill","state":"completed"}`+"\n", "")

	s.Run("handover", "bill", "--to", "third").WantExit(1).WantMessage("no standby")
	s.Run("handover", "bill", "--to", "second").WantExit(0).AwaitOutput("on second since")
	s.Write("code", "3")
	s.Run("trigger", "bill", "--wait").WantExit(1).WantMessage("status 3")
	if runs := awaitHistory(t, s, "bill", "failed completed"); *runs[0].Host != "second" || !strings.Contains(runs[0].Why(), "status 3") || *runs[1].Host != "first" {
		t.Errorf("the history is\n%s", s.Run("history", "bill").Stdout())
	}
	e2e.Await(t, "the trouble", func() bool {
		return strings.Contains(s.Run("status", "bill", "--check").Stderr(), "the last run failed")
	})

	s.Run("pause", "bill", "--reason", "an audit").WantExit(0)
	s.Run("status", "bill").AwaitOutput("an audit")
	s.Run("trigger", "bill").WantExit(1).WantMessage("paused")
	s.Run("resume", "bill").WantExit(0)

	s.Run("drain", "second", "--wait").WantExit(0)
	if e := awaitNodes(t, s, "bill", 1); e.Leader.Host != "first" || !e.Standbys[0].Drained {
		t.Errorf("after the drain, status shows %+v", e)
	}
	s.Run("drain", "first", "--wait").WantExit(0).AwaitOutput("no other node can take it: bill")
	s.Run("undrain", "first").WantExit(0)
	s.Run("undrain", "second").WantExit(0)

	s.Run("forget", "bill").WantExit(1).WantMessage("stands for it")
	second.Signal(syscall.SIGTERM).WantExit(0)
	first.Signal(syscall.SIGTERM).WantExit(0)
	e2e.Await(t, "the trouble", func() bool {
		return strings.Contains(s.Run("status", "bill", "--check").Stderr(), "lost all its nodes")
	})
	s.Run("forget", "bill").WantExit(0)
	if left := s.Status("bill"); !left.IsEmpty() {
		t.Errorf("after forget, status shows %+v", left)
	}
	s.Shell("cat runs").WantOutput("1\n1\n", "")
}

func TestAPauseHoldsForOnce(t *testing.T) {
	s := parallelSite(t)
	once := func(flags ...string) *e2e.Process {
		return s.Run(slices.Concat([]string{"once", "job", "--cron", "* * * * * *", "--zone", "UTC"}, flags, []string{"-c", "echo ran"})...)
	}
	once().WantOutput("ran\n", "")
	s.Run("pause", "job").WantExit(0)
	once().WantExit(0).WantOutput("", "")
	once("--force").WantExit(1).WantMessage("paused")
	s.Run("resume", "job").WantExit(0)
	once("--force").WantOutput("ran\n", "")
}

func TestTermLetsARunFinishAndOtherStopsDoNot(t *testing.T) {
	for name, c := range map[string]struct {
		flags   string
		then    syscall.Signal
		outcome string
	}{
		"the run ends":            {flags: "--finish-timeout 1h", outcome: "completed"},
		"the finish timeout ends": {flags: "--finish-timeout 200ms", outcome: "interrupted"},
		"a second TERM":           {flags: "--finish-timeout 1h", then: syscall.SIGTERM, outcome: "interrupted"},
		"INT":                     {flags: "--finish-timeout 1h", then: syscall.SIGINT, outcome: "interrupted"},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallelSite(t)
			const script = `echo under way; until test -e go; do sleep 0.05; done`
			node := s.Start(slices.Concat([]string{"schedule", "job", "--cron", seldom()}, strings.Fields(c.flags), []string{"--", "sh", "-c", script})...)
			awaitNodes(t, s, "job", 0)
			s.Run("trigger", "job").WantExit(0)
			awaitHistory(t, s, "job", "running")
			node.AwaitOutput("under way").Signal(syscall.SIGTERM)
			if c.outcome == "completed" {
				node.AwaitOutput("letting runs finish")
				s.Write("go", "")
			} else if c.then != 0 {
				node.AwaitOutput("letting runs finish").Signal(c.then)
			}
			node.WantExit(0).WantMessage("run started", "run ended", "duration=")
			awaitHistory(t, s, "job", c.outcome)
		})
	}
}

func TestRollingRestartsCutAndDoubleNoRun(t *testing.T) {
	s := parallelSite(t)
	const period = 4 * time.Second
	probe, _ := json.Marshal(s.Probe("-for", "2s")[1:])
	s.Write("agent.yaml", "simba:\n  finish-timeout: 1m\n  jobs:\n    tick: {every: 4s, command: "+string(probe)+"}\n")
	start := func() *e2e.Process { return s.Start("agent", "--config", "agent.yaml", "--log-format", "json") }
	nodes := []*e2e.Process{start(), start()}
	s.AwaitEntry("start", 1)
	for i := range *restarts {
		awaitNodes(t, s, "tick", 1)
		nodes[i].Signal(syscall.SIGTERM).WantExit(0)
		nodes = append(nodes, start())
		s.AwaitEntry("start", i/2+2)
	}
	awaitNodes(t, s, "tick", 1)
	var missed int
	for _, node := range nodes[*restarts:] {
		node.Signal(syscall.SIGTERM).WantExit(0)
	}
	// Only a machine that stalls for a whole period makes a tick miss, and that is then said.
	for _, node := range nodes {
		for _, record := range node.Log("ticks missed") {
			missed += int(record.Tick.Sub(record.First)/period) + 1
		}
	}
	starts := s.Journal("start")
	ticks := int(starts[len(starts)-1].Tick.Sub(starts[0].Tick)/period) + 1
	t.Logf("%d restarts: %d runs of %d ticks, %d missed", *restarts, len(starts), ticks, missed)
	distinct := slices.CompactFunc(slices.Clone(starts), func(a, b e2e.Entry) bool { return a.Tick.Equal(b.Tick) })
	if len(distinct) != len(starts) || len(starts)+missed < ticks || len(s.Journal("terminated")) > 0 || len(s.Journal("exit")) != len(starts) {
		t.Error("a run was doubled, lost or cut")
	}
}

func TestAHungLeaderStepsDown(t *testing.T) {
	s := parallelSite(t)
	start := func(host string) *e2e.Process {
		return s.Start(append(strings.Fields("run relay --grace 200ms --health-interval 2s --health-failures 2 --metadata host="+host+listenFlags),
			append([]string{"--health-cmd", `test ! -e hung-` + host + ` && test "$SIMBA_NAME" = relay`}, s.Probe()...)...)...)
	}
	first := start("a")
	probe := s.AwaitEntry("start", 1)
	second := start("b")
	awaitNodes(t, s, "relay", 1)
	_ = syscall.Kill(probe.PID, syscall.SIGSTOP)
	s.Write("hung-a", "")
	first.AwaitRecord("health check failed")
	e2e.Await(t, "the successor", func() bool {
		return slices.ContainsFunc(s.Journal("start"), func(e e2e.Entry) bool { return e.Node == second.Node })
	})
	e2e.Await(t, "the failure in the history", func() bool { return strings.Contains(s.Run("history", "relay").Stdout(), "health check failed") })
	s.Run("run", "a", "--health-cmd", "", "--", "true").WantExit(64).WantMessage("needs a command")
}

func TestElectAnswersALoadBalancer(t *testing.T) {
	s := parallelSite(t)
	s.Run("elect", "web").WantExit(64).WantMessage("--listen")
	first := s.Start(strings.Fields("elect web --metadata host=a" + listenFlags)...)
	leader := endpointsOf(t, first)
	leader.await("/leader/web", 200, `"leader":true,"token":`)
	standby := endpointsOf(t, s.Start(strings.Fields("elect web --metadata host=b"+listenFlags)...))
	standby.await("/leader/web", 503, `"host":"a"`)
	standby.await("/leader/other", 503, `"holder":null`)

	asked := time.Now()
	leader.await("/leader/web", 200, `"remainingMillis":2000`)
	first.Signal(syscall.SIGTERM)
	standby.await("/leader/web", 200, `"leader":true`)
	if took := time.Since(asked); took < 2*time.Second {
		t.Errorf("another node led %v after this one had promised 2 s", took)
	}
	first.WantExit(0)
}
