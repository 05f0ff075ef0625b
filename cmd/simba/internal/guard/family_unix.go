//go:build unix

package guard

import (
	"fmt"
	"strings"
	"syscall"
)

// mostNamed keeps a message about a large family to one line.
const mostNamed = 8

// member is a process that descends from a command.
type member struct {
	pid, parent, group int
	name               string
	startedAt          instant
	// daemon is set for a process in another session than ours.
	daemon          bool
	zombie, stopped bool
	// guarded is set for the guard of a nested simba, and for all below it.
	guarded bool
}

// describe names the members that still run, and says whether all are daemons.
func describe(members []member) (names string, onlyDaemons bool) {
	var running []string
	onlyDaemons = true
	for _, m := range members {
		if !m.zombie {
			running = append(running, fmt.Sprintf("%q (pid %d)", m.name, m.pid))
			onlyDaemons = onlyDaemons && m.daemon
		}
	}
	if len(running) > mostNamed {
		running = append(running[:mostNamed], fmt.Sprintf("and %d more", len(running)-mostNamed))
	}
	return strings.Join(running, ", "), onlyDaemons && len(running) > 0
}

func anyChild(member) bool { return true }

// killAll reports whether any of the members could be signalled.
func killAll(members []member) (reached bool) {
	for _, m := range members {
		reached = syscall.Kill(m.pid, syscall.SIGKILL) == nil || reached
	}
	return reached
}
