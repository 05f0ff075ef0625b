//go:build unix

package cli

import (
	"cmp"
	"os"
	"syscall"
)

var stepDownSignals = []os.Signal{syscall.SIGUSR1}

func shellCommand(script string) []string {
	return []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", script}
}
