package guard

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// Lease is the right to run. A *simba.Term is one.
type Lease interface {
	// Remaining is the time to the local deadline. Renewals make it grow.
	Remaining() time.Duration
	// Done is closed when the lease is lost.
	Done() <-chan struct{}
}

// Command says what to run, and how patiently to stop it.
type Command struct {
	// Args is the program and its arguments. The program is looked up in the
	// PATH of Env, from Dir.
	Args []string
	// Env is the whole environment.
	Env []string
	// Dir is the working directory, or empty for this process's.
	Dir                   string
	Stdin, Stdout, Stderr *os.File
	// Terminal lets the command take over the controlling terminal. Only one
	// command at a time can.
	Terminal bool
	// Grace is the time from a voluntary stop to KILL. It is also how long the processes
	// that the command leaves behind have to finish, before they get any signal.
	Grace time.Duration
	// Leave says which of those are neither waited for nor stopped.
	Leave Leave
	// Owed is for work that nobody will do if this command does not. A stop that comes
	// before the command has started then reaches it only after half of the grace.
	Owed bool
	// IgnoreInterrupt starts the command with INT ignored, and Ctrl-C is then no stop.
	IgnoreInterrupt bool
	// LossGrace is how long before the lease's deadline the group gets TERM.
	LossGrace time.Duration
	// FitLossGrace shortens LossGrace to a third of the most time that the lease
	// has had left, for a store that grants less than it was asked for.
	FitLossGrace bool
}

// Leave says what may outlive a command that exits by itself.
type Leave int

// The values of Leave. A daemon is a process in a session of its own.
const (
	LeaveNothing Leave = iota
	LeaveDaemons
	LeaveAll
)

// Result says how a command ended. By then all that it may not leave is gone.
type Result struct {
	// Started is false if the command never ran: it could not be executed, or the
	// lease was lost first.
	Started bool
	// Status is as a shell gives it: the exit code, 128 plus the fatal signal, or
	// 126 or 127 for a command that could not be executed.
	Status int
	// Signal is the one that ended the command, or zero if it exited.
	Signal syscall.Signal
	// Typed is the signal of a Ctrl-C or Ctrl-\ that reached the command first.
	Typed syscall.Signal
	// Killed names the processes that the command left behind, and that were stopped
	// before they had finished. OnlyDaemons is set if all of them were daemons.
	Killed      string
	OnlyDaemons bool
	// ByItself is set if the command ended before it was told to stop.
	ByItself bool
	// Lost is set if the lease was lost, or was within the loss grace of its
	// deadline, before the group was gone.
	Lost bool
	// Problem says why the command could not be executed, or what went wrong with
	// its guard.
	Problem string
}

const (
	statusCannotExecute = 126
	statusNotFound      = 127
)

// SignalStatus is the exit status that stands for an end by sig.
func SignalStatus(sig syscall.Signal) int { return 128 + int(sig) }

// Check reports whether the program could be executed now, and if not, the
// result that [Start] would give.
func Check(program string) (Result, bool) {
	if _, err := lookPath(program); err != nil {
		return notExecuted(program, err), false
	}
	return Result{}, true
}

// lookPath honours "." in PATH, as a shell does. With no PATH at all, as after "env -i",
// it looks where execvp(3) does.
func lookPath(program string) (string, error) {
	if _, set := os.LookupEnv("PATH"); !set && filepath.Base(program) == program {
		for _, dir := range []string{"/bin/", "/usr/bin/"} {
			if path, err := exec.LookPath(dir + program); err == nil {
				return path, nil
			}
		}
	}
	path, err := exec.LookPath(program)
	if errors.Is(err, exec.ErrDot) {
		return path, nil
	}
	return path, err
}

func notExecuted(program string, err error) Result {
	status := statusCannotExecute
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		status = statusNotFound
	}
	// The wrappers only repeat the program's name.
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return Result{Status: status, Problem: "cannot run " + strconv.Quote(program) + ": " + err.Error()}
}
