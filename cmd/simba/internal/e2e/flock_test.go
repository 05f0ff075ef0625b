//go:build unix

package e2e_test

import (
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

func needs(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
}

// effects are all that a caller can see of a line, but for the locker's own messages.
type effects struct {
	Stdout, Stderr, Exit string
	Files                map[string]string
}

var ownMessage = regexp.MustCompile(`(?m)^(flock:|simba:|time=.* level=INFO|See 'simba|Try 'flock).*\n`)

// effectsOf runs a bash line in which LOCK stands for the program. Locks are named *.lock.
func effectsOf(t *testing.T, program, line string) effects {
	s := e2e.NewSite(t)
	p := s.StartCommand(s.Command("bash", "-c", strings.ReplaceAll(line, "LOCK", program)+"\nexit"))
	e := effects{Exit: p.Ending(), Files: map[string]string{}}
	e.Stdout, e.Stderr = ownMessage.ReplaceAllString(p.Stdout(), ""), ownMessage.ReplaceAllString(p.Stderr(), "")
	names, _ := fs.Glob(os.DirFS(s.Dir), "*")
	for _, name := range names {
		if content, _ := os.ReadFile(s.Path(name)); !strings.HasSuffix(name, ".lock") {
			e.Files[name] = strings.ReplaceAll(string(content), program, "LOCK")
		}
	}
	return e
}

func TestLinesDoTheSameAsUnderFlock(t *testing.T) {
	needs(t, "flock", "bash", "setsid")
	t.Parallel()
	const (
		interrupted = "signal: interrupt"
		// interrupt signals the caller's whole group once CMD has made the file "up".
		interrupt = `(until [ -e up ]; do sleep 0.01; done; kill -INT 0) & `
		untilGo   = `until [ -e go ]; do sleep 0.01; done`
	)
	for _, c := range []struct{ line, stdout, exit string }{
		{line: `LOCK a.lock echo 'a b' c`, stdout: "a b c\n"},
		{line: `LOCK a.lock printf '[%s]' -n -c --help -- -w '' --store`, stdout: "[-n][-c][--help][--][-w][][--store]"},
		{line: `LOCK -s a.lock sh -c 'for f in -sn "--shared -w 0" -xsn -sxn -n; do LOCK $f a.lock true; printf $?; done'`, stdout: "00011"},
		{line: `LOCK a.lock LOCK -sn a.lock touch ran`, exit: "exit status 1"},
		{line: `LOCK -n -- a.lock echo -n hi`, stdout: "hi"},
		{line: `LOCK -xn "$PWD/my job.lock" LOCK -n "$PWD/my job.lock" touch ran`, exit: "exit status 1"},
		{line: `printf '%s\n' '[ "$F" != "$0" ] && exec env F="$0" LOCK -en "$0" "$0" "$@" || :' 'echo $1' > self; chmod +x self; ./self hi`, stdout: "hi\n"},
		{line: `LOCK 9 echo a number is a name; rm -f 9`, stdout: "a number is a name\n"},
		{line: `echo in | LOCK a.lock -c 'cat; echo err >&2; echo file > f; exit 7'`, stdout: "in\n", exit: "exit status 7"},
		{line: `SHELL=$BASH LOCK a.lock --command 'echo ${BASH_VERSION:+bash}'`, stdout: "bash\n"},
		{line: `LOCK a.lock sh -c 'echo three >&3' 3>f; cat f`, stdout: "three\n"},
		{line: `LOCK a.lock sh -c 'kill $$'`, exit: "exit status 143"},
		{line: `LOCK a.lock sh -c 'kill -INT $$'; echo $?`, stdout: "130\n"},
		{line: `echo 'echo $0 $2' > plain; chmod +x plain; LOCK a.lock ./plain 1 2`, stdout: "./plain 2\n"},
		{line: `for f in -x -e --exclusive -xn -o --close -F --no-fork --verbose; do LOCK $f a.lock echo .; done`, stdout: strings.Repeat(".\n", 9)},
		{
			line:   `LOCK a.lock sh -c 'for f in -n -xn -en --nb --nonblock --nonblocking -w0 "-w .007" "-w 1e-2" --wait=0.01 "--timeout 0.01"; do LOCK $f a.lock touch ran; printf $?; done'`,
			stdout: "11111111111",
		},
		{line: `LOCK --excl --verb --cl a.lock sh -c 'LOCK --non --conf 7 a.lock true; echo $?; LOCK --time=0.01 a.lock true'`, stdout: "7\n", exit: "exit status 1"},
		{line: `LOCK --no a.lock true`, exit: "exit status 64"},
		{line: `export -n PATH; LOCK a.lock printenv PATH`, exit: "exit status 1"},
		{line: `LOCK a.lock LOCK -n -E 42 a.lock touch ran`, exit: "exit status 42"},
		{line: `LOCK a.lock LOCK --conflict-exit-code=0 -w 0.01 a.lock touch ran`},
		{line: `LOCK a.lock LOCK -n b.lock echo apart`, stdout: "apart\n"},
		{line: `LOCK a.lock -c 'touch up; sleep 0.2; echo first' & until [ -e up ]; do sleep 0.01; done; LOCK -w 50 a.lock echo second`, stdout: "first\nsecond\n"},
		{line: `LOCK -E 256 a.lock true`, exit: "exit status 64"},
		{line: `LOCK -w soon a.lock true`, exit: "exit status 64"},
		{line: `LOCK a.lock -c true more`, exit: "exit status 64"},
		{line: `LOCK a.lock`, exit: "exit status 64"},
		{line: `LOCK -V >/dev/null && LOCK -h >/dev/null`},

		// What CMD leaves running keeps the lock, unless -o is given.
		{line: `LOCK a.lock bash -c 'exec > >(sleep 0.2; tee log >/dev/null); echo line'; LOCK a.lock cat log`, stdout: "line\n"},
		{line: `LOCK a.lock -c '(sleep 0.2; echo late > f) & exit 3'; echo $?; LOCK a.lock cat f`, stdout: "3\nlate\n"},
		{line: `LOCK a.lock -c 'timeout 50 sh -c "sleep 0.2; echo late > f" &'; LOCK a.lock cat f`, stdout: "late\n"},
		{line: `LOCK -o a.lock -c '(` + untilGo + `; echo lives) &'; LOCK -n a.lock touch go`, stdout: "lives\n"},
		{line: `LOCK a.lock -c 'setsid sh -c "` + untilGo + `; echo lives" &'; echo $?; touch go`, stdout: "0\nlives\n"},

		{line: `trap '' INT; LOCK a.lock -c 'kill -INT $$; echo lives'`, stdout: "lives\n"},
		{
			line:   `LOCK a.lock -c 'touch up; ` + untilGo + `; echo lives' & until [ -e up ]; do sleep 0.01; done; kill -INT $!; LOCK -w 0.3 a.lock true; touch go; wait $!`,
			stdout: "lives\n",
		},
		{line: interrupt + `LOCK a.lock -c 'touch up; exec sleep 20'; touch deployed`, exit: interrupted},
		{line: interrupt + `for i in 1 2; do LOCK a.lock -c 'trap "exit 0" INT; echo ran; touch up; ` + untilGo + `'; done`, stdout: "ran\n", exit: interrupted},
	} {
		t.Run(c.line, func(t *testing.T) {
			t.Parallel()
			flocks, ours := effectsOf(t, "flock", c.line), effectsOf(t, "simba lock", c.line)
			if diff := cmp.Diff(flocks, ours); diff != "" {
				t.Errorf("-flock +simba:\n%s", diff)
			}
			if c.exit == "" {
				c.exit = "exit status 0"
			}
			if ours.Stdout != c.stdout || ours.Exit != c.exit {
				t.Errorf("it printed %q and ended with %s, want %q and %s", ours.Stdout, ours.Exit, c.stdout, c.exit)
			}
		})
	}
}

func TestTwoHundredPipesToAHelperAreWhole(t *testing.T) {
	needs(t, "bash", "gzip")
	t.Parallel()
	for lane := range 2 {
		t.Run(strconv.Itoa(lane), func(t *testing.T) {
			s := parallelSite(t)
			for range 100 {
				s.Shell(`simba lock j -- bash -c 'seq 300000 | tee >(gzip >out.gz) >/dev/null' && gzip -t out.gz && gzip -l out.gz && rm out.gz`).
					WantExit(0).AwaitOutput(" 1988895 ")
			}
		})
	}
}
