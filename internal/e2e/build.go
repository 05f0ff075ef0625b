//go:build unix

package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const module = "github.com/simba-go/simba"

var binDir string

// Main builds the command and the probe, and runs the tests. Call it from TestMain.
func Main(m *testing.M) {
	// The tests mostly wait, so more of them can run at once than there are cores.
	must(flag.Set("test.parallel", "8"))
	var err error
	binDir, err = os.MkdirTemp("", "simba-e2e-")
	must(err)
	defer os.RemoveAll(binDir)
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", binDir, module+"/cmd/simba", module+"/internal/e2e/probe")
	build.Stderr = os.Stderr
	must(build.Run())
	m.Run()
}

// Binary is the path of the simba command.
func Binary() string { return filepath.Join(binDir, "simba") }

func must(err error) {
	if err != nil {
		os.RemoveAll(binDir)
		fmt.Fprintln(os.Stderr, "e2e:", err)
		os.Exit(1)
	}
}
