package check

import (
	"slices"
	"time"

	"github.com/simba-go/simba/chaos/internal/history"
)

// resizedTerms has the terms of the group that is resized, in the order of From.
func resizedTerms(terms map[string][]history.Term) (resized []history.Term) {
	for _, ofName := range terms {
		for _, t := range ofName {
			if t.Partitions != 0 {
				resized = append(resized, t)
			}
		}
	}
	history.SortTerms(resized)
	return resized
}

// checkCounts finds terms of two counts at once. Any two such partitions may have a key in common.
func checkCounts(terms map[string][]history.Term) (found []Violation) {
	eachWithMet(resizedTerms(terms), func(t history.Term, met []history.Term) {
		if at := slices.IndexFunc(met, func(old history.Term) bool { return old.Partitions != t.Partitions }); at >= 0 {
			old := met[at]
			found = append(found, violation(Counts, t.Name, old.From, t.From, "%v of %d partitions began while %s of %d had %v left under %v",
				t, t.Partitions, old.Name, old.Partitions, (max(old.To, old.Promised)-t.From).Round(time.Microsecond), old))
		}
	})
	return found
}

// Moves counts each kind of move that was seen through to its end.
func Moves(events []history.Event) map[string]int {
	moves := map[string]int{}
	for _, e := range history.Only(history.Moved, events) {
		moves[e.Text]++
	}
	resized := resizedTerms(history.Terms(events))
	for i := 1; i < len(resized); i++ {
		if resized[i].Partitions != resized[i-1].Partitions {
			moves[history.Resize]++
		}
	}
	return moves
}

// Unmade keeps a run from passing without the moves that it was meant to have.
func Unmade(setup Setup, events []history.Event) (found []Violation) {
	made := Moves(events)
	for _, move := range setup.Moves {
		if made[move] == 0 {
			found = append(found, unfinished(Faults, events, "no "+move+" was carried out"))
		}
	}
	return found
}
