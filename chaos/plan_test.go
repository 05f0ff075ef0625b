package main

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestPlan(t *testing.T) {
	faults := slices.Concat(processFaults, linkFaults(time.Second), []fault{storeFault("a", nil), storeFault("b", nil), {name: "c", target: onNetwork}})
	draw := func(seed uint64) (names, blows []string) {
		plan := newPlanner(options{seed: seed, workers: 2, lease: time.Second}, faults)
		for range 100 {
			dealt := slices.Contains(names, "a") && slices.Contains(names, "b") && slices.Contains(names, "c")
			if plan.owesStoreFault() == dealt {
				t.Errorf("seed %d: after %v the plan owes a fault of the store: %t", seed, names, dealt)
			}
			round, quiet := plan.next()
			for i, b := range round {
				if slices.ContainsFunc(round[:i], b.clashes) {
					t.Errorf("seed %d: %s overlaps another fault on its target", seed, b.name)
				}
				names, blows = append(names, b.name), append(blows, fmt.Sprint(b.name, b.victim, b.after, b.hold, quiet))
			}
		}
		return names, blows
	}
	names, first := draw(1)
	if _, again := draw(1); !slices.Equal(first, again) {
		t.Error("one seed gave two plans")
	}
	if _, other := draw(2); slices.Equal(first, other) {
		t.Error("two seeds gave one plan")
	}
	for _, f := range faults {
		if !slices.Contains(names[:len(faults)], f.name) {
			t.Errorf("%s is not in the first deal", f.name)
		}
	}
}
