//go:build unix

package guard

import (
	"os"
	"os/signal"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ReapChildren reaps every child of this process from now on, including the
// orphans that fall to it as PID 1 or when a guard dies.
func ReapChildren() { reapChildren() }

var reapChildren = sync.OnceFunc(func() {
	adoptOrphans()
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	go func() {
		for ; ; <-ended {
			reap(wakeStoppedGuard)
		}
	}()
})

// wakeStoppedGuard undoes a SIGSTOP of a guard. One that runs must get no CONT, which
// would discard a TTIN or a Ctrl-Z that is on its way to it.
func wakeStoppedGuard(pid int, status syscall.WaitStatus) {
	if !stopped(status) {
		return
	}
	guards.Lock()
	defer guards.Unlock()
	if guards.pids[pid] {
		_ = syscall.Kill(pid, syscall.SIGCONT)
	}
}

// stopped stands in for status.Stopped, which on macOS and the BSDs is false after SIGSTOP.
func stopped(status syscall.WaitStatus) bool { return !status.Exited() && !status.Signaled() }

// reap tells of each child that has ended or stopped, without waiting, and reports
// whether any child is left.
func reap(changed func(pid int, status syscall.WaitStatus)) bool {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED|syscall.WNOHANG, nil)
		switch {
		case err == syscall.EINTR:
		case pid > 0:
			changed(pid, status)
		default:
			return err == nil
		}
	}
}

// inheritedFiles are the descriptors from 3 up that our parent left open, as in
// "3<file", as far as a guard's two pipes could displace them. The command gets
// them under the same numbers. A gap is nil.
var inheritedFiles = sync.OnceValue(func() (files []*os.File) {
	for fd, gaps := uintptr(3), 0; gaps < 2; fd++ {
		if flags, err := unix.FcntlInt(fd, unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			files = append(files, os.NewFile(fd, "inherited"))
		} else {
			files, gaps = append(files, nil), gaps+1
		}
	}
	return files
})

// startSelf gives the guard a process group of its own, so that what kills or
// freezes the holder's group spares it.
func startSelf(attr *os.ProcAttr, pipes ...*os.File) (*os.Process, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	ReapChildren()
	args := []string{processName}
	for _, file := range inheritedFiles() {
		if file == nil {
			file, pipes = pipes[0], pipes[1:]
			args = append(args, strconv.Itoa(len(attr.Files)))
		}
		attr.Files = append(attr.Files, file)
	}
	attr.Sys = &syscall.SysProcAttr{Setpgid: true}
	return os.StartProcess(self, args, attr)
}

// keepFromCommand closes a descriptor of the guard's when the command starts.
func keepFromCommand(fd uintptr) { syscall.CloseOnExec(int(fd)) }

func ownGroup() int { return syscall.Getpgrp() }

// killCommand does the job of a guard that may be frozen beyond waking.
func (g *guardProcess) killCommand(group int) {
	// Once the guard has finished, the system may have reused the group's id.
	if group != 0 && !g.finished() {
		family, known := descendants(g.process.Pid, anyChild)
		// The same goes for a group that all have left.
		if !known || slices.ContainsFunc(family, func(m member) bool { return m.group == group }) {
			_ = signalGroup(group, syscall.SIGKILL)
		}
		killAll(family)
	}
}

func (g *guardProcess) finished() (closed bool) {
	if pipe, err := g.reports.SyscallConn(); err == nil {
		_ = pipe.Control(func(fd uintptr) {
			polled := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
			_, _ = unix.Poll(polled, 0)
			closed = polled[0].Revents&unix.POLLHUP != 0
		})
	}
	return closed
}

// killOrphans kills what a dead guard left, and waits until it is gone.
func (g *guardProcess) killOrphans(group int, mayHaveTerminal bool) {
	kill := func() bool {
		reached := group != 0 && signalGroup(group, syscall.SIGKILL) == nil
		return killAll(g.orphans()) || reached
	}
	for giveUp := now() + zombieWait; kill() && now() < giveUp; {
		time.Sleep(leftoverPoll)
	}
	if mayHaveTerminal && group != 0 {
		if tty := openTerminal(ownGroup()); tty != nil {
			tty.takeBack(group)
			tty.close()
		}
	}
}

// orphans have fallen to this process. It may have other children too: guards, and those
// of a shell that it replaced, as after "exec > >(tee log); exec simba".
func (g *guardProcess) orphans() []member {
	guards.Lock()
	defer guards.Unlock()
	found, _ := descendants(os.Getpid(), func(child member) bool {
		return !guards.pids[child.pid] && child.startedAt >= g.startedAt && child.group != ownGroup()
	})
	return found
}

func signalGroup(group int, sig syscall.Signal) error {
	if group == 1 {
		// To kill(2), -1 means every process. The leader stands in for its group.
		return syscall.Kill(1, sig)
	}
	return syscall.Kill(-group, sig)
}
