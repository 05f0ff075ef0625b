package e2e_test

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

// asInit prepares simba to be PID 1 of a new namespace.
func asInit(t *testing.T, s *e2e.Site, args ...string) *exec.Cmd {
	trial, cmd := s.Command(e2e.Binary(), "version"), s.Command(e2e.Binary(), args...)
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWPID
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
	}
	trial.SysProcAttr = cmd.SysProcAttr
	if err := trial.Run(); err != nil {
		t.Skipf("this account may not make a PID namespace: %v", err)
	}
	return cmd
}

func TestInitExitsAfterAnInterrupt(t *testing.T) {
	s := parallelSite(t)
	s.StartCommand(asInit(t, s, "lock", "a", "-c", "echo ready; exec sleep 300")).AwaitOutput("ready").Signal(syscall.SIGINT).WantExit(130)
}

// orphanScript leaves a process outside its group at the first run. It is killed,
// or falls to simba where /proc is another namespace's. Later runs tell when it is no longer even a zombie.
const orphanScript = `
if [ -s orphan ]; then
	touch go; kill -0 $(cat orphan) 2>/dev/null || echo reaped
else
	setsid sh -c 'echo $$ > orphan; until [ -e go ]; do sleep 0.05; done' &
	until [ -s orphan ]; do sleep 0.05; done
fi`

func TestOrphansAreReaped(t *testing.T) {
	for _, isInit := range []bool{true, false} {
		t.Run("init="+strconv.FormatBool(isInit), func(t *testing.T) {
			s := parallelSite(t)
			args := []string{"schedule", "a", "--fixed-delay", "100ms", "--grace", "100ms", "--", "sh", "-c", orphanScript}
			cmd := s.Command(e2e.Binary(), args...)
			if isInit {
				cmd = asInit(t, s, args...)
			}
			s.StartCommand(cmd).AwaitOutput("reaped").Signal(syscall.SIGTERM).WantExit(0)
		})
	}
}
