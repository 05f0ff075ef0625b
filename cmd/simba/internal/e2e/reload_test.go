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

func awaitFile(t *testing.T, s *e2e.Site, name, text string) {
	t.Helper()
	e2e.Await(t, name+" to hold "+text, func() bool {
		content, _ := os.ReadFile(s.Path(name))
		return strings.Contains(string(content), text)
	})
}

func TestHangupReloadsOnlyWhatChanged(t *testing.T) {
	s := parallelSite(t)
	probe, _ := json.Marshal(s.Probe()[1:])
	write := func(jobs ...string) {
		s.Write("agent.yaml", "simba:\n  jobs:\n    "+strings.ReplaceAll(strings.Join(jobs, "\n    "), "PROBE", string(probe))+"\n")
	}
	write("steady: {command: PROBE}", "edited: {command: PROBE}", "dropped: {command: PROBE}")
	node := s.Start("agent", "--config", "agent.yaml", "--log-format", "json")
	s.AwaitEntry("start", 3)

	write("steady: {command: PROBE, grase: 1s}")
	node.Signal(syscall.SIGHUP).AwaitRecord("not reloaded")
	node.AwaitOutput("did you mean grace")
	write("added: {command: PROBE}", "edited: {command: PROBE, environment: {A: b}}", "steady: {command: PROBE}")
	node.Signal(syscall.SIGHUP).AwaitOutput(`"changed":["added","edited"],"removed":["dropped"]`)
	s.AwaitEntry("start", 5)
	s.AwaitEntry("exit", 2)
	for _, entry := range s.Journal() {
		if entry.Event == "hangup" || entry.Name == "steady" && entry.Event != "start" {
			t.Errorf("the journal has %+v", entry)
		}
	}
	node.Signal(syscall.SIGTERM).WantExit(0)
}

func TestDefaultsHooksAndKeptOutput(t *testing.T) {
	s := parallelSite(t)
	s.Write("agent.yaml", `
simba:
  defaults:
    attempts: 2
    zone: Asia/Tokyo
    timeout: 1h
    environment: {WHO: everyone}
    on-failure: echo "$SIMBA_NAME $SIMBA_SCHEDULED_AT $SIMBA_STATUS $SIMBA_OUTPUT" > failed
    on-success: echo "$SIMBA_NAME $SIMBA_STATUS $WHO $SIMBA_OUTPUT" > succeeded
  jobs:
    loud: {cron: "0 0 29 2 *", keep-output: true, command: 'echo "for $WHO"; exit 3'}
    quiet: {fixed-delay: 1h, environment: {WHO: me}, command: 'echo a "secret" $(true)'}
`)
	s.Run("agent", "--config", "agent.yaml", "--check").WantExit(0).AwaitOutput("Asia/Tokyo").AwaitOutput("attempts     2")
	node := s.Start("agent", "--config", "agent.yaml")
	awaitFile(t, s, "succeeded", "quiet 0 me a secret\n")
	awaitNodes(t, s, "loud", 0)
	s.Run("trigger", "loud", "--at", "2024-02-29T00:00:00+09:00", "--wait").WantExit(1)
	awaitFile(t, s, "failed", "loud 2024-02-28T15:00:00Z 3 for everyone\n")
	if loud, quiet := awaitHistory(t, s, "loud", "failed"), awaitHistory(t, s, "quiet", "completed"); loud[0].Output != "for everyone\n" || quiet[0].Output != "" {
		t.Errorf("the outputs that were kept are %q and %q", loud[0].Output, quiet[0].Output)
	}
	node.Signal(syscall.SIGTERM).WantExit(0)

	for text, message := range map[string]string{
		"defaults: {cron: '@daily'}": "for each job to give", "defaults: {timeuot: 1s}": "did you mean timeout", "defaults: {on-failure: [a, b]}": "one value",
	} {
		s.Write("bad.yaml", "simba:\n  jobs: {a: {command: 'true'}}\n  "+text)
		s.Run("agent", "--config", "bad.yaml").WantExit(64).WantMessage(message)
	}
}

func TestACrontabRunsAsItIs(t *testing.T) {
	s := parallelSite(t)
	s.Write("crontab", "MAILTO=ops\nWHO=\"the team\"\n@reboot true\n# name: greet\n0 0 29 2 * (cat; echo \"$WHO 100\\%\") > \"$HOME/out\"%Dear%all,\n")
	s.Run("agent", "--crontab", "crontab", "--check").WantExit(0).WantMessage("MAILTO", "@reboot").AwaitOutput(`greet runs by cron "0 0 29 2 *"`)
	node := s.Start("agent", "--crontab", "crontab")
	awaitNodes(t, s, "greet", 0)
	s.Run("trigger", "greet", "--wait").WantExit(0)
	awaitFile(t, s, "out", "Dear\nall,\nthe team 100%\n")

	s.Write("crontab", "# name: other\n0 0 29 2 * true\n")
	node.Signal(syscall.SIGHUP)
	awaitNodes(t, s, "other", 0)
	node.Signal(syscall.SIGTERM).WantExit(0)
}
