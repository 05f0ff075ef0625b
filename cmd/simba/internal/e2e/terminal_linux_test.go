package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

func isSuspended(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Contains(string(stat), ") T ")
}

// inSignalSet reads one of a process's sets of signals, as proc_pid_status(5) names them.
func inSignalSet(t *testing.T, pid int, set string, sig syscall.Signal) bool {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		t.Fatal(err)
	}
	bits, err := strconv.ParseUint(string(regexp.MustCompile(set + `:\s+(\w+)`).FindSubmatch(status)[1]), 16, 64)
	if err != nil {
		t.Fatal(err)
	}
	return bits&(1<<(sig-1)) != 0
}

func TestCtrlZAndBack(t *testing.T) {
	// Once the first line is read, the command is sure to have the terminal.
	const askTwice = `'echo $$ > reader; read first; printf "%s?\n" name; read name; echo hello-$name'`
	for name, line := range map[string]string{"as a job": "simba lock a -c " + askTwice, "in the child": inTheChild(askTwice)} {
		t.Run(name, func(t *testing.T) {
			s, shell := interactiveShell(t)
			shell.Type(line + "\nfirst\n").AwaitOutput("name?").Type(ctrlZ).AwaitOutput("Stopped")
			written, _ := os.ReadFile(s.Path("reader"))
			reader, err := strconv.Atoi(strings.TrimSpace(string(written)))
			if err != nil {
				t.Fatal(err)
			}
			// The shell waits only for simba. Until the reader has stopped too, it could take what is typed.
			e2e.Await(t, "the reader to be suspended", func() bool { return isSuspended(reader) })
			shell.Type("fg; echo status-$?\nada\n").AwaitOutput("hello-ada").AwaitOutput("status-0")
		})
	}
}

func TestCtrlZSuspendsACommandThatLacksTheTerminal(t *testing.T) {
	for name, line := range map[string]string{"in a pipeline": "%s | cat", "in a script": "sh -c '%s; true'"} {
		t.Run(name, func(t *testing.T) {
			s, shell := interactiveShell(t)
			shell.Type(fmt.Sprintf(line, "simba lock a --lease-duration 5m "+strings.Join(s.Probe(), " ")) + "\n")
			start := s.AwaitEntry("start", 1)
			shell.Type(ctrlZ).AwaitOutput("Stopped")
			e2e.Await(t, "the command to be suspended", func() bool { return isSuspended(start.PID) })
			shell.Type("fg\n")
			e2e.Await(t, "the command to go on", func() bool { return !isSuspended(start.PID) })
			shell.Type(ctrlC)
			s.AwaitEntry("exit", 1)
			s.WantEvents("start", "interrupt", "exit")
			s.AwaitSessions(0)
		})
	}
}

// When only the command's child stops for want of the terminal, the guard's own TTIN is
// all that tells of it, and a CONT would discard that. Blocked, any CONT stays to be seen.
func TestAGuardThatWaitsForTTINGetsNoCONT(t *testing.T) {
	if err := exec.Command("env", "--block-signal=CONT", "true").Run(); err != nil {
		t.Skip("env cannot block a signal:", err)
	}
	s, shell := interactiveShell(t)
	shell.Type("env --block-signal=CONT simba lock a --lease-duration 5m " + strings.Join(s.Probe(), " ") + " | cat\n")
	start := s.AwaitEntry("start", 1)
	if !inSignalSet(t, start.Guard, "SigBlk", syscall.SIGCONT) {
		t.Fatal("the guard does not block CONT, so none would be seen")
	}
	shell.Type(ctrlZ).AwaitOutput("Stopped")
	e2e.Await(t, "the command to be suspended", func() bool { return isSuspended(start.PID) })
	shell.Type("fg\n")
	e2e.Await(t, "the command to go on", func() bool { return !isSuspended(start.PID) })
	if inSignalSet(t, start.Guard, "ShdPnd", syscall.SIGCONT) {
		t.Error("the guard was sent CONT")
	}
}
