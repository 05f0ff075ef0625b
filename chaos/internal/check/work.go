package check

import (
	"slices"
	"sort"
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

// checkCheckpoints wants a read to give something that was written, and nothing
// older than what was acknowledged to its own term before, or to an earlier term
// at any time: a write that is accepted after a successor's read is lost to it.
func checkCheckpoints(events []history.Event) (found []Violation) {
	type write struct {
		name string
		mark history.Mark
	}
	offered := map[write]bool{}
	for _, e := range history.Only(history.Offered, events) {
		offered[write{e.Name, e.Mark}] = true
	}
	acknowledged := history.Only(history.Stored, events)
	slices.SortStableFunc(acknowledged, func(a, b history.Event) int { return a.Mark.Compare(b.Mark) })
	stored := map[string][]history.Event{}
	for _, e := range acknowledged {
		stored[e.Name] = append(stored[e.Name], e)
	}
	for _, read := range history.Only(history.Loaded, events) {
		writes := stored[read.Name]
		due := sort.Search(len(writes), func(i int) bool {
			return writes[i].Token > read.Token || writes[i].Token == read.Token && writes[i].At > read.Since
		})
		if read.Mark != (history.Mark{}) && !offered[write{read.Name, read.Mark}] {
			found = append(found, violation(Checkpoints, read.Name, read.Since, read.At, "%s read %v, which nobody wrote", read.Worker, read.Mark))
		} else if due > 0 && read.Mark.Compare(writes[due-1].Mark) < 0 {
			found = append(found, violation(Checkpoints, read.Name, writes[due-1].At, read.At,
				"token %d of %s read %v, though %v was acknowledged", read.Token, read.Worker, read.Mark, writes[due-1].Mark))
		}
	}
	return found
}

// checkCounters wants each accepted increment to add exactly one.
func checkCounters(events []history.Event, terms map[string][]history.Term) (found []Violation) {
	last := map[string]history.Event{}
	for _, e := range history.Only(history.Counted, events) {
		if old := last[e.Name]; e.Value != old.Value+1 {
			since := e.At
			if i := slices.IndexFunc(terms[e.Name], func(t history.Term) bool { return t.Token == e.Token }); i >= 0 {
				since = terms[e.Name][i].From
			}
			found = append(found, violation(Counter, e.Name, since, e.At, "token %d of %s wrote %d over %d", e.Token, e.Worker, e.Value, old.Value))
		}
		last[e.Name] = e
	}
	return found
}
