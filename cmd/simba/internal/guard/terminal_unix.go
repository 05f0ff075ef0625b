//go:build unix

package guard

import (
	"errors"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// terminal is the controlling terminal, which the holder's process group lends
// to the command's.
type terminal struct {
	fd          int
	holderGroup int
}

// openTerminal returns nil if there is no terminal, or no group to borrow it from.
func openTerminal(holderGroup int) *terminal {
	if holderGroup == 0 {
		return nil
	}
	fd, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	return &terminal{fd: fd, holderGroup: holderGroup}
}

// foreground is the group that has the terminal on fd, or zero if fd is not the
// controlling terminal.
func foreground(fd int) int {
	group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	if err != nil {
		return 0
	}
	return group
}

func (t *terminal) belongsTo(group int) bool { return foreground(t.fd) == group }

// giveTo leaves TTOU ignored, without which a background process cannot do this.
func (t *terminal) giveTo(group int) {
	signal.Ignore(syscall.SIGTTOU)
	_ = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, group)
}

// takeBack returns the terminal to the holder if the borrower has it, or left it
// with a group that is gone. A shell that has taken it keeps it.
func (t *terminal) takeBack(borrower int) {
	if owner := foreground(t.fd); owner != 0 && (owner == borrower || errors.Is(signalGroup(owner, 0), syscall.ESRCH)) {
		t.giveTo(t.holderGroup)
	}
}

func (t *terminal) close() { _ = unix.Close(t.fd) }
