package check_test

import (
	"testing"

	"github.com/simba-go/simba/chaos/internal/check"
	"github.com/simba-go/simba/chaos/internal/history"
)

func (t term) among(partitions int) term {
	t.Partitions = partitions
	return t
}

func TestCountsRule(t *testing.T) {
	old, alike, resized := termOf("a", "g.0", 1).among(2), termOf("b", "g.1", 1).among(2), termOf("b", "g.2", 1).among(3)
	wantVerdicts(t, check.Setup{}, []judged{
		{"one count", "", events{old.seen(10), alike.seen(15), old.seen(20)}},
		{"one after the other", "", events{old.promised(10, 20), resized.seen(20)}},
		{"two counts at once", "counts", events{old.seen(10), resized.seen(15), old.seen(20)}},
		{"before a dead member's deadline", "counts", events{old.promised(10, 20), resized.seen(19)}},
		{"a partition that was given up", "", events{old.promised(10, 20), old.event(history.Yielded, 0, 11), resized.seen(19)}},
	})
	moved := func(text string) event { return event{Kind: history.Moved, Text: text} }
	wantVerdicts(t, check.Setup{Moves: []string{history.Handover, history.Drain, history.Resize}}, []judged{
		{"every move", "", events{moved(history.Handover), moved(history.Drain), old.seen(10), resized.seen(20)}},
		{"no handover", "faults", events{moved(history.Drain), old.seen(10), resized.seen(20)}},
		{"no drain", "faults", events{moved(history.Handover), old.seen(10), resized.seen(20)}},
		{"no resize", "faults", events{moved(history.Handover), moved(history.Drain), old.seen(10), alike.seen(20)}},
	})
}
