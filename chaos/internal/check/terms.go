package check

import (
	"sort"
	"time"

	"github.com/simba-go/simba/chaos/internal/history"
)

// extremes are the terms, among some, that a later one is likeliest to clash with.
type extremes struct{ lastSeen, lastPromised, highest history.Term }

func (x extremes) with(t history.Term) extremes {
	if t.To > x.lastSeen.To {
		x.lastSeen = t
	}
	if t.Promised > x.lastPromised.Promised {
		x.lastPromised = t
	}
	if t.Token > x.highest.Token {
		x.highest = t
	}
	return x
}

// checkSuccession compares each term of a name with all that are proven to have
// begun before it ended.
func checkSuccession(terms []history.Term) (found []Violation) {
	ofFirst := make([]extremes, 1, len(terms)+1) // ofFirst[n] covers terms[:n]
	for i, t := range terms {
		ofFirst = append(ofFirst, ofFirst[i].with(t))
	}
	for i, t := range terms {
		begun := sort.Search(len(terms), func(j int) bool { return terms[j].From >= t.To })
		earlier := ofFirst[min(begun, i)] // so that each pair is judged once
		if old := earlier.lastSeen; old.To > t.From {
			found = append(found, violation(Overlap, t.Name, old.From, t.From,
				"%v was still valid %v after %v had begun", old, (old.To-t.From).Round(time.Microsecond), t))
		} else if old := earlier.lastPromised; old.Promised > t.From {
			found = append(found, violation(Promise, t.Name, old.From, t.From,
				"%v began while %v had %v left", t, old, (old.Promised-t.From).Round(time.Microsecond)))
		}
		// A higher token that was still seen after this term began is an overlap.
		if old := ofFirst[begun].highest; old.Token > t.Token && t.Token > 0 && old.To <= t.From {
			found = append(found, violation(Tokens, t.Name, old.From, t.From, "%v came after %v", t, old))
		}
	}
	return found
}

func checkDistinctTokens(terms []history.Term) (found []Violation) {
	owners := map[int64]history.Term{}
	for _, t := range terms {
		if old, taken := owners[t.Token]; taken {
			found = append(found, violation(Tokens, t.Name, old.From, t.From, "%v repeats %v", t, old))
		} else if t.Token <= 0 {
			found = append(found, violation(Tokens, t.Name, t.From, t.From, "%v is not positive", t))
		}
		owners[t.Token] = t
	}
	return found
}

func checkSteadyTokens(events []history.Event) (found []Violation) {
	tokens := map[string]int64{}
	for _, e := range history.Only(history.Seen, events) {
		if old, known := tokens[e.Term]; known && old != e.Token {
			found = append(found, violation(Tokens, e.Name, e.Since, e.At, "a term of %s changed from token %d to %d", e.Worker, old, e.Token))
		}
		tokens[e.Term] = e.Token
	}
	return found
}
