package simbatest

import (
	"cmp"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba/backend"
)

// Scenario is one run's work, and what must be true of it. It needs a program
// and at least one check. Checks are called while every node is blocked. They
// take the fakes' mutexes, as the work does, but must not sleep or call Simba.
type Scenario struct {
	// Program runs on every node, and again after each restart.
	Program Program
	// Invariant is checked after each fault, and ten times in each lease
	// duration. To catch something briefer, have a fake remember it.
	Invariant func() error
	// Finally is checked once, three lease durations after the last fault has
	// ended, while the nodes still run. It is the place to demand progress.
	Finally func() error
}

// Simulate runs a scenario on several nodes while they are paused, cut off,
// slowed, crashed and restarted, replies are lost and the store goes down. None
// of these faults lets a name have more holders than it admits.
//
// Each seed is a subtest, such as "seed=7", in a synctest bubble of its own where
// setUp makes fresh state. Simulate stops at the first that fails, and prints its
// seed and faults. Clients do not log unless given a logger.
//
// With the same options and release, a seed replays the faults exactly: what,
// when and to which node. It does not replay the order of goroutines within an
// instant, the clients' jitter or the work's own randomness, and so not always
// who leads. Repeat a seed with -count if its failure does not come back.
func Simulate(t *testing.T, setUp func(t *testing.T) Scenario, opts ...SimulateOption) {
	t.Helper()
	refuseBubble(t)
	s := newSettings(opts)
	if setUp == nil || s.nodes < 1 || len(s.seeds) == 0 || s.duration < 0 {
		t.Fatal("simbatest: Simulate needs a set-up function, a node, a seed, and a duration that is not negative")
	}
	for _, seed := range s.seeds {
		var violation error
		passed := t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				run := simulation{settings: s, seed: seed, began: time.Now()}
				defer func() {
					if violation != nil || t.Failed() {
						t.Log(run.report(t.Name()))
					}
				}()
				if violation = run.play(t, setUp(t)); violation != nil && s.expectViolation {
					t.Log("as expected,", violation)
				} else if violation != nil {
					t.Error(violation)
				}
			})
		})
		if !passed || violation != nil {
			return
		}
	}
	if s.expectViolation {
		t.Errorf("simbatest: expected a violation, but %d seeds found none", len(s.seeds))
	}
}

// simulation is the run of one seed.
type simulation struct {
	settings
	seed  uint64
	began time.Time
	taken []step
}

func (s *simulation) play(t *testing.T, scenario Scenario) error {
	if scenario.Program == nil || scenario.Invariant == nil && scenario.Finally == nil {
		t.Fatal("simbatest: a Scenario needs a Program, and an Invariant or a Finally")
	}
	c := newCluster(t, slog.DiscardHandler, s.settings)
	defer c.close()
	for i := range s.nodes {
		c.Start(nodeName(i), scenario.Program)
	}
	lease := c.leaseDuration()
	duration := cmp.Or(s.duration, 20*lease)
	watchUntil := func(at time.Duration) error {
		for c.Advance(0); ; c.Advance(min(at-time.Since(s.began), lease/10)) {
			if err := s.check("the invariant", scenario.Invariant); err != nil || time.Since(s.began) >= at {
				return err
			}
		}
	}
	for _, next := range plan(s.seed, s.nodes, lease, duration) {
		if err := watchUntil(next.at); err != nil || t.Failed() {
			return err
		}
		s.taken = append(s.taken, next)
		next.do(c)
	}
	if err := watchUntil(duration + 3*lease); err != nil {
		return err
	}
	if err := s.check("the final check", scenario.Finally); err != nil {
		return err
	}
	c.close()
	return s.check("the invariant, once all nodes had stopped,", scenario.Invariant)
}

func (s *simulation) check(what string, holds func() error) error {
	if holds == nil {
		return nil
	}
	if err := holds(); err != nil {
		return fmt.Errorf("%s failed at %v: %w", what, time.Since(s.began), err)
	}
	return nil
}

func (s *simulation) report(test string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "the faults of seed %d were:\n", s.seed)
	for _, each := range s.taken {
		fmt.Fprintf(&text, "%12v  %s\n", each.at, each.text)
	}
	fmt.Fprintf(&text, "replay them with: go test -run '^%s$'", strings.ReplaceAll(test, "/", "$/^"))
	return text.String()
}

// leaseDuration reads what the clients' options come to, from a session that was
// opened at this instant.
func (c *Cluster) leaseDuration() (lease time.Duration) {
	listed, _ := c.store.List(c.t.Context(), backend.ListRequest{})
	for _, session := range listed.Sessions {
		lease = session.Remaining
	}
	if lease == 0 {
		c.t.Fatal("simbatest: every Program closed its client at once")
	}
	return lease
}
