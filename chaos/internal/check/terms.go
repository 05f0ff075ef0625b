package check

import (
	"slices"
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

// eachWithEarlier visits each term with the extremes of those that are proven to have
// begun before it ended: of all of them, and of those that also come before it in the list.
// For a shared term, only exclusive ones count.
func eachWithEarlier(terms []history.Term, visit func(t history.Term, begun, before extremes)) {
	ofFirst := make([]extremes, 1, len(terms)+1) // ofFirst[n] covers terms[:n]
	ofFirstExclusive := make([]extremes, 1, len(terms)+1)
	for i, t := range terms {
		exclusive := ofFirstExclusive[i]
		if !t.Shared {
			exclusive = exclusive.with(t)
		}
		ofFirst, ofFirstExclusive = append(ofFirst, ofFirst[i].with(t)), append(ofFirstExclusive, exclusive)
	}
	for i, t := range terms {
		begun := sort.Search(len(terms), func(j int) bool { return terms[j].From >= t.To })
		rivals := ofFirst
		if t.Shared {
			rivals = ofFirstExclusive
		}
		visit(t, rivals[begun], rivals[min(begun, i)])
	}
}

// checkExclusion judges each pair of terms once.
func checkExclusion(terms []history.Term) (found []Violation) {
	eachWithEarlier(terms, func(t history.Term, _, before extremes) {
		if old := before.lastSeen; old.To > t.From {
			found = append(found, violation(Overlap, t.Name, old.From, t.From,
				"%v was still valid %v after %v had begun", old, (old.To-t.From).Round(time.Microsecond), t))
		} else if old := before.lastPromised; old.Promised > t.From {
			found = append(found, violation(Promise, t.Name, old.From, t.From,
				"%v began while %v had %v left", t, old, (old.Promised-t.From).Round(time.Microsecond)))
		}
	})
	return found
}

// eachWithMet visits each term with the earlier ones that it is proven to have met.
func eachWithMet(terms []history.Term, visit func(t history.Term, met []history.Term)) {
	var open []history.Term
	for _, t := range terms {
		open = slices.DeleteFunc(open, func(old history.Term) bool { return max(old.To, old.Promised) <= t.From })
		visit(t, slices.DeleteFunc(slices.Clone(open), func(old history.Term) bool { return old.From >= t.To }))
		open = append(open, t)
	}
}

// checkLimit counts the shared terms that each one has met. Those have met one another
// too, and intervals that meet in pairs have an instant in common.
func checkLimit(terms []history.Term) (found []Violation) {
	eachWithMet(slices.DeleteFunc(slices.Clone(terms), func(t history.Term) bool { return t.Limit == 0 }), func(t history.Term, met []history.Term) {
		if len(met) >= t.Limit {
			found = append(found, violation(Limit, t.Name, met[0].From, t.From, "%v began beside %v, though the limit is %d", t, met, t.Limit))
		}
	})
	return found
}

func checkRisingTokens(terms []history.Term) (found []Violation) {
	eachWithEarlier(terms, func(t history.Term, begun, _ extremes) {
		// A higher token that was still seen after this term began is an overlap.
		if old := begun.highest; old.Token > t.Token && t.Token > 0 && old.To <= t.From {
			found = append(found, violation(Tokens, t.Name, old.From, t.From, "%v came after %v", t, old))
		}
	})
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
