//go:build unix

package e2e_test

import (
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/cmd/simba/internal/status"
)

func TestQueues(t *testing.T) { checkQueues(t, parallelSite(t)) }

func awaitQueue(t *testing.T, s *e2e.Site, name string, holders, waiters int) (lease status.Lease) {
	e2e.Await(t, name+" to have "+strconv.Itoa(holders)+" holders and "+strconv.Itoa(waiters)+" waiters", func() bool {
		if leases := s.Status(name).Leases; len(leases) > 0 {
			lease = leases[0]
		}
		return len(lease.Holders) == holders && len(lease.Waiters) == waiters
	})
	return lease
}

func checkQueues(t *testing.T, s *e2e.Site) {
	const hold = "exec sleep 1000"
	lock := func(flags, script string) *e2e.Process {
		return s.Start(append(strings.Fields("lock api "+flags), "-c", script)...)
	}
	first := lock("--limit 2", hold)
	awaitQueue(t, s, "api", 1, 0)
	second := lock("--limit 2", hold)
	awaitQueue(t, s, "api", 2, 0)
	lock("--limit 2 -n", "true").WantExit(1).WantMessage("shared holders: 2")
	lock("--limit 3", "true").WantExit(64).WantMessage("a limit of 2", "a limit of 3")

	var waiters []*e2e.Process
	for i, flags := range []string{"-x", "--limit 2", "-x", "-x", "--limit 2"} {
		waiters = append(waiters, lock(flags, "printf "+strconv.Itoa(i)+" >> order"))
		awaitQueue(t, s, "api", 2, i+1)
	}
	waiters[2].Signal(syscall.SIGTERM).WantExit(143)
	lease := awaitQueue(t, s, "api", 2, 4)
	if w := lease.Waiters[1]; w.Metadata["pid"] != strconv.Itoa(waiters[1].PID()) || w.Limit != 2 || lease.Token != lease.Holders[0].Token {
		t.Errorf("status shows %+v", lease)
	}

	s.Run("release", "api", "--token", strconv.FormatInt(lease.Holders[0].Token, 10), "--now").WantExit(0)
	awaitQueue(t, s, "api", 1, 4)
	first.WantExit(75)
	second.Signal(syscall.SIGTERM).WantExit(143)
	for _, i := range []int{0, 1, 3, 4} {
		waiters[i].WantExit(0)
	}
	s.Shell("cat order").WantOutput("0134", "")
}

// A wait that is many times the connect timeout is still one place in the queue.
func TestALongWaitKeepsItsPlace(t *testing.T) {
	s := parallelSite(t)
	s.StartProbe("lock job")
	s.AwaitEntry("start", 1)
	s.StartProbe("lock job --connect-timeout 4s")
	e2e.Await(t, "a ticket that has outlasted two such timeouts", func() bool {
		waiters := s.Status("job").Leases[0].Waiters
		return len(waiters) == 1 && waiters[0].WaitedMillis > 9000
	})
}
