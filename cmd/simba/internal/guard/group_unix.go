//go:build unix

package guard

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"slices"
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
	// ending is nil until the command has ended.
	ending *ending
	// vacated is set once the group has no process. Its id may then be given to a stranger's.
	vacated bool
	// A guard that adopts orphans and has no children has no descendants.
	adopts, hasChildren bool
	job                 jobControl
}

func newGroup(start *startOrder, reportSuspended func()) *group {
	g := &group{events: make(chan os.Signal, 32)}
	// These are caught, not ignored, because the command would inherit the ignoring.
	signal.Notify(g.events, syscall.SIGCHLD, syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGHUP,
		syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
	// While the guard sits in the command's group it gets what it passes on, and ABRT would end it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGABRT)
	if start.IgnoreHangup {
		signal.Ignore(syscall.SIGHUP)
	}
	if start.IgnoreInterrupt {
		signal.Ignore(syscall.SIGINT)
	}
	g.adopts = adoptOrphans()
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
	g.job.prepare()
	process := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: attr}
	if g.job.tty != nil {
		g.id, err = startStopped(path, args, process)
	} else {
		err = execute(path, args, func(path string, args []string) (err error) {
			g.id, err = syscall.ForkExec(path, args, process)
			return err
		})
	}
	if err == nil {
		g.job.listen(g.id)
	}
	return err
}

// poll reaps what has ended, and returns the command's ending once it has one.
func (g *group) poll() *ending {
	g.hasChildren = reap(func(pid int, status syscall.WaitStatus) {
		switch {
		case pid != g.id || g.ending != nil:
		case stopped(status):
			g.job.stoppedBy(status.StopSignal())
		case status.Signaled():
			g.ending = &ending{status: SignalStatus(status.Signal()), signal: status.Signal()}
		default:
			g.ending = &ending{status: status.ExitStatus()}
		}
	})
	if g.ending != nil && !g.vacated {
		g.vacated = errors.Is(signalGroup(g.id, 0), syscall.ESRCH)
	}
	if !g.vacated {
		g.job.followHolder()
		g.job.serve()
	}
	return g.ending
}

// members lists the command's descendants, other than those to leave and those that
// we may not signal.
func (g *group) members(leave Leave) (members []member, known bool) {
	if g.ending != nil && !g.hasChildren && g.adopts {
		return nil, true
	}
	members, known = descendants(os.Getpid(), anyChild)
	return slices.DeleteFunc(members, func(m member) bool {
		// Our own zombie counts until it is reaped: it may have forked since /proc was listed.
		return m.daemon && leave == LeaveDaemons || m.zombie && m.parent != os.Getpid() || syscall.Kill(m.pid, 0) != nil
	}), known
}

// empty is also true if only processes that we may not signal are left.
func (g *group) empty(leave Leave) bool {
	if members, _ := g.members(leave); len(members) > 0 {
		return false
	}
	g.job.stopListening()
	return g.vacated || signalGroup(g.id, 0) != nil
}

// leftovers names what an ended command has left running.
func (g *group) leftovers(leave Leave) (names string, onlyDaemons bool) {
	members, known := g.members(leave)
	if !known {
		return unnamedLeftovers, false
	}
	return describe(members)
}

func (g *group) signal(sig syscall.Signal) {
	if !g.vacated {
		_ = signalGroup(g.id, sig)
	}
}

// terminate wakes the processes too, since a stopped one cannot handle sig.
func (g *group) terminate(sig syscall.Signal, leave Leave) {
	g.job.stopListening()
	members, _ := g.members(leave)
	if !g.job.cameFromKeyboard(sig) {
		g.signal(sig)
	}
	g.signal(syscall.SIGCONT)
	for _, m := range members {
		// A nested simba passes the signal on, and to many programs a second one means "now".
		if m.group != g.id && !m.guarded {
			_ = syscall.Kill(m.pid, sig)
			_ = syscall.Kill(m.pid, syscall.SIGCONT)
		}
	}
}

func (g *group) kill(leave Leave) {
	g.job.stopListening()
	g.signal(syscall.SIGKILL)
	if g.ending == nil {
		// The command itself may have moved to another group.
		_ = syscall.Kill(g.id, syscall.SIGKILL)
	}
	members, _ := g.members(leave)
	killAll(members)
}

// typed is the signal of a Ctrl-C or Ctrl-\ so far, or zero.
func (g *group) typed() syscall.Signal { return g.job.catchUp() }

func (g *group) resume() { g.job.resume() }

// interrupted takes an event, and reports whether it was the keyboard's order to stop.
func (g *group) interrupted(event os.Signal) bool { return g.job.onSignal(event) }

func (g *group) close() { g.job.close() }
