package guard

import (
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

const sharedClock = unix.CLOCK_BOOTTIME

// adoptOrphans makes orphaned descendants our children, so that they can still be found.
// Under an init that does not reap, their zombies would also keep the group in being.
func adoptOrphans() bool { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil }

// dieWithGuard has the kernel kill the command if the guard dies before it has told the
// holder the command's group. The kernel watches the thread that starts the command.
func dieWithGuard(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// executable is this very program, even after an upgrade has replaced its file.
func executable() (string, error) {
	const self = "/proc/self/exe"
	if _, err := os.Stat(self); err == nil {
		return self, nil
	}
	// Without /proc, as in a bare chroot, os.Executable fails too.
	path, err := lookPath(os.Args[0])
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}
