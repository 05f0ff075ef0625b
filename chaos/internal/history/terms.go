package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Term is what the sightings of one term prove.
type Term struct {
	ID, Worker, Name string
	Token            int64
	Era              int
	// Shared, Limit, Partitions and Asked are as in [Event].
	Shared            bool
	Limit, Partitions int
	Asked             time.Duration
	// The term had begun by From, and had not ended before To. From is read after
	// the first sighting and To before the last, so a pause can only shrink the
	// interval. After a single sighting, To is the earlier.
	From, To time.Duration
	// Promised is when Valid would have turned false had the worker heard no more.
	// It is zero for a term that was yielded.
	Promised time.Duration
}

func (t Term) String() string {
	if t.Shared {
		return fmt.Sprintf("shared token %d of %s", t.Token, t.Worker)
	}
	return fmt.Sprintf("token %d of %s", t.Token, t.Worker)
}

// Terms returns each name's terms, in the order of From.
func Terms(events []Event) map[string][]Term {
	byID := map[string]Term{}
	for _, e := range events {
		t, known := byID[e.Term]
		switch {
		case e.Kind == Seen && !known:
			byID[e.Term] = Term{
				ID: e.Term, Worker: e.Worker, Name: e.Name, Token: e.Token, Era: e.Era,
				Shared: e.Shared, Limit: e.Limit, Partitions: e.Partitions, Asked: e.Asked, From: e.At, To: e.Since, Promised: e.Until,
			}
		case e.Kind == Seen:
			t.To, t.Promised = e.Since, max(t.Promised, e.Until)
			byID[e.Term] = t
		case e.Kind == Yielded && known:
			t.Promised = 0
			byID[e.Term] = t
		}
	}
	byName := map[string][]Term{}
	for _, t := range byID {
		byName[t.Name] = append(byName[t.Name], t)
	}
	for _, terms := range byName {
		SortTerms(terms)
	}
	return byName
}

// SortTerms puts them in the order of From.
func SortTerms(terms []Term) {
	slices.SortFunc(terms, func(a, b Term) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.ID, b.ID)) })
}
