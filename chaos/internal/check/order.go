package check

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/simba-go/simba/chaos/internal/history"
)

// ageError is how far a store's idea of a ticket's age is allowed to be off.
const ageError = 10 * time.Millisecond

// wait is the first and the last time that one caller saw itself in a queue.
type wait struct{ first, last history.Event }

// eachWait visits each wait with the terms that should not begin before it ends: those that were
// asked for after it was first seen, and that cannot share the name with it. They are in the order of Asked.
func eachWait(events []history.Event, terms map[string][]history.Term, visit func(w wait, later []history.Term)) {
	waits := map[string]wait{}
	for _, e := range history.Only(history.Queued, events) {
		if w, known := waits[e.Term]; known {
			waits[e.Term] = wait{w.first, e}
		} else {
			waits[e.Term] = wait{e, e}
		}
	}
	type request struct {
		name   string
		shared bool
	}
	rivals := map[request][]history.Term{}
	for _, w := range waits {
		asked := request{w.first.Name, w.first.Shared}
		if _, known := rivals[asked]; !known {
			rivals[asked] = slices.DeleteFunc(slices.Clone(terms[asked.name]), func(t history.Term) bool { return t.Shared && asked.shared })
			slices.SortFunc(rivals[asked], func(a, b history.Term) int { return cmp.Compare(a.Asked, b.Asked) })
		}
		all := rivals[asked]
		visit(w, all[sort.Search(len(all), func(i int) bool { return all[i].Asked > w.first.At }):])
	}
}

// checkOrder finds a term that began while an earlier waiter kept its place. A waiter may
// lose that and queue again, so the proof is a later sighting of a ticket that is old enough.
// A fault of the waiter or of the store can hide a ticket for a while, or bring one back.
func checkOrder(events []history.Event, terms map[string][]history.Term) (found []Violation) {
	faults := slices.Concat(history.Only(history.Fault, events), history.Only(history.Forgetful, events))
	eachWait(events, terms, func(w wait, later []history.Term) {
		if slices.ContainsFunc(faults, func(f history.Event) bool {
			return (f.Worker == "" || f.Worker == w.first.Worker) && f.Since < w.last.At && w.first.Since < f.At
		}) {
			return
		}
		for _, t := range askedBefore(later, w.last.Since) {
			if t.From < w.last.Since && w.last.At-w.last.Waited+ageError < t.Asked {
				found = append(found, violation(Order, t.Name, w.first.Since, w.last.At,
					"%v passed %s, which was in the queue %v before that was asked for", t, w.first.Worker, (t.Asked-w.first.At).Round(time.Microsecond)))
			}
		}
	})
	return found
}

// OrderedPairs counts, for each name that has any, the times that a caller began to ask
// behind one that was seen to wait, and both were served in that order.
func OrderedPairs(events []history.Event) map[string]int {
	terms, began, pairs := history.Terms(events), map[string]time.Duration{}, map[string]int{}
	for _, ofName := range terms {
		for _, t := range ofName {
			began[t.ID] = t.From
		}
	}
	eachWait(events, terms, func(w wait, later []history.Term) {
		served := began[w.first.Term]
		for _, t := range askedBefore(later, served) {
			if t.From > served {
				pairs[t.Name]++
			}
		}
	})
	return pairs
}

func askedBefore(terms []history.Term, limit time.Duration) []history.Term {
	return terms[:sort.Search(len(terms), func(i int) bool { return terms[i].Asked >= limit })]
}
