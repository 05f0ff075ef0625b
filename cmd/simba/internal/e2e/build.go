//go:build unix

package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync"
	"testing"
)

const module = "github.com/simba-go/simba"

var binDir string

// Main builds the command and the probe, and runs the tests. Call it from TestMain.
func Main(m *testing.M) {
	if flag.Parse(); testing.Short() {
		return // They wait for real processes, in real time.
	}
	// The tests mostly wait, so more of them can run at once than there are cores.
	must(flag.Set("test.parallel", "8"))
	if signal.Ignored(os.Interrupt) {
		// In a script's background job INT is ignored, which the tests' shells would inherit.
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	var err error
	binDir, err = os.MkdirTemp("", "simba-e2e-")
	must(err)
	defer os.RemoveAll(binDir)
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", binDir, module+"/cmd/simba", module+"/cmd/simba/internal/e2e/probe")
	build.Stderr = os.Stderr
	must(build.Run())
	m.Run()
}

// Binary is the path of the simba command.
func Binary() string { return filepath.Join(binDir, "simba") }

// FirstRelease is the commit of the first release.
const FirstRelease = "26c1dae"

var buildFirstRelease = sync.OnceValues(func() (string, error) {
	const script = `git -C "$(git rev-parse --show-toplevel)" archive "$0" | tar -x -C "$1" && cd "$1" && GOWORK=off go build -buildvcs=false -ldflags=-w ./cmd/simba`
	dir := filepath.Join(binDir, FirstRelease)
	must(os.Mkdir(dir, 0o700))
	if output, err := exec.Command("sh", "-c", script, FirstRelease, dir).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the first release: %w\n%s", err, output)
	}
	return filepath.Join(dir, "simba"), nil
})

// FirstReleaseBinary is the path of the first release's command, which is built from
// git's history. Without that history the test is skipped.
func FirstReleaseBinary(t testing.TB) string {
	t.Helper()
	if exec.Command("git", "cat-file", "-e", FirstRelease).Run() != nil {
		t.Skip("this checkout lacks the commit " + FirstRelease)
	}
	path, err := buildFirstRelease()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func must(err error) {
	if err != nil {
		os.RemoveAll(binDir)
		fmt.Fprintln(os.Stderr, "e2e:", err)
		os.Exit(1)
	}
}
