package zookeeper

import (
	"testing"
	"time"

	"github.com/simba-go/simba/internal/store/zkconn"
)

func TestRenewalRestsOnARoundAThirdOlderOnTheSameLink(t *testing.T) {
	const timeout = 2400 * time.Millisecond
	start := time.Now()
	at := func(ms int) time.Time { return start.Add(time.Duration(ms) * time.Millisecond) }
	first, second := &zkconn.Link{Began: at(0)}, &zkconn.Link{Began: at(2500)}
	var r rounds
	for _, step := range []struct {
		why                  string
		link                 *zkconn.Link
		sent, answered, want int
	}{
		{"only the handshake is known to have renewed", first, 300, 310, 0},
		{"too near the first round", first, 600, 900, 0},
		{"a millisecond too near", first, 1109, 1110, 0},
		{"a third after the first round's answer", first, 1110, 1120, 300},
		{"the gap counts from a slow round's answer", first, 1500, 1510, 300},
		{"the latest round that is old enough", first, 2000, 2010, 1110},
		{"a new link rests on its handshake", second, 2600, 2610, 2500},
		{"a straggler from the old link lowers nothing", first, 2400, 2620, 2500},
		{"rounds on other links prove nothing", second, 5000, 5010, 2500},
		{"and then the new link's own do", second, 5900, 5910, 5000},
	} {
		if got := r.add(step.link, round{at(step.sent), at(step.answered)}, timeout); !got.Equal(at(step.want)) {
			t.Errorf("%s: renewed at %v, want %d ms", step.why, got.Sub(start), step.want)
		}
	}
	for now, want := range map[int]time.Duration{-100: timeout, 900: 1500 * time.Millisecond, 9000: 0} {
		if got := remaining(start, at(now), timeout); got != want {
			t.Errorf("remaining at %d ms is %v, want %v", now, got, want)
		}
	}
}
