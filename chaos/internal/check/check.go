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

// The rules.
const (
	Overlap     Rule = "overlap"
	Promise     Rule = "promise"
	Limit       Rule = "limit"
	Order       Rule = "order"
	Counts      Rule = "counts"
	Tokens      Rule = "tokens"
	Ticks       Rule = "ticks"
	Checkpoints Rule = "checkpoints"
	Counter     Rule = "counter"
	Recovery    Rule = "recovery"
	Orphans     Rule = "orphans"
	Workers     Rule = "workers"
	Faults      Rule = "faults"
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
	// Shared names must each have a shared term again, and Ordered ones an ordered pair.
	Shared, Ordered []string
	// Faults must each be injected. Those that are also Lossy must lose writes each time.
	Faults, Lossy []string
	// Moves must each be carried out.
	Moves []string
}

// Violation is a broken rule. Its evidence lies between Since and At.
type Violation struct {
	Rule       Rule
	Name, Text string
	Since, At  time.Duration
}

func violation(rule Rule, name string, since, at time.Duration, format string, args ...any) Violation {
	return Violation{Rule: rule, Name: name, Since: min(since, at), At: max(since, at), Text: fmt.Sprintf(format, args...)}
}

// Judge returns every violation, earliest first. Each process's events must be in
// the order in which it reported them.
func Judge(setup Setup, events []history.Event) []Violation {
	terms := history.Terms(events)
	found := slices.Concat(checkTicks(events), checkCheckpoints(events), checkCounters(events, terms), checkSteadyTokens(events), checkOrder(events, terms), checkCounts(terms))
	for _, ofName := range terms {
		found = slices.Concat(found, checkExclusion(ofName), checkLimit(ofName))
		eras := map[int][]history.Term{}
		for _, t := range ofName {
			eras[t.Era] = append(eras[t.Era], t)
		}
		for _, ofEra := range eras {
			found = slices.Concat(found, checkRisingTokens(ofEra), checkDistinctTokens(ofEra))
		}
	}
	found = slices.Concat(found, checkRecovery(setup, events), checkOrphans(events), checkWorkers(events), checkFaults(setup, events), Unmade(setup, events))
	slices.SortStableFunc(found, func(a, b Violation) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Name, b.Name)) })
	return found
}
