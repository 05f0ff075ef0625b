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
func adoptOrphans() bool { return false }

// descendants knows none: an orphan can no longer be traced to its command.
func descendants(int, func(member) bool) (found []member, known bool) { return nil, false }

func guardOf(int) (pid int, found bool) { return 0, false }

func holderIsStopped() bool { return false }

func dieWithGuard(*syscall.SysProcAttr) {}

func executable() (string, error) { return os.Executable() }
