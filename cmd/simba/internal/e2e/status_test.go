//go:build unix

package e2e_test

import (
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

func TestStatus(t *testing.T) { checkStatus(t, parallelSite(t), true) }

// checkStatus needs a store that nobody has used.
func checkStatus(t *testing.T, s *e2e.Site, knowsRemaining bool) {
	s.Run("status", "--json").WantExit(0).WantOutput(`{"leases":[],"sessions":[],"groups":[],"jobs":[]}`+"\n", "")

	const note = "a,b=\x1b[31m"
	holder := s.Start(append([]string{"lock", "solo", "--metadata", "note=" + note}, s.Probe()...)...)
	token := s.AwaitEntry("start", 1).Token
	member := s.StartProbe("run shards --partitions 2")
	s.AwaitEntry("start", 3)

	all := s.Status()
	if len(all.Leases) != 3 || len(all.Sessions) != 2 || len(all.Groups) != 1 || *all.Groups[0].Members[0].Partitions != 2 {
		t.Errorf("status is %+v, want 3 leases, 2 sessions and a group of 2 partitions", all)
	}
	one := s.Status("solo")
	if len(one.Leases) != 1 || len(one.Sessions) != 1 || len(one.Groups) != 0 {
		t.Fatalf("status of one name is %+v", one)
	}
	if lease := one.Leases[0]; lease.Token != token || lease.Session != one.Sessions[0].ID || (lease.RemainingMillis != nil) != knowsRemaining ||
		lease.Metadata["note"] != note || lease.Metadata["pid"] != strconv.Itoa(holder.PID()) {
		t.Errorf("the lease is %+v", lease)
	}
	if text := s.Run("status").WantExit(0).Stdout(); !strings.Contains(text, "shards.1") || !strings.Contains(text, strconv.Quote(note)) {
		t.Errorf("status printed\n%s", text)
	}

	watcher := s.Start("status", "--watch").AwaitOutput("solo")
	holder.Signal(syscall.SIGTERM).WantExit(0)
	member.Signal(syscall.SIGTERM).WantExit(0)
	watcher.AwaitOutput("No lease is held.").Signal(syscall.SIGINT).WantExit(0)
}
