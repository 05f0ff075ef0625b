//go:build unix && !linux

package guard

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// On macOS this clock, unlike Go's, runs on during sleep.
const sharedClock = unix.CLOCK_MONOTONIC

// adoptOrphans leaves orphans to init.
func adoptOrphans() {}

func dieWithGuard(*syscall.SysProcAttr) {}

func executable() (string, error) { return os.Executable() }
