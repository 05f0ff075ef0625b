//go:build unix

package e2e_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

func TestFixedDelayRunsOnOneNodeAndGoesOnAfterAFailure(t *testing.T) {
	s := parallelSite(t)
	began := time.Now()
	for range 2 {
		s.StartProbe("schedule a --fixed-delay 200ms --initial-delay 500ms", "-for", "100ms", "-exit", "3")
	}
	first := s.AwaitEntry("start", 1)
	if wait := first.At.Sub(began); wait < 500*time.Millisecond {
		t.Errorf("the first run came after %v, within the initial delay", wait)
	}
	for n := 1; n < 4; n++ {
		next := s.AwaitEntry("start", n+1)
		if pause := next.At.Sub(s.AwaitEntry("exit", n).At); pause < 200*time.Millisecond || next.Token != first.Token {
			t.Errorf("run %d came %v after the last, with token %d", n+1, pause, next.Token)
		}
	}
	s.NodeOf(first).Signal(syscall.SIGTERM).WantExit(0).WantMessage("status 3")
	if next := s.AwaitEntry("start", len(s.Journal("start"))+1); next.Node == first.Node {
		t.Errorf("the other node did not take over: %+v", next)
	}
}

func TestFixedRateCountsFromStartToStart(t *testing.T) {
	s := parallelSite(t)
	s.StartProbe("schedule a --fixed-rate 1s", "-for", "500ms")
	n := 0
	e2e.WithinAtBest(t, "from a run's end to the next start", 900*time.Millisecond, func() time.Duration {
		n++
		return s.AwaitEntry("start", n+1).At.Sub(s.AwaitEntry("exit", n).At)
	})
}

func TestTimeoutStopsARunAndKeepsTheTerm(t *testing.T) {
	s := parallelSite(t)
	s.StartProbe("schedule a --fixed-delay 10ms --timeout 500ms --grace 100ms", "-stubborn")
	if first, later := s.AwaitEntry("terminated", 1), s.AwaitEntry("start", 3); later.Token != first.Token {
		t.Errorf("the token went from %d to %d", first.Token, later.Token)
	}
}
