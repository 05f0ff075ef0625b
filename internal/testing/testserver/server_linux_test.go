package testserver

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// family is a server whose child leaves the process group, as PostgreSQL's do.
func family() Spec {
	return Spec{
		Name:    "family",
		User:    "nobody",
		Prepare: func(ctx context.Context, s *Server) error { return s.Run(ctx, "sh", "-c", "id -u >uid") },
		Command: func(s *Server) ([]string, error) {
			script := `echo started; setsid sleep 600 & trap "kill $!; echo clean; exit" TERM; echo $$ $! >new; mv new pids; wait`
			return []string{"sh", "-c", script}, os.RemoveAll(s.Path("pids"))
		},
		Ready: func(_ context.Context, s *Server) error {
			_, err := os.Stat(s.Path("pids"))
			return err
		},
	}
}

func familyPIDs(t *testing.T, dir string) []int {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "pids"))
	Check(t, err)
	pids := make([]int, 2)
	_, err = fmt.Sscan(string(text), &pids[0], &pids[1])
	Check(t, err)
	return pids
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

func expectStates(t *testing.T, pids []int, states string) {
	t.Helper()
	for _, pid := range pids {
		eventually(t, fmt.Sprintf("process %d was in %s", pid, states), func() bool {
			state, _, exists := readStat(fmt.Sprintf("/proc/%d/stat", pid))
			if !exists {
				state = "X"
			}
			return strings.Contains(states, state)
		})
	}
}

func TestFaultsReachTheWholeTree(t *testing.T) {
	s := StartForTest(t, family())
	pids := familyPIDs(t, s.Dir)
	expectStates(t, pids, "S")
	Check(t, s.Freeze())
	expectStates(t, pids, "T")
	Check(t, s.Thaw())
	expectStates(t, pids, "S")
	Check(t, s.Kill())
	expectStates(t, pids, "ZX")
	if s.Freeze() == nil {
		t.Error("a dead server was frozen")
	}

	Check(t, s.Restart(t.Context()))
	Check(t, s.Freeze())
	Check(t, s.Stop())
	if got, want := s.Log(), "started\nstarted\nclean\n"; got != want {
		t.Errorf("log = %q, want %q", got, want)
	}
	Check(t, s.Close())
	if _, err := os.Stat(s.Dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the directory after Close: %v", err)
	}
}

func TestServerDoesNotRunAsRoot(t *testing.T) {
	uid, err := os.ReadFile(StartForTest(t, family()).Path("uid"))
	if err != nil || string(uid) == "0\n" {
		t.Errorf("uid = %q, %v", uid, err)
	}
}

func TestFailedStartQuotesTheLog(t *testing.T) {
	_, err := Start(t.Context(), Spec{Name: "broken", Command: func(*Server) ([]string, error) {
		return []string{"sh", "-c", "echo bad setting; exit 3"}, nil
	}})
	if err == nil || !strings.Contains(err.Error(), "bad setting") || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("err = %v", err)
	}
}

func TestNothingSurvivesTheOwner(t *testing.T) {
	const asOwner = "SIMBA_TESTSERVER_OWNER"
	if os.Getenv(asOwner) != "" {
		s := StartForTest(t, family())
		expectStates(t, familyPIDs(t, s.Dir), "S")
		Check(t, s.Freeze())
		fmt.Println(s.Dir)
		time.Sleep(time.Minute)
		return
	}
	owner := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	owner.Env = append(owner.Environ(), asOwner+"=1")
	output, err := owner.StdoutPipe()
	Check(t, err)
	Check(t, owner.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	Check(t, err)
	dir := strings.TrimSpace(line)
	pids := familyPIDs(t, dir)

	Check(t, owner.Process.Kill())
	_ = owner.Wait()
	expectStates(t, pids, "ZX")
	eventually(t, "the directory was removed", func() bool {
		_, err := os.Stat(dir)
		return errors.Is(err, os.ErrNotExist)
	})
}

func TestSharedStartsOnce(t *testing.T) {
	shared := Shared{Spec: family()}
	first := shared.Get(t)
	if shared.Get(t) != first {
		t.Error("a second server was started")
	}
	pids := familyPIDs(t, first.Dir)
	Check(t, shared.Close())
	expectStates(t, pids, "ZX")
}

func TestReservedPortsAreDistinctAndFree(t *testing.T) {
	seen := map[int]bool{}
	for range 300 { // Blind picks would all but surely collide.
		port, claim, err := reservePort()
		Check(t, err)
		defer claim.Close()
		if seen[port] {
			t.Fatalf("port %d was given twice", port)
		}
		seen[port] = true
		listener, err := net.Listen("tcp", address(port))
		Check(t, err)
		listener.Close()
	}
}

func TestFindOrder(t *testing.T) {
	if testing.Short() {
		t.Skip(errShort)
	}
	root := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", root)
	t.Setenv("PATH", root+"/path")
	dirs := []string{"simba-servers/pkg/bin", "path", "v2", "v1"}
	for _, dir := range dirs {
		Check(t, os.MkdirAll(filepath.Join(root, dir), 0o755))
		Check(t, os.WriteFile(filepath.Join(root, dir, "serve"), nil, 0o755))
	}
	refused := map[string]bool{}
	program := Program{Name: "serve", Conda: "pkg", Dirs: []string{root + "/v*"}, Accept: func(path string) bool { return !refused[path] }}
	for _, dir := range dirs {
		got, err := program.Find()
		if want := filepath.Join(root, dir, "serve"); got != want {
			t.Fatalf("Find() = %q, %v; want %q", got, err, want)
		}
		refused[got] = true
	}
	if _, err := program.Find(); !errors.Is(err, ErrMissing) || !strings.HasPrefix(err.Error(), "missing server: serve") {
		t.Errorf("err = %v", err)
	}
}

type verdict struct {
	testing.TB
	skipped, failed bool
}

func (v *verdict) Skip(...any)  { v.skipped = true }
func (v *verdict) Fatal(...any) { v.failed = true }

func TestMissingServerSkipsUnlessRequired(t *testing.T) {
	for required := range 2 {
		t.Setenv("SIMBA_REQUIRE_SERVERS", strconv.Itoa(required))
		v := &verdict{TB: t}
		Check(v, ErrMissing)
		if v.skipped != (required == 0) || v.failed != (required == 1) {
			t.Errorf("required = %d: skipped = %t, failed = %t", required, v.skipped, v.failed)
		}
	}
}
