//go:build unix

package cli

import (
	"cmp"
	"os"
	"syscall"
)

var stepDownSignals = []os.Signal{syscall.SIGUSR1}

const systemShell = "/bin/sh"

func shellCommand(script string) []string {
	return []string{cmp.Or(os.Getenv("SHELL"), systemShell), "-c", script}
}

// systemShellCommand ignores SHELL, which for a service's account is often nologin.
func systemShellCommand(script string) []string { return []string{systemShell, "-c", script} }
