//go:build unix

package e2e_test

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/internal/engine/calendar"
)

func TestTwoHundredLocksLoseNoUpdate(t *testing.T) {
	s := e2e.NewSite(t)
	s.Shell(": > tokens; echo 0 > count").WantExit(0)
	const update = `read n < count; echo $SIMBA_TOKEN >> tokens; echo $((n + 1)) > count`
	var lanes []*e2e.Process
	for range 20 {
		lanes = append(lanes, s.StartCommand(s.Command("sh", "-ec", `for i in 0 1 2 3 4 5 6 7 8 9; do simba lock count -c "$0"; done`, update)))
	}
	// Patience applies to each turn, since all of them can take long under load.
	for turn := range 200 {
		e2e.Await(t, "the next turn", func() bool {
			tokens, _ := os.ReadFile(s.Path("tokens"))
			return strings.Count(string(tokens), "\n") > turn
		})
	}
	for _, lane := range lanes {
		lane.WantExit(0).WantOutput("", "")
	}
	s.Shell("cat count; sort -cnu tokens").WantExit(0).WantOutput("200\n", "")
	if left := s.Status(); len(left.Leases)+len(left.Sessions) > 0 {
		t.Errorf("left in the store: %+v", left)
	}
}

func TestCommandGetsEverythingUnchanged(t *testing.T) {
	s := parallelSite(t)
	s.Run("lock", "a", "--", "printf", "[%s]", "", "$HOME *", "--", "-n", "\xff\n").WantExit(0).WantOutput("[][$HOME *][--][-n][\xff\n]", "")
	s.Shell(`echo in | simba lock a -c 'cat; echo err >&2; exit 7'`).WantExit(7).WantOutput("in\n", "err\n")
	s.Shell(`SIMBA_PARTITION=3 SIMBA_WHATEVER=x simba lock b -c 'echo $SIMBA_NAME ${SIMBA_TOKEN:+token} $SIMBA_WHATEVER $SIMBA_PARTITION'`).
		WantOutput("b token x\n", "")
	s.Shell(`simba lock a -c 'for fd in 3 5 9; do echo $fd >&$fd; done; (: <&4 || : >&6) 2>/dev/null || echo closed' 3>&1 5>&1 9>&1`).
		WantOutput("3\n5\n9\nclosed\n", "")
	s.Shell(`nohup simba lock a -c 'kill -HUP $$; echo survived'`).WantOutput("survived\n", "")
	s.Run("lock", "a", "-c", "kill -KILL $$").WantExit(137).WantOutput("", "")
}

func TestNoShellOrPathIsNeeded(t *testing.T) {
	s := parallelSite(t)
	s.Env = append(s.Env, "PATH=", "SHELL=/nonexistent")
	s.Run("lock", "a", "--", e2e.Binary(), "version").WantExit(0).AwaitOutput("simba ")
}

func TestCommandThatCannotRun(t *testing.T) {
	s := parallelSite(t)
	s.Shell("echo true > plain").WantExit(0)
	for program, code := range map[string]int{"no-such-program": 127, "./missing": 127, "./plain": 126, "/": 126} {
		for _, verb := range []string{"lock", "run"} {
			s.Run(verb, "a", "--", program).WantExit(code).WantMessage(strconv.Quote(program))
		}
	}
	s.Run("lock", "-n", "a", "--", "true").WantExit(0)
}

func TestHeldLock(t *testing.T) {
	s := parallelSite(t)
	holder := s.StartProbe("lock a")
	s.AwaitEntry("start", 1)
	for args, code := range map[string]int{"-n a": 1, "a -w 0": 1, "a -w 0.001": 1, "a -w 50ms -E 9": 9, "-nE0 a": 0} {
		s.StartProbe("lock --quiet "+args).WantExit(code).WantOutput("", "")
	}
	began := time.Now()
	if s.StartProbe("lock a -w 0.5").WantExit(1); time.Since(began) < 500*time.Millisecond {
		t.Error("-w 0.5 gave up early")
	}
	s.Run("lock", "-n", "A", "-w", "0.001", "--", "true").WantExit(0)

	waiter := s.StartProbe("lock a -w 60", "-for", "0", "-exit", "3")
	s.AwaitSessions(2)
	holder.Signal(syscall.SIGTERM).WantExit(0)
	waiter.WantExit(3)
	s.WantEvents("start", "terminated", "exit", "start", "exit")
}

func TestSignalEndsAWaiter(t *testing.T) {
	s := parallelSite(t)
	s.StartProbe("lock a")
	s.AwaitEntry("start", 1)
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT} {
		waiter, standby := s.StartProbe("lock a"), s.StartProbe("run a")
		s.AwaitSessions(3)
		if waiter.Signal(sig).WantOutput("", ""); sig == syscall.SIGINT {
			waiter.WantSignal(sig)
		} else {
			waiter.WantExit(128 + int(sig))
		}
		standby.Signal(sig).WantExit(0)
		s.AwaitSessions(1)
	}
	s.WantEvents("start")
}

func TestLockSaysWhoHoldsTheName(t *testing.T) {
	s := parallelSite(t)
	began := time.Now().Truncate(time.Second)
	holder := s.StartProbe("lock a --metadata host=web-1")
	start := s.AwaitEntry("start", 1)
	who := `"a" is held by pid ` + strconv.Itoa(holder.PID()) + " on web-1 since "
	for _, flags := range []string{"-n", "-w 0.01"} {
		_, rest, _ := strings.Cut(s.StartProbe("lock a "+flags).WantExit(1).WantMessage(who).Stderr(), who)
		stamp, _, _ := strings.Cut(rest, ",")
		if since, err := time.Parse(time.RFC3339, stamp); err != nil || since.Before(began) || since.After(start.At) {
			t.Errorf("held since %q, want a time from %v to %v", stamp, began, start.At)
		}
	}

	inCron, quiet := s.Start("lock", "a", "true"), s.StartOnTerminal(e2e.Binary(), "lock", "--quiet", "a", "true")
	s.AwaitSessions(3)
	verbose := s.Start("lock", "--verbose", "a", "true").AwaitOutput("waiting: " + who)
	watched := s.StartOnTerminal(e2e.Binary(), "lock", "a", "true").AwaitOutput("waiting: " + who)
	holder.Signal(syscall.SIGTERM)
	inCron.WantExit(0).WantOutput("", "")
	quiet.WantExit(0).WantOutput("", "")
	verbose.WantExit(0).WantMessage("using the store", "getting the lock took")
	watched.WantExit(0)
}

func TestMaxTime(t *testing.T) {
	s := parallelSite(t)
	const obliging = `trap 'exit 0' TERM; sleep 300 & wait`
	s.Run("lock", "a", "--max-time", "0.1", "-c", obliging).WantExit(124).WantMessage("--max-time of 100ms")
	s.Run("lock", "a", "--max-time", "100ms", "--grace", "100ms", "-c", `trap '' TERM; sleep 300`).WantExit(124)
	s.Run("lock", "a", "--max-time", "100ms", "--grace", "1h", "-c", `sleep 300 &`).WantExit(124)
	s.Run("lock", "a", "-n", "--max-time", "1h", "-c", "exit 3").WantExit(3).WantOutput("", "")
	tick, spec := dailyAt(0, time.UTC)
	startOnce(s, spec, "--max-time 100ms", "-c", obliging).WantExit(124).WantMessage("--max-time")
	wantOutcome(t, s, "nightly", tick, calendar.Failed)
}
