//go:build unix

package guard

import (
	"os"
	"os/signal"
	"syscall"
)

// jobControl makes the holder's and the command's process groups act as the one
// job that the user's shell takes them for. Without a terminal it does nothing.
//
// Only the foreground group may read the terminal, and only it hears Ctrl-C and
// Ctrl-Z. So the command gets the terminal when it needs it, and the guard sits
// in the command's group, to hear those keys and repeat them to the holder's.
type jobControl struct {
	tty             *terminal
	holderLeads     bool
	events          chan os.Signal
	reportSuspended func()

	group     int
	listening bool
	// eager is set if the command gets the terminal without asking for it.
	eager bool
	// asking is set while the command is stopped for want of the terminal.
	asking    bool
	suspended bool
	// typed is a signal that the command has had from the keyboard, and that the
	// holder is about to pass on.
	typed os.Signal
}

// prepare hands the terminal over from the start if the holder is a job by
// itself. In a pipeline or a script, others may be using it.
func (j *jobControl) prepare(attr *syscall.SysProcAttr) {
	if j.tty == nil {
		return
	}
	j.eager = j.holderLeads && foreground(syscall.Stdin) == j.tty.holderGroup && foreground(syscall.Stdout) == j.tty.holderGroup
	attr.Foreground, attr.Ctty = j.eager, j.tty.fd
}

func (j *jobControl) listen(group int) {
	j.group = group
	j.listening = j.tty != nil && syscall.Setpgid(0, group) == nil
	if j.listening && !j.eager {
		// A process that asked for the terminal before we listened asks again.
		_ = signalGroup(group, syscall.SIGCONT)
	}
}

// stopListening leaves the command's group, which is about to be signalled or counted.
func (j *jobControl) stopListening() {
	if j.listening {
		j.listening = false
		_ = syscall.Setpgid(0, 0)
	}
}

// heard takes a signal that the guard got, and reports whether it was Ctrl-C or Ctrl-\.
func (j *jobControl) heard(event os.Signal) bool {
	sig, _ := event.(syscall.Signal)
	if j.tty == nil || sig != syscall.SIGINT && sig != syscall.SIGQUIT {
		j.stoppedBy(sig)
		return false
	}
	if !j.tty.belongsTo(j.group) {
		return false
	}
	j.typed = sig
	_ = signalGroup(j.tty.holderGroup, sig)
	return true
}

// cameFromKeyboard reports, once, that the command has already had sig.
func (j *jobControl) cameFromKeyboard(sig os.Signal) bool {
	if j.typed != sig {
		return false
	}
	j.typed = nil
	return true
}

func (j *jobControl) stoppedBy(sig syscall.Signal) {
	switch {
	case j.tty == nil:
	case sig == syscall.SIGTTIN || sig == syscall.SIGTTOU:
		j.asking = true
	case sig == syscall.SIGTSTP && !j.suspended && j.tty.belongsTo(j.group):
		j.suspended = true
		j.lend(j.tty.holderGroup)
		_ = signalGroup(j.tty.holderGroup, syscall.SIGTSTP)
		j.reportSuspended()
	}
}

// serve gives the terminal to a command that asks, once the job is in the foreground.
func (j *jobControl) serve() {
	if j.asking && !j.suspended && (j.tty.belongsTo(j.tty.holderGroup) || j.tty.belongsTo(j.group)) {
		j.asking = false
		j.lend(j.group)
		_ = signalGroup(j.group, syscall.SIGCONT)
	}
}

// resume continues the command after Ctrl-Z, now that the holder runs again.
func (j *jobControl) resume() {
	j.suspended = false
	if j.eager && j.tty.belongsTo(j.tty.holderGroup) {
		j.lend(j.group)
	}
	_ = signalGroup(j.group, syscall.SIGCONT)
}

func (j *jobControl) lend(group int) {
	j.tty.giveTo(group)
	signal.Notify(j.events, syscall.SIGTTOU)
}

func (j *jobControl) close() {
	if j.tty == nil {
		return
	}
	// The key that ended the command may not have been heard yet. Stop waits for
	// signals on their way; the second channel keeps later ones harmless.
	signal.Notify(make(chan os.Signal, 1))
	signal.Stop(j.events)
	for len(j.events) > 0 {
		if sig := <-j.events; sig != syscall.SIGTSTP {
			j.heard(sig)
		}
	}
	j.tty.takeBack(j.group)
	j.tty.close()
}
