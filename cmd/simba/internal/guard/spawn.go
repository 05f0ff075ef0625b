package guard

import (
	"errors"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
)

// HangupIgnored is set if this program was started with HUP ignored, as by
// nohup. Commands then start that way too.
var HangupIgnored = signal.Ignored(syscall.SIGHUP)

// guardProcess is a running guard, with the holder's ends of its pipes.
type guardProcess struct {
	process         *os.Process
	orders, reports *os.File
	startedAt       instant
}

// guards tells this process's guards from the orphans that fall to it.
var guards = struct {
	sync.Mutex
	pids map[int]bool
}{pids: map[int]bool{}}

func spawnGuard(cmd Command) (*guardProcess, error) {
	if len(cmd.Args) == 0 {
		return nil, errors.New("the command is empty")
	}
	guardsOrders, orders, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer guardsOrders.Close()
	reports, guardsReports, err := os.Pipe()
	if err != nil {
		orders.Close()
		return nil, err
	}
	defer guardsReports.Close()

	attr := &os.ProcAttr{Dir: cmd.Dir, Env: cmd.Env, Files: []*os.File{cmd.Stdin, cmd.Stdout, cmd.Stderr}}
	guards.Lock()
	defer guards.Unlock()
	startedAt := now()
	process, err := startSelf(attr, guardsOrders, guardsReports)
	if err != nil {
		orders.Close()
		reports.Close()
		return nil, err
	}
	guards.pids[process.Pid] = true
	return &guardProcess{process: process, orders: orders, reports: reports, startedAt: startedAt}, nil
}

func (g *guardProcess) close() {
	g.reports.Close()
	guards.Lock()
	defer guards.Unlock()
	delete(guards.pids, g.process.Pid)
	_ = g.process.Release()
}

// inheritPipes opens the guard's ends of the pipes, given their numbers.
func inheritPipes(ordersFD, reportsFD string) (orders, reports *os.File, err error) {
	var pipes [2]*os.File
	for i, number := range []string{ordersFD, reportsFD} {
		fd, err := strconv.ParseUint(number, 10, 32)
		if err != nil {
			return nil, nil, err
		}
		keepFromCommand(uintptr(fd))
		pipes[i] = os.NewFile(uintptr(fd), "pipe")
	}
	return pipes[0], pipes[1], nil
}
