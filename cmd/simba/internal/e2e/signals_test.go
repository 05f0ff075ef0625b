//go:build unix

package e2e_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

func TestOtherSignalsArePassedOn(t *testing.T) {
	const script = `for s in USR1 USR2 WINCH ALRM ABRT; do trap "echo got-$s" $s; done; ulimit -c 0; echo ready; while :; do sleep 300 & wait; done`
	for _, args := range []string{"lock a", "once a --force", "run a", "run a --partitions 1"} {
		t.Run(args, func(t *testing.T) {
			s := parallelSite(t)
			// On a terminal the guard is in the command's group, and must survive them all.
			p := s.StartOnTerminal(e2e.Binary(), append(strings.Fields(args), "--", "sh", "-c", script)...).AwaitOutput("ready")
			for name, sig := range map[string]syscall.Signal{
				"USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2, "WINCH": syscall.SIGWINCH, "ALRM": syscall.SIGALRM, "ABRT": syscall.SIGABRT,
			} {
				if sig != syscall.SIGUSR1 || !strings.HasPrefix(args, "run") {
					p.Signal(sig).AwaitOutput("got-" + name)
				}
			}
		})
	}
}

func TestOtherSignalsLeaveAStandbyAlone(t *testing.T) {
	s := parallelSite(t)
	holder := s.StartProbe("lock a")
	s.AwaitEntry("start", 1)
	standby, waiter := s.StartProbe("run a", "-for", "0"), s.StartProbe("lock a", "-for", "0")
	s.AwaitSessions(3)
	standby.Signal(syscall.SIGUSR2).Signal(syscall.SIGWINCH).Signal(syscall.SIGALRM).Signal(syscall.SIGABRT)
	waiter.Signal(syscall.SIGWINCH)
	holder.Signal(syscall.SIGTERM)
	standby.WantExit(0)
	waiter.WantExit(0)
	s.AwaitEntry("start", 3)
}

func TestCtrlCStopsTheCallerToo(t *testing.T) {
	needs(t, "bash")
	const (
		sleeps = ` sh -c 'echo "run"ning; exec sleep 300'`
		// reads has taken the terminal by the time that it says so.
		reads   = ` sh -c 'read line; echo "run"ning; exec sleep 300'`
		handles = ` sh -c 'trap "exit 0" INT; read line; echo "run"ning; while :; do sleep 0.01; done'`
		leaves  = ` bash -c 'read line; : > >(while kill -0 $$ 2>/dev/null; do sleep 0.01; done; echo "run"ning; exec sleep 300)'`
	)
	for _, line := range []string{
		"simba lock a" + sleeps,
		"simba lock a" + reads,
		"simba lock a" + handles,
		"simba lock a --grace 20s" + leaves,
		"simba lock b simba lock a" + reads,
		"simba once a --force --" + handles,
		"simba run a --" + handles,
		"simba schedule a --fixed-delay 1h --" + sleeps,
	} {
		loop := "for i in 1 2; do " + line + "; touch deployed; done"
		wantStopped := func(t *testing.T, s *e2e.Site) {
			s.Shell("test ! -e deployed").WantExit(0)
			if leases := s.Status().Leases; len(leases) > 0 {
				t.Errorf("still held: %+v", leases)
			}
		}
		t.Run("script/"+line, func(t *testing.T) {
			s := parallelSite(t)
			s.StartOnTerminal("bash", "-c", loop).Type("\n").AwaitOutput("running").Type(ctrlC).WantSignal(syscall.SIGINT)
			wantStopped(t, s)
		})
		t.Run("prompt/"+line, func(t *testing.T) {
			s := parallelSite(t)
			s.Env = append(s.Env, "PS1=status-$?> ")
			s.StartOnTerminal("bash", "--norc", "--noediting", "-i").AwaitOutput("status-0>").
				Type(loop + "\n\n").AwaitOutput("running").Type(ctrlC).AwaitOutput("status-130>")
			wantStopped(t, s)
		})
	}
}

func TestACrashIsLoggedWithItsSignal(t *testing.T) {
	s := parallelSite(t)
	crash := []string{"--", "sh", "-c", "ulimit -c 0; kill -SEGV $$"}
	s.Run(append([]string{"run", "a"}, crash...)...).WantExit(139).WantMessage("ERROR", "crashed with SIGSEGV")
	s.Start(append([]string{"run", "b", "--partitions", "1"}, crash...)...).AwaitOutput("crashed with SIGSEGV")
	s.Run("run", "a", "--", "sh", "-c", "exit 139").WantExit(139).WantMessage("exited with status 139")
}
