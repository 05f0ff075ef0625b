package simbatest_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/simbatest"
)

func fails() error { return errors.New("out of paper") }

func simulating(scenario simbatest.Scenario, opts ...simbatest.SimulateOption) func(*testing.T) {
	return func(t *testing.T) {
		simbatest.Simulate(t, func(*testing.T) simbatest.Scenario { return scenario }, append(opts, simbatest.WithSeeds(7))...)
	}
}

func telling(story func(*testing.T, *simbatest.Cluster)) func(*testing.T) {
	return func(t *testing.T) { simbatest.Run(t, story) }
}

// failures are tests that must fail, each with what it must say.
var failures = map[string]struct {
	test func(*testing.T)
	says []string
}{
	"fatal": {telling(func(t *testing.T, c *simbatest.Cluster) {
		c.Start("a", runReport).Pause()
		c.Advance(lease)
		t.Fatal("the story gives up")
	}), []string{"the story gives up", "node=a"}},
	"program": {telling(func(_ *testing.T, c *simbatest.Cluster) {
		c.Start("a", func(context.Context, *simba.Client) error { return fails() })
	}), []string{"the program of node a failed: out of paper"}},
	"leaderless": {telling(func(_ *testing.T, c *simbatest.Cluster) { c.AwaitLeader("typo") }), []string{"for a leader of typo"}},
	"twins":      {telling(func(_ *testing.T, c *simbatest.Cluster) { c.Start("a", nil); c.Start("a", nil) }), []string{`already is a node "a"`}},
	"nested":     {func(t *testing.T) { synctest.Test(t, telling(func(*testing.T, *simbatest.Cluster) {})) }, []string{"their own bubble"}},
	"invariant": {func(t *testing.T) {
		simbatest.Simulate(t, func(*testing.T) simbatest.Scenario { return new(counter).scenario() })
	}, []string{"the invariant failed at", "increments", "the faults of seed", "is paused", "-run '^TestFailures$/^invariant$/^seed="}},
	"finally":   {simulating(simbatest.Scenario{Program: runReport, Finally: fails}), []string{"the final check failed at 5m45s: out of paper", "seed 7"}},
	"unchecked": {simulating(simbatest.Scenario{Program: runReport}), []string{"needs a Program, and an Invariant"}},
	"unexpected": {simulating(simbatest.Scenario{Program: runReport, Finally: func() error { return nil }}, simbatest.ExpectViolation()),
		[]string{"expected a violation"}},
	"name":   {func(t *testing.T) { simbatest.NewTerm(t, "a\nb") }, []string{"invalid name"}},
	"reason": {func(t *testing.T) { _, c := simbatest.NewTerm(t, "a"); c.End("bored") }, []string{`"bored" is not a reason`}},
	"share":  {func(t *testing.T) { _, c := simbatest.NewSharedTerm(t, "a"); c.End(simba.ReasonSteppedDown) }, []string{"does not step down"}},
	"next":   {func(t *testing.T) { _, c := simbatest.NewTerm(t, "a"); c.Next(); c.Next() }, []string{"has a successor"}},
}

// TestFailures runs itself in a child process, where the failures are real.
func TestFailures(t *testing.T) {
	const inChild = "SIMBATEST_FAIL"
	if os.Getenv(inChild) != "" {
		for name, failure := range failures {
			t.Run(name, failure.test)
		}
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestFailures$")
	child.Env = append(os.Environ(), inChild+"=1")
	output, _ := child.CombinedOutput()
	text := string(output)
	for name, failure := range failures {
		for _, words := range append(failure.says, "--- FAIL: TestFailures/"+name+" ") {
			if !strings.Contains(text, words) {
				t.Errorf("%s: the output lacks %q", name, words)
			}
		}
	}
	// A goroutine that is left in a bubble is a panic.
	if t.Failed() || strings.Contains(text, "panic") || strings.Contains(text, "DATA RACE") {
		t.Error(text)
	}
}
