package cli

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/simba-go/simba/cmd/simba/internal/guard"
	"github.com/simba-go/simba/internal/jobs"
)

func (n *node) handleSignals() {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, append(passedOnSignals(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT)...)
	// A log reader that has gone is no reason to drop a lease.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		for sig := range signals {
			n.handle(sig.(syscall.Signal))
		}
	}()
}

func (n *node) handle(sig syscall.Signal) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case sig == syscall.SIGTERM || sig == syscall.SIGINT && !n.ignoresInterrupt() || sig == syscall.SIGQUIT:
		n.stop(sig)
	case sig == stepDownSignal && n.mode != oneShot:
		for _, j := range n.serving {
			j.StepDown(n.client, n.settings.Timing.Lease)
		}
	case sig == syscall.SIGHUP && n.mode == agent:
		select {
		case n.reloads <- struct{}{}:
		default:
		}
	case len(n.running) > 0:
		for process := range n.running {
			process.Signal(sig)
		}
	case n.mode == oneShot && endsAWait(sig):
		n.stop(sig)
	}
}

// endsAWait is true of the signals that would end a waiting flock(1).
func endsAWait(sig syscall.Signal) bool {
	return sig != resizeSignal && (sig != syscall.SIGHUP || !guard.HangupIgnored) && (sig != syscall.SIGINT || !interruptIgnored)
}

// interruptIgnored is set if the caller ignores INT, as a script's background job does.
var interruptIgnored = signal.Ignored(syscall.SIGINT)

// ignoresInterrupt is true where flock(1) would ignore it. A service stops on INT however
// it was started, as servers do.
func (n *node) ignoresInterrupt() bool { return interruptIgnored && n.mode == oneShot }

// stop passes the signal to the commands first. Ending the context first would send
// them TERM in its place. A first TERM leaves a tick's command to the finish timeout.
func (n *node) stop(sig syscall.Signal) {
	isPatient, finishing := sig == syscall.SIGTERM && n.stoppedBy == 0, 0
	for process, mayFinish := range n.running {
		if mayFinish && isPatient {
			finishing++
		} else {
			process.Stop(sig)
		}
	}
	if finishing > 0 {
		// The log may block, and signals must not.
		go n.log.Info("letting runs finish; INT, or another TERM, does not wait", "runs", finishing)
	}
	n.stoppedBy, n.stoppedIdle = sig, len(n.running) == 0
	if n.cancel(); !isPatient {
		n.hurry()
	}
}

// stopSignal is the signal that stopped the node, or zero.
func (n *node) stopSignal() syscall.Signal {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.stoppedBy
}

// stepDownOnSignal makes USR1 apply to a job.
func (n *node) stepDownOnSignal(j jobs.Job) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.serving[j.Name] = j
}

// stopCaller ends this process by INT, in place of an exit with the code, if INT stopped
// the node. A shell goes on with its script after Ctrl-C unless its child died of it.
//
// Where no shell can be waiting, the code says more: under an init system, and for a
// service that has no terminal.
func (n *node) stopCaller(code int) {
	if n.stopSignal() != syscall.SIGINT {
		return
	}
	if code == guard.SignalStatus(syscall.SIGINT) || !leadsSession() && (n.mode == oneShot || hasTerminal()) {
		dieOfInterrupt()
	}
}
