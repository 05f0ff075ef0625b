package check

import (
	"slices"
	"time"

	"github.com/simba-go/simba/chaos/internal/history"
)

func checkTicks(events []history.Event) (found []Violation) {
	type attempt struct {
		name   string
		tick   int64
		number int
	}
	runs := map[attempt]history.Event{}
	for _, e := range history.Only(history.Ran, events) {
		key := attempt{e.Name, e.Tick.UnixNano(), e.Attempt}
		if old, twice := runs[key]; twice {
			found = append(found, violation(Ticks, e.Name, old.At, e.At,
				"attempt %d at %s ran on %s and on %s", e.Attempt, e.Tick.Format(time.TimeOnly), old.Worker, e.Worker))
		}
		runs[key] = e
	}
	return found
}

// checkCounters wants each accepted increment to add exactly one.
func checkCounters(events []history.Event, terms map[string][]history.Term) (found []Violation) {
	last := map[history.Sequence]history.Event{}
	for _, e := range history.Only(history.Counted, events) {
		if old := last[e.Sequence()]; e.Value != old.Value+1 {
			since := e.At
			if i := slices.IndexFunc(terms[e.Name], func(t history.Term) bool { return t.ID == e.Term }); i >= 0 {
				since = terms[e.Name][i].From
			}
			found = append(found, violation(Counter, e.Name, since, e.At, "token %d of %s wrote %d over %d", e.Token, e.Worker, e.Value, old.Value))
		}
		last[e.Sequence()] = e
	}
	return found
}
