package testserver

import "os/exec"

// process is a command that leads a process group of its own.
type process struct {
	cmd      *exec.Cmd
	watchdog *watchdog
	exited   chan struct{}
	err      error // set before exited is closed
}

func startProcess(cmd *exec.Cmd, w *watchdog) (*process, error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, watchdog: w, exited: make(chan struct{})}
	w.guard(p, []int{p.group()})
	go func() {
		p.err = cmd.Wait()
		w.guard(p, nil)
		close(p.exited)
	}()
	return p, nil
}

// group names the process group as kill(2) takes it.
func (p *process) group() int { return -p.cmd.Process.Pid }

func (p *process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}
