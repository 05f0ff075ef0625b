//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/status"
)

// Patience is how long anything may take before a test gives up.
const Patience = 60 * time.Second

// Site is one test's store, working directory and processes. When the test ends
// it ends them, and fails the test if two probes of one name ever overlapped.
type Site struct {
	Dir string
	// Env is the whole environment of processes started from now on.
	Env []string

	t         testing.TB
	processes []*Process
}

// NewSite uses a SQLite file that does not exist yet.
func NewSite(t testing.TB) *Site {
	return NewSiteOn(t, "sqlite:"+filepath.Join(t.TempDir(), "simba.db"))
}

// NewSiteOn uses the store at a URL, or sets none if that is empty.
func NewSiteOn(t testing.TB, storeURL string) *Site {
	s := &Site{t: t, Dir: t.TempDir()}
	s.Env = []string{
		"PATH=" + binDir + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + s.Dir,
		"GORACE=atexit_sleep_ms=0 halt_on_error=1",
	}
	if storeURL != "" {
		s.Env = append(s.Env, "SIMBA_STORE="+storeURL)
	}
	t.Cleanup(s.close)
	return s
}

// Command prepares a program to run in the site, in a session of its own.
func (s *Site) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.Dir, append([]string(nil), s.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// Start starts simba.
func (s *Site) Start(args ...string) *Process {
	s.t.Helper()
	return s.StartCommand(s.Command(Binary(), args...))
}

// Run runs simba to its end.
func (s *Site) Run(args ...string) *Process {
	s.t.Helper()
	return s.Start(args...).Wait()
}

// Shell runs a script, which finds simba in its PATH, to its end.
func (s *Site) Shell(script string) *Process {
	s.t.Helper()
	return s.StartCommand(s.Command("sh", "-c", script)).Wait()
}

// Status runs "simba status --json".
func (s *Site) Status(name ...string) (result status.Status) {
	s.t.Helper()
	out := s.Run(append([]string{"status", "--json"}, name...)...).WantExit(0).Stdout()
	if err := json.Unmarshal([]byte(out), &result); err != nil {
		s.t.Fatalf("status printed %q: %v", out, err)
	}
	return result
}

// AwaitSessions waits until the store has exactly n live sessions.
func (s *Site) AwaitSessions(n int) {
	s.t.Helper()
	Await(s.t, "the sessions", func() bool { return len(s.Status().Sessions) == n })
}

// Path names a file in the site's directory.
func (s *Site) Path(name string) string { return filepath.Join(s.Dir, name) }

// Write makes a file in the site's directory.
func (s *Site) Write(name, text string) {
	s.t.Helper()
	if err := os.WriteFile(s.Path(name), []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// WriteProgram makes an executable file in the site's directory.
func (s *Site) WriteProgram(name, text string) {
	s.t.Helper()
	// A child that another test forks meanwhile would inherit the open file,
	// and running it would fail with "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(s.Path(name), []byte(text), 0o700); err != nil {
		s.t.Fatal(err)
	}
}

// AwaitHolder waits until one of the site's running processes holds a lease.
func (s *Site) AwaitHolder(name string) (holder *Process) {
	s.t.Helper()
	Await(s.t, "a holder of "+name, func() bool {
		for _, lease := range s.Status(name).Leases {
			for _, p := range s.processes {
				if lease.Metadata["pid"] == strconv.Itoa(p.PID()) && !p.isGone() {
					holder = p
				}
			}
		}
		return holder != nil
	})
	return holder
}

func (s *Site) close() {
	for _, p := range s.processes {
		_ = p.cmd.Process.Kill()
	}
	for _, p := range s.processes {
		p.finish()
	}
	for _, entry := range s.Journal("overlap") {
		s.t.Errorf("a command started while an earlier one, or its child, still ran: %+v", entry)
	}
	if s.t.Failed() {
		journal, _ := os.ReadFile(s.Path("journal"))
		s.t.Logf("journal:\n%s", journal)
	}
	// An agent's commands do not share its output, so nothing has waited for them, and they may still write here.
	Await(s.t, "the directory to be removed", func() bool { return os.RemoveAll(s.Dir) == nil })
}

// Await waits for a condition, and ends the test if it does not come.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	if !Eventually(Patience, done) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

// Eventually reports whether a condition came within the limit.
func Eventually(limit time.Duration, done func() bool) bool {
	for giveUp, pause := time.Now().Add(limit), 2*time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(giveUp) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// WithinAtBest measures until a result is within the bound, and fails the test
// if five are not. It logs every result.
func WithinAtBest(t testing.TB, what string, bound time.Duration, measure func() time.Duration) {
	t.Helper()
	for range 5 {
		took := measure()
		t.Logf("%s: %v (bound %v)", what, took.Round(time.Millisecond), bound)
		if took <= bound {
			return
		}
	}
	t.Errorf("%s never took %v or less", what, bound)
}
