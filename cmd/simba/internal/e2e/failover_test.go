//go:build unix

package e2e_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

func TestFailover(t *testing.T) { checkFailover(t, parallelSite(t), 500*time.Millisecond) }

// fleet is four nodes that run one job with a lease of 3 s.
type fleet struct {
	*e2e.Site
	t *testing.T
}

// join adds a node whose command and its child yield only to KILL.
func (f fleet) join() { f.StartProbe("run job --lease-duration 3s --grace 200ms", "-stubborn") }

func (f fleet) leader() (start e2e.Entry, starts int) {
	f.AwaitSessions(4)
	f.AwaitEntry("start", 1)
	all := f.Journal("start")
	return all[len(all)-1], len(all)
}

func checkFailover(t *testing.T, s *e2e.Site, cleanHandover time.Duration) {
	f := fleet{s, t}
	for range 4 {
		f.join()
	}
	e2e.WithinAtBest(t, "from SIGKILL to the next start", 4*time.Second, f.kill)
	e2e.WithinAtBest(t, "from SIGSTOP to the next start", 4*time.Second, f.freeze)
	e2e.WithinAtBest(t, "from the command's end after SIGTERM to the next start", cleanHandover, f.terminate)

	// The site checks that no two overlapped.
	var last int64
	for _, start := range s.Journal("start") {
		if start.Token <= last {
			t.Errorf("token %d came after %d", start.Token, last)
		}
		last = start.Token
	}
}

func (f fleet) kill() time.Duration {
	old, starts := f.leader()
	began := time.Now()
	f.NodeOf(old).Signal(syscall.SIGKILL)
	defer f.join()
	return f.AwaitEntry("start", starts+1).At.Sub(began)
}

func (f fleet) freeze() time.Duration {
	old, starts := f.leader()
	began := time.Now()
	f.NodeOf(old).Signal(syscall.SIGSTOP)
	// A node frozen inside a SQLite write blocks all the others until it goes on.
	e2e.Eventually(6*time.Second, func() bool { return len(f.Journal("start")) > starts })
	f.NodeOf(old).Signal(syscall.SIGCONT).AwaitOutput("the lease was lost")
	return f.AwaitEntry("start", starts+1).At.Sub(began)
}

// terminate counts from the earliest moment at which the grace can have ended.
func (f fleet) terminate() time.Duration {
	old, starts := f.leader()
	killed := time.Now().Add(200 * time.Millisecond)
	f.NodeOf(old).Signal(syscall.SIGTERM).Wait()
	defer f.join()
	return f.AwaitEntry("start", starts+1).At.Sub(killed)
}
