package check

import (
	"slices"
	"sort"
	"time"

	"github.com/simba-go/simba/chaos/internal/history"
)

// checkCheckpoints wants a read to give something that was written, and nothing
// older than what was acknowledged to its own term before, or to an earlier term
// at any time: a write that is accepted after a successor's read is lost to it.
// Only writes that were sent since the store's last loss count as acknowledged.
func checkCheckpoints(events []history.Event) (found []Violation) {
	type write struct {
		history.Sequence
		mark history.Mark
	}
	offered := map[write]time.Duration{}
	for _, e := range history.Only(history.Offered, events) {
		offered[write{e.Sequence(), e.Mark}] = e.At
	}
	acknowledged := history.Only(history.Stored, events)
	slices.SortStableFunc(acknowledged, func(a, b history.Event) int { return a.Mark.Compare(b.Mark) })
	stored := map[history.Sequence][]history.Event{}
	for _, e := range acknowledged {
		stored[e.Sequence()] = append(stored[e.Sequence()], e)
	}
	losses := history.Only(history.Forgetful, events)
	for _, read := range history.Only(history.Loaded, events) {
		if _, written := offered[write{read.Sequence(), read.Mark}]; !written && read.Mark != (history.Mark{}) {
			found = append(found, violation(Checkpoints, read.Name, read.Since, read.At, "%s read %v, which nobody wrote", read.Worker, read.Mark))
			continue
		}
		writes, kept := stored[read.Sequence()], keptSince(losses, read.At)
		due := sort.Search(len(writes), func(i int) bool {
			return writes[i].Token > read.Token || writes[i].Token == read.Token && writes[i].At > read.Since
		})
		for _, missed := range slices.Backward(writes[:due]) {
			if read.Mark.Compare(missed.Mark) >= 0 {
				break
			}
			if offered[write{missed.Sequence(), missed.Mark}] >= kept {
				found = append(found, violation(Checkpoints, read.Name, missed.At, read.At,
					"token %d of %s read %v, though %v was acknowledged", read.Token, read.Worker, read.Mark, missed.Mark))
				break
			}
		}
	}
	return found
}

// keptSince is the end of the last loss that had begun by a time.
func keptSince(losses []history.Event, by time.Duration) (since time.Duration) {
	for _, loss := range losses {
		if loss.Since <= by {
			since = max(since, loss.At)
		}
	}
	return since
}
