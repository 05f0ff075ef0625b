// Package check judges the history of a fault run. It knows nothing of Simba, of
// the workers' code or of the store.
package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/simba-go/simba/chaos/internal/history"
)

// Rule names what a [Violation] breaks.
type Rule string

// The rules that hold only while the store keeps what it acknowledged.
const (
	Overlap     Rule = "overlap"
	Promise     Rule = "promise"
	Tokens      Rule = "tokens"
	Ticks       Rule = "ticks"
	Checkpoints Rule = "checkpoints"
	Counter     Rule = "counter"
)

// The rules that hold on every store.
const (
	Recovery Rule = "recovery"
	Orphans  Rule = "orphans"
	Workers  Rule = "workers"
)

// Setup is what a run was meant to do.
type Setup struct {
	Lease time.Duration
	// Patience is how long everything may take to be at work again, from a lease
	// after each calm.
	Patience time.Duration
	// Names must each be at work again. Jobs, which are among them, must run a tick,
	// and each of the Workers must get one of the Locks.
	Names, Jobs, Locks, Workers []string
}

// Violation is a broken rule. Its evidence lies between Since and At.
type Violation struct {
	Rule       Rule
	Name, Text string
	Since, At  time.Duration
	// Excused says that the store may have lost writes in between.
	Excused bool
}

func violation(rule Rule, name string, since, at time.Duration, format string, args ...any) Violation {
	return Violation{Rule: rule, Name: name, Since: min(since, at), At: max(since, at), Text: fmt.Sprintf(format, args...)}
}

// Judge returns every violation, earliest first. Each process's events must be in
// the order in which it reported them.
func Judge(setup Setup, events []history.Event) []Violation {
	terms := history.Terms(events)
	found := slices.Concat(checkTicks(events), checkCheckpoints(events), checkCounters(events, terms), checkSteadyTokens(events))
	for _, ofName := range terms {
		found = slices.Concat(found, checkSuccession(ofName), checkDistinctTokens(ofName))
	}
	// A holder goes on for up to a lease on a forgotten grant, and may be paused too.
	for _, window := range history.Only(history.Forgetful, events) {
		for i, v := range found {
			found[i].Excused = v.Excused || v.At >= window.Since && v.Since <= window.At+2*setup.Lease
		}
	}
	found = slices.Concat(found, checkRecovery(setup, events), checkOrphans(events), checkWorkers(events))
	slices.SortStableFunc(found, func(a, b Violation) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Name, b.Name)) })
	return found
}
