//go:build unix

package cli

import (
	"cmp"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const stepDownSignal, resizeSignal = syscall.SIGUSR1, syscall.SIGWINCH

// passedOnSignals mean nothing to simba, and may mean something to a command.
func passedOnSignals() []os.Signal {
	signals := []os.Signal{syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH, syscall.SIGALRM, syscall.SIGABRT}
	if runtime.GOOS == "linux" {
		// Images that run systemd stop on a real-time signal. C libraries keep those below 35.
		for realTime := syscall.Signal(35); realTime <= 64; realTime++ {
			signals = append(signals, realTime)
		}
	}
	return signals
}

func signalName(sig syscall.Signal) string { return cmp.Or(unix.SignalName(sig), sig.String()) }

func leadsSession() bool {
	session, _ := unix.Getsid(0)
	return session == os.Getpid()
}

func hasTerminal() bool {
	tty, err := os.OpenFile("/dev/tty", os.O_RDONLY|syscall.O_NONBLOCK, 0)
	return err == nil && tty.Close() == nil
}

// dieOfInterrupt returns if this process cannot, as PID 1 cannot.
func dieOfInterrupt() {
	if interruptIgnored || os.Getpid() == 1 {
		return
	}
	signal.Reset(syscall.SIGINT)
	_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
	time.Sleep(5 * time.Second) // Another thread may be the one that takes the signal.
}
