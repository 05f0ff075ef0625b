//go:build unix

package testserver

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// freeze stops each parent before it lists the children, so that none is missed.
func (p *process) freeze() { p.suspendTree() }

func (p *process) suspendTree() (tree []int) {
	signal(syscall.SIGSTOP, p.group())
	for level := []int{p.cmd.Process.Pid}; len(level) > 0; level = childrenOf(level) {
		tree = append(tree, level...)
		p.watchdog.guard(p, append([]int{p.group()}, tree...))
		signal(syscall.SIGSTOP, level...)
		// A parent inside vfork sleeps in D for as long as its child is stopped.
		awaitStates(level, "TtZXD")
	}
	return tree
}

func (p *process) thaw() {
	if p.ended() {
		return
	}
	var tree []int
	for level := []int{p.cmd.Process.Pid}; len(level) > 0; level = childrenOf(level) {
		tree = append(tree, level...)
	}
	p.watchdog.guard(p, []int{p.group()})
	signal(syscall.SIGCONT, append(tree, p.group())...)
}

func (p *process) kill() {
	if p.ended() {
		return
	}
	tree := p.suspendTree()
	signal(syscall.SIGKILL, append(tree, p.group())...)
	<-p.exited
	awaitStates(tree, "ZX")
	p.watchdog.guard(p, nil)
}

func signal(sig syscall.Signal, targets ...int) {
	for _, target := range targets {
		_ = syscall.Kill(target, sig) // It may have ended already.
	}
}

// childrenOf finds none where there is no /proc.
func childrenOf(parents []int) (children []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		if _, parent, ok := readStat(path); ok && slices.Contains(parents, parent) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			children = append(children, pid)
		}
	}
	return children
}

// awaitStates waits until each thread of the processes is gone or in one of the states.
func awaitStates(pids []int, states string) {
	deadline := time.Now().Add(stopLimit)
	for _, pid := range pids {
		for !inStates(pid, states) && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
		}
	}
}

func inStates(pid int, states string) bool {
	threads, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/task/*/stat")
	return !slices.ContainsFunc(threads, func(path string) bool {
		state, _, ok := readStat(path)
		return ok && !strings.Contains(states, state)
	})
}

// readStat reads "PID (NAME) STATE PARENT ...", where NAME may hold anything.
func readStat(path string) (state string, parent int, ok bool) {
	text, _ := os.ReadFile(path)
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	if len(fields) < 2 {
		return "", 0, false
	}
	parent, err := strconv.Atoi(fields[1])
	return fields[0], parent, err == nil
}
