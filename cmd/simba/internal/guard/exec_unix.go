//go:build unix

package guard

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// SystemShell runs scripts that name no other.
const SystemShell = "/bin/sh"

// starterName is the argv[0] of a process that stops itself, and then becomes the command.
//
// A command at a terminal needs one. The guard can only join a group that exists, and
// until it has, it would miss a Ctrl-C, or a child's request for the terminal.
const starterName = "simba-start"

// execute runs a file that has no "#!" line as a shell script, as a shell or execvp(3) does.
func execute(path string, args []string, exec func(path string, args []string) error) error {
	err := exec(path, args)
	if errors.Is(err, syscall.ENOEXEC) {
		err = exec(SystemShell, append([]string{SystemShell, "--", path}, args[1:]...))
	}
	return err
}

// startStopped returns a starter that has stopped. CONT makes it the command.
func startStopped(path string, args []string, attr *syscall.ProcAttr) (pid int, err error) {
	self, err := executable()
	if err != nil {
		return 0, err
	}
	if pid, err = syscall.ForkExec(self, append([]string{starterName, path}, args...), attr); err != nil {
		return 0, err
	}
	var status syscall.WaitStatus
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		_, err = syscall.Wait4(pid, &status, syscall.WUNTRACED, nil)
	}
	if err == nil && !stopped(status) {
		err = errors.New("its process ended before it could start")
	}
	return pid, err
}

// becomeCommand returns only if this process is no starter.
func becomeCommand() {
	if len(os.Args) < 3 || os.Args[0] != starterName {
		return
	}
	// The stop may take a moment to reach this thread.
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	<-continued
	failed := notExecuted(os.Args[2], execute(os.Args[1], os.Args[2:], func(path string, args []string) error {
		return syscall.Exec(path, args, os.Environ())
	}))
	fmt.Fprintln(os.Stderr, "simba:", failed.Problem)
	os.Exit(failed.Status)
}
