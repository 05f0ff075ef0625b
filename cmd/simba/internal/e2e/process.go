//go:build unix

package e2e

import (
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
)

// Process is a running or finished program, usually simba.
type Process struct {
	// Node tells the site's processes apart, also in the journal.
	Node int

	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr transcript
	// gone is closed when the process has exited, and so has all that it started
	// and that shares its output.
	gone     chan struct{}
	terminal *os.File
}

// StartCommand starts what [Site.Command] prepared, and records its output.
func (s *Site) StartCommand(cmd *exec.Cmd) *Process {
	s.t.Helper()
	p := s.newProcess(cmd)
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.track(p)
	return p
}

// StartOnTerminal starts a program on a new terminal, whose screen is its Stdout.
func (s *Site) StartOnTerminal(program string, args ...string) *Process {
	s.t.Helper()
	p := s.newProcess(s.Command(program, args...))
	var err error
	if p.terminal, err = pty.Start(p.cmd); err != nil {
		s.t.Fatal(err)
	}
	go func() { _, _ = io.Copy(&p.stdout, p.terminal) }()
	s.track(p)
	return p
}

func (s *Site) newProcess(cmd *exec.Cmd) *Process {
	p := &Process{Node: len(s.processes), t: s.t, cmd: cmd, gone: make(chan struct{})}
	cmd.Env = append(cmd.Env, "PROBE_NODE="+strconv.Itoa(p.Node))
	return p
}

func (s *Site) track(p *Process) {
	s.processes = append(s.processes, p)
	go func() {
		_ = p.cmd.Wait()
		close(p.gone)
	}()
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal signals this process alone.
func (p *Process) Signal(sig syscall.Signal) *Process {
	p.t.Helper()
	if err := p.cmd.Process.Signal(sig); err != nil {
		p.t.Fatalf("%v: %v", p, err)
	}
	return p
}

// Type writes to the process's terminal.
func (p *Process) Type(keys string) *Process {
	p.t.Helper()
	if _, err := p.terminal.WriteString(keys); err != nil {
		p.t.Fatal(err)
	}
	return p
}

// Wait waits for the process and for every descendant that shares its output.
func (p *Process) Wait() *Process {
	p.t.Helper()
	select {
	case <-p.gone:
	case <-time.After(Patience):
		p.t.Fatalf("%v, or something that it started, still runs", p)
	}
	return p
}

func (p *Process) isGone() bool {
	select {
	case <-p.gone:
		return true
	default:
		return false
	}
}

// WantExit waits, and ends the test unless the exit code is the one given.
func (p *Process) WantExit(code int) *Process {
	p.t.Helper()
	if got := p.Wait().cmd.ProcessState; got.ExitCode() != code {
		p.t.Fatalf("%v: %v, want exit status %d", p, got, code)
	}
	return p
}

// Ending waits, and says how the process ended: "exit status 1" or "signal: interrupt".
func (p *Process) Ending() string {
	p.t.Helper()
	return p.Wait().cmd.ProcessState.String()
}

// WantSignal waits, and ends the test unless the process died of the signal.
func (p *Process) WantSignal(sig syscall.Signal) *Process {
	p.t.Helper()
	if got, want := p.Ending(), "signal: "+sig.String(); got != want {
		p.t.Fatalf("%v: %s, want %s", p, got, want)
	}
	return p
}

// AwaitOutput waits until standard output or standard error holds the text.
func (p *Process) AwaitOutput(text string) *Process {
	p.t.Helper()
	Await(p.t, strconv.Quote(text), func() bool { return strings.Contains(p.Stdout()+p.Stderr(), text) })
	return p
}

// WantOutput waits, and checks all that the process printed.
func (p *Process) WantOutput(stdout, stderr string) *Process {
	p.t.Helper()
	if p.Wait(); p.Stdout() != stdout || p.Stderr() != stderr {
		p.t.Errorf("%v printed %q and %q, want %q and %q", p, p.Stdout(), p.Stderr(), stdout, stderr)
	}
	return p
}

// WantMessage waits, and checks that standard error holds each text.
func (p *Process) WantMessage(texts ...string) *Process {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.Wait().Stderr(), text) {
			p.t.Errorf("%v said %q, which lacks %q", p, p.Stderr(), text)
		}
	}
	return p
}

// Stdout is what the process has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is what the process has said so far.
func (p *Process) Stderr() string { return p.stderr.String() }

func (p *Process) String() string {
	return "node " + strconv.Itoa(p.Node) + " (" + strings.Join(p.cmd.Args[1:], " ") + ")"
}

func (p *Process) finish() {
	if p.terminal != nil {
		p.terminal.Close()
	}
	p.Wait()
	if strings.Contains(p.Stderr(), "DATA RACE") || strings.Contains(p.Stderr(), "\ngoroutine ") {
		p.t.Errorf("%v crashed", p)
	}
	if p.t.Failed() && !slices.Contains(p.cmd.Args, "--json") {
		p.t.Logf("%v: %v\n%s%s", p, p.cmd.ProcessState, p.Stdout(), p.Stderr())
	}
}

// transcript is output that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
