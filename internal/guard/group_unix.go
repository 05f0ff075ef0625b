//go:build unix

package guard

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

func now() instant {
	var clock unix.Timespec
	_ = unix.ClockGettime(sharedClock, &clock) // Fails only for an unknown clock.
	return instant(clock.Nano())
}

// group is the command's process group, as its guard sees it.
type group struct {
	id int
	// events says that poll or interrupted may have news.
	events chan os.Signal
	status int
	exited bool
	job    jobControl
}

func newGroup(start *startOrder, reportSuspended func()) *group {
	g := &group{events: make(chan os.Signal, 32)}
	// These are caught, not ignored, because the command would inherit the ignoring.
	signal.Notify(g.events, syscall.SIGCHLD, syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGHUP,
		syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
	if start.IgnoreHangup {
		signal.Ignore(syscall.SIGHUP)
	}
	adoptOrphans()
	g.job = jobControl{
		tty: openTerminal(start.HolderGroup), holderLeads: start.HolderLeads,
		events: g.events, reportSuspended: reportSuspended,
	}
	return g
}

func (g *group) start(path string, args []string) (err error) {
	attr := &syscall.SysProcAttr{Setpgid: true}
	dieWithGuard(attr)
	runtime.LockOSThread()
	g.job.prepare(attr)
	g.id, err = syscall.ForkExec(path, args, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: attr})
	if err == nil {
		g.job.listen(g.id)
	}
	return err
}

// poll reaps what has ended, and returns the command's status once it has one.
func (g *group) poll() (status int, exited bool) {
	reap(syscall.WUNTRACED, func(pid int, status syscall.WaitStatus) {
		switch {
		case pid != g.id:
		case status.Stopped():
			g.job.stoppedBy(status.StopSignal())
		case status.Signaled():
			g.status, g.exited = SignalStatus(status.Signal()), true
		default:
			g.status, g.exited = status.ExitStatus(), true
		}
	})
	g.job.serve()
	return g.status, g.exited
}

// empty also holds if only processes that we may not signal are left.
func (g *group) empty() bool {
	g.job.stopListening()
	return signalGroup(g.id, 0) != nil
}

func (g *group) signal(sig syscall.Signal) { _ = signalGroup(g.id, sig) }

// terminate wakes the group too, since a stopped process cannot handle sig.
func (g *group) terminate(sig syscall.Signal) {
	g.job.stopListening()
	if !g.job.cameFromKeyboard(sig) {
		g.signal(sig)
	}
	g.signal(syscall.SIGCONT)
}

func (g *group) kill() {
	g.job.stopListening()
	g.signal(syscall.SIGKILL)
	if !g.exited {
		// The command itself may have moved to another group.
		_ = syscall.Kill(g.id, syscall.SIGKILL)
	}
}

func (g *group) resume() { g.job.resume() }

// interrupted takes an event, and reports whether it was the keyboard's order to stop.
func (g *group) interrupted(event os.Signal) bool { return g.job.heard(event) }

func (g *group) close() { g.job.close() }
