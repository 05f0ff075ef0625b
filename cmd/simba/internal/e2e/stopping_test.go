//go:build unix

package e2e_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

func TestSignalsArePassedOnOnce(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT} {
		for _, verb := range []string{"lock", "run"} {
			s := e2e.NewSite(t)
			p := s.StartProbe(verb+" a", "-exit", "3", "-linger", "50ms")
			s.AwaitEntry("start", 1)
			p.Signal(sig).WantExit(3)
			s.WantEvents("start", sig.String(), "exit")
		}
	}
}

func TestHangupIsPassedOnAndNothingMore(t *testing.T) {
	s := parallelSite(t)
	leader := s.StartProbe("run a --grace 0s")
	s.AwaitEntry("start", 1)
	standby := s.StartProbe("run a")
	s.AwaitSessions(2)
	standby.Signal(syscall.SIGHUP)
	for n := range 2 {
		leader.Signal(syscall.SIGHUP)
		s.AwaitEntry("hangup", n+1)
	}
	s.WantEvents("start", "hangup", "hangup")
	leader.Signal(syscall.SIGTERM)
	if next := s.AwaitEntry("start", 2); next.Node != standby.Node {
		t.Errorf("the standby did not take over: %+v", next)
	}
}

func TestLeaseIsRenewedThroughAGraceThatOutlastsIt(t *testing.T) {
	s := parallelSite(t)
	holder := s.StartProbe("lock a --lease-duration 4s --renew-interval 300ms --loss-grace 200ms --grace 5s", "-stubborn")
	s.AwaitEntry("start", 1)
	s.StartProbe("lock a")
	began := time.Now()
	holder.Signal(syscall.SIGTERM).WantExit(137)
	if took := s.AwaitEntry("start", 2).At.Sub(began); took < 5*time.Second {
		t.Errorf("the next command started after %v, within the grace", took)
	}
}

func TestLeftoversAreStoppedBeforeTheRelease(t *testing.T) {
	s := parallelSite(t)
	var all []*e2e.Process
	for range 3 {
		all = append(all, s.StartProbe("run a --grace 300ms", "-stubborn", "-for", "0", "-exit", "4"))
	}
	for _, p := range all {
		p.WantExit(4)
	}
	if gap := s.AwaitEntry("start", 2).At.Sub(s.AwaitEntry("exit", 1).At); gap < 300*time.Millisecond {
		t.Errorf("the leftover child had %v, less than its grace", gap)
	}
}

func TestLostLockIsExit75EvenIfTheCommandSucceeds(t *testing.T) {
	s := parallelSite(t)
	holder := s.StartProbe("lock a --lease-duration 3s --loss-grace 1s")
	start := s.AwaitEntry("start", 1)
	holder.Signal(syscall.SIGSTOP)
	s.AwaitGone(start)
	holder.Signal(syscall.SIGCONT).WantExit(75).WantMessage("lost")
	s.WantEvents("start", "terminated", "exit")
}

func TestCommandThatEndsInTimeKeepsItsStatusThoughSimbaWasFrozen(t *testing.T) {
	t.Parallel()
	var holders []*e2e.Process
	for _, verb := range []string{"lock", "run"} {
		// With stores of their own, neither can block the other by freezing in a write.
		s := e2e.NewSite(t)
		holders = append(holders, s.StartProbe(verb+" a --lease-duration 10s", "-exit", "3"))
		start := s.AwaitEntry("start", 1)
		s.NodeOf(start).Signal(syscall.SIGSTOP)
		signalPID(t, -start.PID, syscall.SIGINT)
	}
	// No lease outlasts its duration.
	time.Sleep(10 * time.Second)
	for _, holder := range holders {
		holder.Signal(syscall.SIGCONT).WantExit(3)
	}
}

func TestLossIsFinalThoughAKeepAliveThenSucceeds(t *testing.T) {
	s := parallelSite(t)
	leader := s.StartProbe("run a --lease-duration 10s --renew-interval 500ms --loss-grace 7s", "-stubborn")
	first := s.AwaitEntry("start", 1)
	session := s.Status().Sessions[0].ID
	leader.Signal(syscall.SIGSTOP)
	s.AwaitEntry("terminated", 1)
	leader.Signal(syscall.SIGCONT)
	if second := s.AwaitEntry("start", 2); second.Token <= first.Token {
		t.Errorf("the command was started again with token %d after %d", second.Token, first.Token)
	}
	if s.Status().Leases[0].Session != session {
		t.Error("the session did not survive, so the keep-alive cannot have succeeded")
	}
}

func TestKillingSimbasWholeGroupSparesTheGuard(t *testing.T) {
	s := parallelSite(t)
	holder := s.StartProbe("lock a")
	s.AwaitEntry("start", 1)
	signalPID(t, -holder.PID(), syscall.SIGKILL)
	holder.Wait()
	s.WantEvents("start", "terminated", "exit")
}

func TestKilledGuardTakesTheCommandWithIt(t *testing.T) {
	s := parallelSite(t)
	holder := s.StartProbe("lock a", "-stubborn")
	start := s.AwaitEntry("start", 1)
	s.StartProbe("lock a")
	s.AwaitSessions(2)
	signalPID(t, start.Guard, syscall.SIGKILL)
	holder.WantExit(137).WantMessage("guard")
	s.AwaitEntry("start", 2)
}

func TestFrozenGuardStillStopsTheCommand(t *testing.T) {
	s := parallelSite(t)
	holder := s.StartProbe("lock a --grace 1s", "-stubborn")
	signalPID(t, s.AwaitEntry("start", 1).Guard, syscall.SIGSTOP)
	holder.Signal(syscall.SIGTERM).WantExit(137)
	s.WantEvents("start", "terminated")
}

func TestStepDown(t *testing.T) {
	s := parallelSite(t)
	first := s.StartProbe("run a --lease-duration 4s --renew-interval 300ms --loss-grace 200ms", "-linger", "100ms")
	s.AwaitEntry("start", 1)
	second := s.StartProbe("run a")
	s.AwaitSessions(2)
	first.Signal(syscall.SIGUSR1)
	if next := s.AwaitEntry("start", 2); next.Node != second.Node {
		t.Fatalf("the node that stepped down leads again: %+v", next)
	}
	second.Signal(syscall.SIGTERM).WantExit(0)
	s.AwaitEntry("start", 3)
	s.WantEvents("start", "terminated", "exit", "start", "terminated", "exit", "start")
}

func TestAStopDuringABurstStartsEveryClaimedTick(t *testing.T) {
	s := parallelSite(t)
	node := s.Start("schedule", "a", "--partitions", "24", "--cron", "* * * * * *", "--log-format", "json", "--log-level", "debug", "--", "true")
	node.AwaitRecord("starting the command")
	node.Signal(syscall.SIGTERM).WantExit(0)
	if claimed, ran := len(node.Log("starting the command")), len(node.Log("the command ended")); ran != claimed {
		t.Errorf("%d ticks were claimed, and %d commands ran", claimed, ran)
	}
}

func signalPID(t *testing.T, pid int, sig syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pid, sig); err != nil {
		t.Fatal(err)
	}
}
