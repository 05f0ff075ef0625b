//go:build unix

package e2e_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

func readmeLines(t *testing.T, pattern string, want int) [][]string {
	t.Helper()
	readme, err := os.ReadFile("../../../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	lines := regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(string(readme), -1)
	if len(lines) != want {
		t.Fatalf("the README has %d lines like %s, want %d", len(lines), pattern, want)
	}
	return lines
}

func TestTheReadmesTrialRunsWithNoStoreSet(t *testing.T) {
	t.Parallel()
	line := readmeLines(t, `^go run \./cmd/(simba .*)$`, 1)[0][1]
	e2e.NewSiteOn(t, "").Shell(fmt.Sprintf("test $(%[1]s) -lt $(%[1]s)", line)).WantExit(0).WantOutput("", "")
}

func TestTheReadmesCommandsTakeTheirLeases(t *testing.T) {
	t.Parallel()
	site := e2e.NewSite(t)
	for _, found := range readmeLines(t, `^simba (\w+) (\w+) .*-- \./(\w+).*$`, 3) {
		line, verb, name, program := found[0], found[1], found[2], found[3]
		script := "#!/bin/sh\ntrap 'exit 0' TERM\necho started\nwhile :; do sleep 1 & wait; done\n"
		site.WriteProgram(program, script)
		node := site.StartCommand(site.Command("sh", "-c", "exec "+strings.TrimSpace(line)))
		e2e.Await(t, line, func() bool { return len(site.Status(name).Leases) == 1 })
		if verb != "schedule" {
			node.AwaitOutput("started")
		}
		node.Signal(syscall.SIGTERM).WantExit(0)
	}
}
