package main

import "syscall"

const sigStop, sigCont = syscall.SIGSTOP, syscall.SIGCONT

// workerAttributes end a worker with the harness, even a stopped one, and keep the
// terminal's signals from it.
func workerAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
