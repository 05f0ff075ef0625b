//go:build unix

package e2e_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

func TestBesideTheFirstReleaseOnSQLite(t *testing.T) {
	t.Parallel()
	url := "sqlite:" + t.TempDir() + "/simba.db"
	checkBesideFirstRelease(t, e2e.NewSiteOn(t, url), url)
}

// checkBesideFirstRelease is a deploy and a rollback. The site fails the test if two
// commands of one name overlap.
func checkBesideFirstRelease(t *testing.T, s *e2e.Site, url string) {
	const lease = " --lease-duration 3s"
	binary := e2e.FirstReleaseBinary(t)
	old := func(args string, command ...string) *e2e.Process {
		words := append(strings.Fields(args), "--store", strings.TrimSuffix(url, throwaway))
		return s.StartCommand(s.Command(binary, append(words, command...)...))
	}
	// An earlier test may have restarted the server, and only this release sits out the wait after that.
	s.Run("lock", "recovered", "--", "true").WantExit(0)
	starts := 0
	nextStart := func() e2e.Entry {
		starts++
		return s.AwaitEntry("start", starts)
	}

	// Each holds the name in turn while the other waits.
	var leader *e2e.Process
	for turn := range 4 {
		var standby *e2e.Process
		if turn%2 == 0 {
			standby = old("run mixed"+lease, s.Probe()...)
		} else {
			standby = s.StartProbe("run mixed" + lease)
		}
		if leader != nil {
			s.AwaitSessions(2)
			s.Run("lock", "mixed", "-n", "--", "true").WantExit(1)
			old("lock mixed -n", "--", "true").WantExit(1)
			leader.Signal(syscall.SIGTERM).WantExit(0)
		}
		leader = s.NodeOf(nextStart())
		if leader != standby {
			t.Fatalf("%v leads, want %v", leader, standby)
		}
	}
	wantPrinted(t, old("status").WantExit(0).WantMessage(), "mixed")
	if shown := old("status --json").WantExit(0); strings.Contains(shown.Stdout(), `"name":"@`) || shown.Stderr() != "" {
		t.Errorf("the first release shows our own records: %s%s", shown.Stdout(), shown.Stderr())
	}
	leader.Signal(syscall.SIGTERM).WantExit(0)

	var racers []*e2e.Process
	for range 4 {
		racers = append(racers, old("lock mixed"+lease, s.Probe("-for", "20ms")...), s.StartProbe("lock mixed"+lease, "-for", "20ms"))
	}
	for _, racer := range racers {
		racer.WantExit(0)
		nextStart()
	}

	// An old holder cannot let go of a reservation, which then lasts until its deadline.
	holder := old("lock mixed --loss-grace 1s"+lease, s.Probe("-stubborn")...)
	release := startRelease(s, "mixed", nextStart().Token)
	old("lock mixed"+lease, s.Probe("-for", "0s")...).WantExit(0)
	holder.WantExit(75)
	release.WantExit(0)

	terms := s.Journal("start")
	for i, term := range terms[1:] {
		if term.Token <= terms[i].Token {
			t.Errorf("token %d came after %d", term.Token, terms[i].Token)
		}
	}
}
