//go:build unix

package e2e_test

import (
	"strings"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

const (
	ctrlC = "\x03"
	ctrlZ = "\x1a"
	// ask prints words that differ from its own text, which the terminal echoes.
	ask = `'printf "%s?\n" name; read name; echo hello-$name'`
)

// inTheChild runs a script so that only the command's child stops for want of the terminal.
func inTheChild(script string) string {
	return `simba lock a -- sh -c 'trap : TTIN; sh -c "$0"; true' ` + script + " | cat"
}

func interactiveShell(t *testing.T) (*e2e.Site, *e2e.Process) {
	s := parallelSite(t)
	s.Env = append(s.Env, "PS1=ready> ")
	return s, s.StartOnTerminal("sh", "-i").AwaitOutput("ready> ")
}

func TestCommandReadsTheTerminal(t *testing.T) {
	for name, line := range map[string]string{
		"as a job":       "simba lock a -c " + ask,
		"in a pipeline":  "simba lock a -c " + ask + " | cat",
		"in a subshell":  "(simba lock a -c " + ask + "; true)",
		"in the child":   inTheChild(ask),
		"under two":      "simba lock b -- simba lock a -c " + ask,
		"after fg":       "simba lock a -c " + ask + " & sleep 1; fg",
		"when scheduled": "exec simba schedule a --fixed-delay 1h -- sh -c " + ask,
	} {
		t.Run(name, func(t *testing.T) {
			_, shell := interactiveShell(t)
			shell.Type(line + "\n").AwaitOutput("name?").Type("ada\n").AwaitOutput("hello-ada")
		})
	}
}

func TestScriptGetsTheTerminalBack(t *testing.T) {
	s := parallelSite(t)
	script := s.StartOnTerminal("sh", "-c", "simba lock a -c "+ask+"; read next; echo then-$next")
	script.AwaitOutput("name?").Type("ada\nbob\n").AwaitOutput("hello-ada").AwaitOutput("then-bob").WantExit(0)
}

func TestCtrlC(t *testing.T) {
	for args, code := range map[string]int{"lock a": 3, "run a": 3, "schedule a --fixed-delay 1ms": 0, "run a --partitions 1": 0} {
		t.Run(args, func(t *testing.T) {
			s := parallelSite(t)
			p := s.StartOnTerminal(e2e.Binary(), append(strings.Fields(args), s.Probe("-exit", "3", "-linger", "100ms")...)...)
			s.AwaitEntry("start", 1)
			p.Type(ctrlC).WantExit(code)
			s.WantEvents("start", "interrupt", "exit")
		})
	}
}

func TestCtrlCIsFollowedByKill(t *testing.T) {
	s := parallelSite(t)
	p := s.StartOnTerminal(e2e.Binary(), append([]string{"lock", "a", "--grace", "100ms"}, s.Probe("-stubborn")...)...)
	s.AwaitEntry("start", 1)
	p.Type(ctrlC).WantExit(137)
}

func TestSuspendedJobLosesItsLease(t *testing.T) {
	s, shell := interactiveShell(t)
	shell.Type("simba lock a --lease-duration 3s " + strings.Join(s.Probe("-stubborn"), " ") + "\n")
	start := s.AwaitEntry("start", 1)
	shell.Type(ctrlZ).AwaitOutput("Stopped")
	s.AwaitGone(start)
	shell.Type("fg; echo status-$?\n").AwaitOutput("status-75")
}

func TestACommandThatHasTheTerminalFromItsStart(t *testing.T) {
	s := parallelSite(t)
	s.Shell(`echo 'echo "[$1]"; exit 3' > plain; echo '#!/nonexistent' > broken; chmod +x plain broken`).WantExit(0)
	s.StartOnTerminal(e2e.Binary(), "lock", "a", "./plain", "a b").AwaitOutput("[a b]").WantExit(3)
	s.StartOnTerminal(e2e.Binary(), "lock", "a", "./broken").AwaitOutput(`cannot run "./broken"`).WantExit(127)
}
