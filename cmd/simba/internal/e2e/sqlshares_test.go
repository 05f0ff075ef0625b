//go:build unix

package e2e_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

func TestSharesBesideTheFirstReleaseInSQL(t *testing.T) {
	for _, store := range stores {
		if store.isSQL {
			t.Run(store.name, func(t *testing.T) {
				t.Parallel()
				checkSharesBesideFirstRelease(t, store.start(t).url)
			})
		}
	}
}

// The site fails the test if two commands of one name overlap.
func checkSharesBesideFirstRelease(t *testing.T, url string) {
	s, binary := e2e.NewSiteOn(t, url), e2e.FirstReleaseBinary(t)
	old := func(args string, command ...string) *e2e.Process {
		words := append(strings.Fields(args), "--store", strings.TrimSuffix(url, throwaway))
		return s.StartCommand(s.Command(binary, append(words, command...)...))
	}
	first := old("lock mixed", s.Probe()...)
	s.AwaitEntry("start", 1)
	s.Run("lock", "mixed", "-s", "-n", "--", "true").WantExit(1)
	reader := s.StartProbe("lock mixed -s")
	first.Signal(syscall.SIGTERM)
	share := s.AwaitEntry("start", 2)

	s.Run("lock", "mixed", "-s", "-n", "--", "true").WantExit(0)
	old("lock mixed -n", "--", "true").WantExit(1)
	wantPrinted(t, old("status").WantExit(0), "mixed")
	last := old("lock mixed", s.Probe("-for", "0s")...)
	reader.Signal(syscall.SIGTERM)
	last.WantExit(0)
	if token := s.AwaitEntry("start", 3).Token; token <= share.Token {
		t.Errorf("token %d came after %d", token, share.Token)
	}
}
