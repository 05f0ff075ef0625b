package testserver

import (
	"fmt"
	"io"
	"os/exec"
	"sync"
)

// The script's input ends when this program does. Its last line lists what to kill.
const watchdogScript = `
while read -r line; do targets=$line; done
for target in $targets; do kill -s KILL -- "$target"; done
rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }`

// watchdog cleans up after a program that dies. The kernel's parent-death signal
// would miss a frozen server's children, and leave its directory.
type watchdog struct {
	cmd   *exec.Cmd
	input io.WriteCloser

	mu      sync.Mutex
	targets map[*process][]int
}

func startWatchdog(dir string) (*watchdog, error) {
	cmd := exec.Command("sh", "-c", watchdogScript, "simba-watchdog", dir)
	cmd.SysProcAttr = (*account)(nil).attributes()
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &watchdog{cmd: cmd, input: input, targets: map[*process][]int{}}, nil
}

// guard replaces the ids to kill on behalf of p.
func (w *watchdog) guard(p *process, targets []int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.targets[p] = targets
	if targets == nil {
		delete(w.targets, p)
	}
	var line []byte
	for _, ids := range w.targets {
		for _, id := range ids {
			line = fmt.Append(line, id, " ")
		}
	}
	_, _ = w.input.Write(append(line, '\n')) // Without a watchdog, Close still cleans up.
}

func (w *watchdog) close() {
	if w != nil {
		w.input.Close()
		_ = w.cmd.Wait() // Close reports a directory that is left.
	}
}
