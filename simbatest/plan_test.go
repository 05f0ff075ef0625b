package simbatest

import (
	"strings"
	"testing"
	"time"
)

func TestPlanFollowsFromTheSeed(t *testing.T) {
	const duration = 5 * time.Minute
	draw := func(seed uint64) string {
		steps := plan(seed, 3, 15*time.Second, duration)
		if last := steps[len(steps)-1]; last.at > duration {
			t.Errorf("seed %d: %s at %v", seed, last.text, last.at)
		}
		return (&simulation{taken: steps}).report("")
	}
	var all string
	for seed := range uint64(20) {
		if first := draw(seed); first != draw(seed) || strings.Contains(all, first) {
			t.Fatalf("seed %d gave two plans, or another seed's", seed)
		}
		all += draw(seed)
	}
	for _, fault := range []string{"paused", "cut off", "loses replies", "slowed", "crashes", "told to stop", "goes down"} {
		if !strings.Contains(all, fault) {
			t.Errorf("no plan says %q", fault)
		}
	}
}
