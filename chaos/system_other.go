//go:build !linux

package main

import "syscall"

// The command refuses to run here, so these are never used.
const sigStop, sigCont = syscall.Signal(0), syscall.Signal(0)

func workerAttributes() *syscall.SysProcAttr { return nil }
