package cli

import (
	"os"
	"syscall"
)

// Windows has neither.
const stepDownSignal, resizeSignal syscall.Signal = -1, -2

func passedOnSignals() []os.Signal { return nil }

func signalName(sig syscall.Signal) string { return sig.String() }

func leadsSession() bool { return false }

func hasTerminal() bool { return false }

// dieOfInterrupt has no need to: the console tells every process of Ctrl-C, and cmd.exe acts on that.
func dieOfInterrupt() {}
