//go:build unix

package e2e_test

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/cmd/simba/internal/status"
)

// checkNames takes names from data through a lock, a group, a job, status and release.
func checkNames(t *testing.T, s *e2e.Site) {
	const awkward = `/run/lock/{o'brien}\ "отчёт" $1 *?[%_] ann@example.com`
	long := strings.Repeat("я", 500)
	for i, name := range []string{awkward, long} {
		holder := s.Start(append([]string{"lock", name, "--lease-duration", "30s", "--renew-interval", "500ms"}, s.Probe()...)...)
		token := strconv.FormatInt(s.AwaitEntry("start", i+1).Token, 10)
		s.Run("lock", name, "-n", "--", "true").WantExit(1)
		s.Run("lock", name+"x", "-n", "--", "printenv", "SIMBA_NAME").WantExit(0).WantOutput(name+"x\n", "")
		if leases := s.Status(name).Leases; len(leases) != 1 || leases[0].Name != name {
			t.Fatalf("the status of %q has the leases %+v", name, leases)
		}
		all := s.Status().Leases
		at := slices.IndexFunc(all, func(l status.Lease) bool { return strconv.FormatInt(l.Token, 10) == token })
		if at < 0 || !strings.HasPrefix(all[at].Name, name[:40]) {
			t.Fatalf("status shows %q among %+v", name, all)
		}
		s.Run("release", all[at].Name, "--token", token).WantExit(0)
		holder.WantExit(75)
	}

	// The second is stored as it is, but leaves no room for the suffix of partition 10.
	for i, name := range []string{awkward, strings.Repeat("g", 126)} {
		member := s.Start(append([]string{"run", name, "--partitions", "11"}, s.Probe()...)...)
		s.AwaitEntry("start", 2+11*(i+1))
		for _, shown := range []status.Status{s.Status(name), s.Status()} {
			shown.Groups = slices.DeleteFunc(shown.Groups, func(g status.Group) bool { return len(g.Members) == 0 })
			if len(shown.Groups) != 1 || shown.Groups[0].Name != name || *shown.Groups[0].Members[0].Partitions != 11 ||
				!slices.ContainsFunc(shown.Leases, func(l status.Lease) bool { return l.Name == name+".10" }) {
				t.Errorf("the group %q shows as %+v", name, shown)
			}
		}
		s.Run("status", name, "--check").WantExit(0)
		member.Signal(syscall.SIGTERM).WantExit(0)
	}

	_, spec := dailyAt(0, time.UTC)
	once := []string{"once", "report/" + long, "--cron", spec, "--zone", "UTC", "--", "sh", "-c", "echo ran; exit 3"}
	s.Run(once...).WantExit(3).WantOutput("ran\n", "")
	s.Run(once...).WantExit(0).WantOutput("", "")
	s.Run("status", "report/"+long, "--check").WantExit(1).WantMessage("the last run failed")
	s.Run("status", "report/typo").WantExit(0).WantMessage("no such name", "report/typo")
	s.Run("status", "report/typo", "--check", "--json").WantExit(1).WantMessage("no such name")
}

func TestNamesFromData(t *testing.T) {
	s := parallelSite(t)
	checkNames(t, s)
	s.Run("lock", "order/123", "--", "true").WantExit(0)
	s.Run("status", "order/123", "--check").WantExit(0).WantOutput("No lease is held.\n", "")
}
