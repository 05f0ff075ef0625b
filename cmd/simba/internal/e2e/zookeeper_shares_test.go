//go:build unix

package e2e_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

func TestTheFirstReleaseWaitsForSharesOnZooKeeper(t *testing.T) {
	t.Parallel()
	url := startZooKeeper(t).url
	s, binary := e2e.NewSiteOn(t, url), e2e.FirstReleaseBinary(t)
	old := func(args ...string) *e2e.Process {
		return s.StartCommand(s.Command(binary, append([]string{"lock", "catalog", "--store", strings.TrimSuffix(url, throwaway)}, args...)...))
	}
	read := func() *e2e.Process {
		return s.Start("lock", "-s", "catalog", "--", "sh", "-c", "echo reading; exec sleep 600").AwaitOutput("reading")
	}
	first, second := read(), read()
	writer := old("--", "echo", "writing")
	s.AwaitSessions(3)
	for _, reader := range []*e2e.Process{first, second} {
		old("-n", "--", "true").WantExit(69).WantMessage("is no lease")
		if writer.Stdout() != "" {
			t.Fatalf("the first release ran beside a share: %v", writer)
		}
		reader.Signal(syscall.SIGTERM).Wait()
	}
	writer.WantExit(0).AwaitOutput("writing")
}
