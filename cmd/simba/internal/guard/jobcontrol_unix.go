//go:build unix

package guard

import (
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// jobControl makes the holder's and the command's process groups act as the one
// job that the user's shell takes them for. Without a terminal it does nothing.
//
// Only the foreground group may read the terminal, and only it gets Ctrl-C and
// Ctrl-Z. So the command gets the terminal when it needs it, and the guard sits
// in the command's group, to get those signals too and repeat them to the holder's.
type jobControl struct {
	tty             *terminal
	holderLeads     bool
	events          chan os.Signal
	reportSuspended func()

	group     int
	listening bool
	// eager is set if the command gets the terminal without asking for it, as one does that had it before a Ctrl-Z.
	eager bool
	// asking is set while the command is stopped for want of the terminal.
	asking    bool
	suspended bool
	// typed is the last signal that the command has had from the keyboard. Until it
	// is echoed, the holder has yet to pass it on.
	typed  syscall.Signal
	echoed bool
}

// prepare decides to hand the terminal over from the start if the holder is a job by
// itself. In a pipeline or a script, others may be using it.
func (j *jobControl) prepare() {
	j.eager = j.tty != nil && j.holderLeads &&
		foreground(syscall.Stdin) == j.tty.holderGroup && foreground(syscall.Stdout) == j.tty.holderGroup
}

// listen joins the command's group, and then lets its starter go on.
func (j *jobControl) listen(group int) {
	j.group = group
	if j.tty != nil {
		j.listening = syscall.Setpgid(0, group) == nil
		j.lendIfEager()
		_ = syscall.Kill(group, syscall.SIGCONT)
	}
}

// stopListening leaves the command's group, which is about to be signalled or counted.
func (j *jobControl) stopListening() {
	if j.listening {
		j.listening = false
		_ = syscall.Setpgid(0, 0)
	}
}

// onSignal takes a signal that the guard got, and reports whether it was Ctrl-C or Ctrl-\.
func (j *jobControl) onSignal(event os.Signal) bool {
	sig, _ := event.(syscall.Signal)
	if j.tty == nil || sig != syscall.SIGINT && sig != syscall.SIGQUIT {
		j.stoppedBy(sig)
		return false
	}
	if !j.hasKeyboard() {
		return false
	}
	j.typed, j.echoed = sig, false
	_ = signalGroup(j.tty.holderGroup, sig)
	return true
}

// hasKeyboard is also true if the terminal is lent on to a nested simba's command, whose
// guard repeats the keyboard's signals to our group.
func (j *jobControl) hasKeyboard() bool {
	owner := foreground(j.tty.fd)
	if owner == j.group {
		return true
	}
	family, _ := descendants(os.Getpid(), anyChild)
	// The nested guard may have returned the terminal meanwhile.
	return slices.ContainsFunc(family, func(m member) bool { return m.guarded && m.group == owner }) || j.tty.belongsTo(j.group) ||
		errors.Is(signalGroup(owner, 0), syscall.ESRCH)
}

// catchUp takes the signals that are still on their way to the guard, as a Ctrl-C that
// ended the command may be, and returns the last that was typed.
func (j *jobControl) catchUp() syscall.Signal {
	if j.tty == nil {
		return 0
	}
	// Stop returns only when all signals so far have been delivered.
	barrier := make(chan os.Signal, 1)
	signal.Notify(barrier, syscall.SIGINT)
	signal.Stop(barrier)
	for len(j.events) > 0 {
		if sig := <-j.events; sig != syscall.SIGTSTP {
			j.onSignal(sig)
		}
	}
	return j.typed
}

// cameFromKeyboard reports, once, that the command has already had sig.
func (j *jobControl) cameFromKeyboard(sig syscall.Signal) bool {
	if j.typed != sig || j.echoed {
		return false
	}
	j.echoed = true
	return true
}

func (j *jobControl) stoppedBy(sig syscall.Signal) {
	switch {
	case j.tty == nil:
	case sig == syscall.SIGTTIN || sig == syscall.SIGTTOU:
		j.asking = true
	case sig == syscall.SIGTSTP && !j.suspended && j.tty.belongsTo(j.group):
		j.suspended, j.eager = true, true
		j.lend(j.tty.holderGroup)
		_ = signalGroup(j.tty.holderGroup, syscall.SIGTSTP)
		j.reportSuspended()
	}
}

// followHolder suspends a command that never had the terminal, and so missed the Ctrl-Z that
// suspended the holder. The holder cannot pass it on: a Go program that has once caught TSTP
// can no longer be suspended by it.
func (j *jobControl) followHolder() {
	if j.tty == nil || j.suspended || j.tty.belongsTo(j.tty.holderGroup) || j.tty.belongsTo(j.group) || !holderIsStopped() {
		return
	}
	j.suspended = true
	_ = signalGroup(j.group, syscall.SIGTSTP)
	j.reportSuspended()
}

// serve gives the terminal to a command that asks, once the job is in the foreground.
func (j *jobControl) serve() {
	if !j.asking || j.suspended {
		return
	}
	if j.tty.belongsTo(j.tty.holderGroup) || j.tty.belongsTo(j.group) {
		j.asking = false
		j.lend(j.group)
		_ = signalGroup(j.group, syscall.SIGCONT)
	} else if outer, nested := guardOf(j.tty.holderGroup); nested {
		// Our holder is itself a guarded command, and must be lent the terminal first.
		_ = syscall.Kill(outer, syscall.SIGTTIN)
	}
}

// resume continues the command after Ctrl-Z, once the holder runs again.
func (j *jobControl) resume() {
	j.suspended = false
	j.lendIfEager()
	family, _ := descendants(os.Getpid(), anyChild)
	listed := slices.ContainsFunc(family, func(m member) bool { return m.pid == j.group })
	if !listed || j.tty.belongsTo(j.group) {
		_ = signalGroup(j.group, syscall.SIGCONT)
		return
	}
	// The first to wake may ask for the terminal at once. A CONT to the whole group would
	// reach the guard too, and discard that TTIN.
	for _, m := range family {
		if m.group == j.group {
			_ = syscall.Kill(m.pid, syscall.SIGCONT)
		}
	}
}

func (j *jobControl) lendIfEager() {
	if j.eager && j.tty.belongsTo(j.tty.holderGroup) {
		j.lend(j.group)
	}
}

func (j *jobControl) lend(group int) {
	j.tty.giveTo(group)
	signal.Notify(j.events, syscall.SIGTTOU)
}

func (j *jobControl) close() {
	if j.tty == nil {
		return
	}
	j.tty.takeBack(j.group)
	j.tty.close()
}
