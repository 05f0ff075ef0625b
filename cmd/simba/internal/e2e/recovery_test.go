//go:build unix

package e2e_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func TestRedisAsItComesIsKilledAndRestarted(t *testing.T) {
	t.Parallel()
	const lease = " --lease-duration 6s"
	redis := testserver.StartForTest(t, testserver.Redis())
	s := e2e.NewSiteOn(t, testserver.RedisURL(redis))

	// Even the first use waits, since a server that has just started may have lost everything.
	s.StartProbe("lock job -n -E 0"+lease).WantExit(69).WantMessage("grants nothing for another", "recovery-wait=0")
	if recovery := s.Status().Recovery; recovery == nil || recovery.Cause != backend.CauseEmptyStart {
		t.Errorf("status shows the recovery %+v", recovery)
	}
	holder := s.StartProbe("lock job --connect-timeout 3s --renew-interval 3s"+lease, "-stubborn")
	first := s.AwaitEntry("start", 1)
	holder.AwaitOutput("waiting for the store to recover")
	_, spec := dailyAt(0, time.UTC)
	startOnce(s, spec, lease, "--", "echo", "ran").WantExit(0).WantOutput("ran\n", "")

	if err := redis.Kill(); err != nil {
		t.Fatal(err)
	}
	if err := redis.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}
	newcomer, late := s.StartProbe("lock job"+lease, "-for", "0s"), startOnce(s, spec, lease, "--", "echo", "again")
	holder.WantExit(75)
	newcomer.WantExit(0)
	if next := s.AwaitEntry("start", 2); next.Token <= first.Token {
		t.Errorf("token %d came after %d", next.Token, first.Token)
	}
	if late.WantExit(75).WantMessage("may have run already", "--force"); late.Stdout() != "" {
		t.Errorf("the tick ran again: %s", late.Stdout())
	}
}

func TestTheSQLiteFileIsDeleted(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "simba.db")
	s := e2e.NewSiteOn(t, "sqlite:"+path)
	leader := s.StartProbe("run job --lease-duration 3s")
	first := s.AwaitEntry("start", 1)
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	leader.AwaitOutput("reason=session_expired").AwaitOutput("waiting for the store to recover")
	if next := s.AwaitEntry("start", 2); next.Token <= first.Token {
		t.Errorf("token %d came after %d", next.Token, first.Token)
	}
	// A longer lease than the leader's would lengthen the wait.
	s.Run("lock", "job", "-n", "--lease-duration", "3s", "--", "true").WantExit(1)
}
