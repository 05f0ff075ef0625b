//go:build linux

package main

import (
	"bytes"
	"encoding/xml"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/simba-go/simba/chaos/internal/worker"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func TestMain(m *testing.M) {
	worker.RunIfAsked()
	m.Run()
}

func wantRun(t *testing.T, args string, wantCode int, patterns ...string) {
	t.Helper()
	var out bytes.Buffer
	if code := command(t.Context(), strings.Fields(args), &out, &out); code != wantCode {
		t.Fatalf("%s: exit %d, want %d\n%s", args, code, wantCode, &out)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(out.Bytes()) {
			t.Errorf("%s: no %q in\n%s", args, pattern, &out)
		}
	}
}

func shortRun(t *testing.T) string {
	_, err := testserver.Program{Name: "redis-server"}.Find()
	testserver.Check(t, err)
	return "-store redis -seed 1 -duration 1ms -lease 1500ms -workers 3 -only FLUSHALL"
}

func TestHonestWorkersPass(t *testing.T) {
	t.Parallel()
	wantRun(t, shortRun(t), exitPassed, `FLUSHALL +1 +[1-9]`, `Terms +[1-9]`, `Counters +[1-9]`,
		`Queues +[1-9]\d* shared terms, [1-9]\d* pairs`, `Moves +[1-9]\d* handovers, [1-9]\d* drains, [1-9]`, `Violations: 0\n`, `PASS redis`)
}

func TestAWorkerThatIgnoresItsTermFails(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	wantRun(t, shortRun(t)+" -rogue -out "+dir, exitViolated,
		`overlap: \S+ token \d+ of w1 was still valid`, ` [1-9]\d* stale calls fenced off`, `FAIL redis`)

	picture, err := os.ReadFile(filepath.Join(dir, "timeline.svg"))
	if err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(picture, &svg); err != nil {
		t.Fatal(err)
	}
	if text := strings.Join(svg.Texts, "\n"); !strings.Contains(text, "overlap: ") {
		t.Errorf("the timeline names no overlap:\n%s", text)
	}
}

func TestAStoreThatDoesNotWaitAfterALossFails(t *testing.T) {
	t.Parallel()
	// Two terms overlap. The rule that says so depends on whether the old holder looked
	// at its term once more before it heard of the loss.
	wantRun(t, shortRun(t)+" -duration 5s -params recovery-wait=0 -out "+t.TempDir(), exitViolated, `Violations: \d+.*, (overlap|promise) [1-9]`)
}

func TestAnUnknownFaultIsRefused(t *testing.T) {
	wantRun(t, "-store sqlite -only FLUSHALL", exitBroken, `no fault "FLUSHALL": it has .*file deleted`)
}

func TestBadArgumentsAreRefused(t *testing.T) {
	for args, message := range map[string]string{
		"-store vault": `unknown store "vault": there are etcd, `,
		"-workers 2":   "-workers 2: must be",
		"-lease 1ms":   "-lease 1ms: must be",
		"-duration 0s": "must be positive",
		"-seed x":      "invalid value",
		"redis":        `unexpected argument "redis"`,
	} {
		wantRun(t, args, exitBroken, message)
	}
}
