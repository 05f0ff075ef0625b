package guard

import (
	"os"
	"strconv"
	"syscall"
)

// ReapChildren does nothing: Windows has no zombies.
func ReapChildren() {}

// startSelf gives the guard a process group of its own, which Ctrl-C spares.
func startSelf(attr *os.ProcAttr, pipes ...*os.File) (*os.Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	args := []string{processName}
	attr.Sys = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
	for _, pipe := range pipes {
		handle := syscall.Handle(pipe.Fd())
		if err := syscall.SetHandleInformation(handle, syscall.HANDLE_FLAG_INHERIT, syscall.HANDLE_FLAG_INHERIT); err != nil {
			return nil, err
		}
		attr.Sys.AdditionalInheritedHandles = append(attr.Sys.AdditionalInheritedHandles, handle)
		args = append(args, strconv.FormatUint(uint64(handle), 10))
	}
	return os.StartProcess(self, args, attr)
}

func keepFromCommand(handle uintptr) { syscall.CloseOnExec(syscall.Handle(handle)) }

// ownGroup is zero, meaning no terminal to hand over: on Windows every process of a
// console may read it.
func ownGroup() int { return 0 }

// killCommand kills the guard, whose job object takes the command with it.
func (g *guardProcess) killCommand(int) { _ = g.process.Kill() }

// killOrphans has nothing to do: the job object ended with the guard.
func (g *guardProcess) killOrphans(int, bool) {}

// becomeCommand has nothing to do: no terminal is handed over.
func becomeCommand() {}
