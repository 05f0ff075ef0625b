//go:build unix

package guard

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// lease always has the same time left, until it is lost.
type lease struct {
	remaining time.Duration
	lost      chan struct{}
}

func (l lease) Remaining() time.Duration { return l.remaining }
func (l lease) Done() <-chan struct{}    { return l.lost }

func renewed(remaining time.Duration) lease {
	return lease{remaining, make(chan struct{})}
}

// script prepares a shell script, with a pipe for its output.
func script(t *testing.T, text string) (cmd Command, output *bufio.Reader) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(); w.Close() })
	if err := r.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	return Command{
		Args: []string{"sh", "-c", text}, Env: os.Environ(), Stdin: os.Stdin, Stdout: w, Stderr: os.Stderr,
		Grace: time.Hour, LossGrace: time.Second,
	}, bufio.NewReader(r)
}

func finish(t *testing.T, p *Process, cmd Command, output io.Reader, want Result, wantOutput string) {
	t.Helper()
	if got := p.Wait(); got != want {
		t.Errorf("the result is %+v, want %+v", got, want)
	}
	cmd.Stdout.Close()
	if rest, err := io.ReadAll(output); string(rest) != wantOutput || err != nil {
		t.Errorf("the output is %q (%v), want %q", rest, err, wantOutput)
	}
}

func TestCommandDoesNotStartWithinTheLossGrace(t *testing.T) {
	cmd, output := script(t, "echo ran")
	finish(t, Start(cmd, renewed(cmd.LossGrace)), cmd, output, Result{Lost: true}, "")
}

func TestLossGraceIsFittedToAShortLease(t *testing.T) {
	cmd, output := script(t, "echo ran")
	cmd.LossGrace, cmd.FitLossGrace = time.Hour, true
	finish(t, Start(cmd, renewed(time.Minute)), cmd, output, Result{Started: true, ByItself: true}, "ran\n")
}

func TestLossCutsAVoluntaryStopShort(t *testing.T) {
	cmd, output := script(t, `trap '' TERM; sleep 300 & trap 'echo term' TERM; echo ready; while :; do wait; done`)
	l := renewed(time.Hour)
	p := Start(cmd, l)
	for _, act := range []func(){p.Drain, func() { close(l.lost) }} {
		if _, err := output.ReadString('\n'); err != nil {
			t.Fatal(err)
		}
		act()
	}
	finish(t, p, cmd, output, Result{Started: true, Status: 137, Signal: syscall.SIGKILL, Lost: true}, "term\n")
}

func TestStoppedCommandIsWokenToHandleTerm(t *testing.T) {
	cmd, output := script(t, `trap 'exit 5' TERM; (kill -STOP $$; echo stopped); sleep 300`)
	p := Start(cmd, renewed(time.Hour))
	if _, err := output.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	p.Drain()
	finish(t, p, cmd, output, Result{Started: true, Status: 5}, "")
}

func TestCommandHasItsOwnDirectoryAndEnvironment(t *testing.T) {
	cmd, output := script(t, "")
	cmd.Args, cmd.Dir, cmd.Env = []string{"greet"}, t.TempDir(), []string{"PATH=.", "WHO=ada"}
	if err := os.WriteFile(filepath.Join(cmd.Dir, "greet"), []byte("#!/bin/sh\necho $WHO $HOME\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	finish(t, Start(cmd, renewed(time.Hour)), cmd, output, Result{Started: true, ByItself: true}, "ada\n")
}

// lateLease holds the start up until its gate is closed.
type lateLease struct {
	lease
	gate chan struct{}
}

func (l lateLease) Remaining() time.Duration {
	<-l.gate
	return l.remaining
}

func TestAStopBeforeTheStartOfAnOwedCommand(t *testing.T) {
	terminated := Result{Started: true, Status: 143, Signal: syscall.SIGTERM}
	for name, c := range map[string]struct {
		script string
		grace  time.Duration
		stop   func(*Process)
		want   Result
	}{
		"lets it finish":       {"sleep 0.1", time.Hour, (*Process).Drain, Result{Started: true, ByItself: true}},
		"is only put off":      {"exec sleep 300", 4 * time.Second, (*Process).Drain, terminated},
		"is not a timeout's":   {"exec sleep 300", time.Hour, (*Process).TimeOut, terminated},
		"is not a second stop": {"exec sleep 300", time.Hour, func(p *Process) { p.Drain(); p.Stop(syscall.SIGTERM) }, terminated},
	} {
		t.Run(name, func(t *testing.T) {
			cmd, output := script(t, c.script)
			cmd.Owed, cmd.Grace = true, c.grace
			late := lateLease{renewed(time.Hour), make(chan struct{})}
			p := Start(cmd, late)
			c.stop(p)
			close(late.gate)
			finish(t, p, cmd, output, c.want, "")
		})
	}
}
