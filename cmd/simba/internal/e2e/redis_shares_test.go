//go:build unix

package e2e_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

func TestSharesOnRedisBesideTheFirstRelease(t *testing.T) {
	t.Parallel()
	url := startRedis(t).url
	s, binary := e2e.NewSiteOn(t, url), e2e.FirstReleaseBinary(t)
	old := func(args string, command ...string) *e2e.Process {
		words := append(strings.Fields(args), "--store", strings.TrimSuffix(url, throwaway))
		return s.StartCommand(s.Command(binary, append(words, command...)...))
	}
	// A reader says that it has begun, and ends once its file is there.
	reader := func(n int) *e2e.Process {
		return s.Start("lock", "-s", "job", "--", "sh", "-c", `echo reading; until [ -e "$0" ]; do sleep 0.05; done`, s.Path(fmt.Sprint("done", n)))
	}
	finish := func(n int, p *e2e.Process) {
		s.Write(fmt.Sprint("done", n), "")
		p.WantExit(0)
	}

	writer := old("run job", s.Probe()...)
	s.AwaitEntry("start", 1)
	first := reader(1)
	e2e.Await(t, "a waiter", func() bool {
		leases := s.Status().Leases
		return len(leases) == 1 && len(leases[0].Waiters) == 1
	})
	s.Run("lock", "-s", "-n", "job", "--", "true").WantExit(1)
	if first.Stdout() != "" {
		t.Errorf("%v began beside the first release", first)
	}
	writer.Signal(syscall.SIGTERM).WantExit(0)
	first.AwaitOutput("reading")
	second := reader(2).AwaitOutput("reading")

	writer = old("lock job", s.Probe("-for", "0s")...)
	wantPrinted(t, old("status").WantExit(0).WantMessage(), "job")
	finish(2, second)
	old("lock job -n", "--", "true").WantExit(1)
	if starts := s.Journal("start"); len(starts) != 1 {
		t.Errorf("the first release began beside a share: %+v", starts)
	}
	finish(1, first)
	writer.WantExit(0)
	if starts := s.Journal("start"); starts[1].Token <= starts[0].Token {
		t.Errorf("the tokens do not rise: %+v", starts)
	}
}
