package sim_test

import (
	"flag"
	"regexp"
	"strings"
	"testing"

	"github.com/simba-go/simba/internal/sim"
)

var (
	seeds = flag.Uint64("seeds", 2000, "how many seeds to run")
	from  = flag.Uint64("from", 1, "the first seed")
	seed  = flag.Uint64("seed", 0, "replay this seed alone, with a trace")
)

func TestGuaranteesHoldUnderFaults(t *testing.T) {
	marks := sim.Marks{}
	if *seed != 0 {
		if err := sim.Run(*seed, marks, t.Output()); err != nil {
			t.Fatal(err)
		}
		return
	}
	count := *seeds
	if testing.Short() {
		count = min(count, 100)
	}
	for seed := *from; seed < *from+count; seed++ {
		if err := sim.Run(seed, marks, nil); err != nil {
			t.Fatalf("seed %d: %v\nreplay: go test ./internal/sim -run Guarantees -seed %d", seed, err, seed)
		}
	}
	t.Logf("%d seeds reached %v", count, marks)
	for _, mark := range []string{
		"reason 1", "reason 2", "reason 3", "reason 5", "already granted", "drain timeout", "refused", "stale write", "attempt 1", "attempt 2",
	} {
		if marks[mark] == 0 {
			t.Errorf("no seed reached %q", mark)
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	addresses := regexp.MustCompile(`0x[0-9a-f]+`)
	trace := func(seed uint64) string {
		var out strings.Builder
		_ = sim.Run(seed, sim.Marks{}, &out)
		return addresses.ReplaceAllString(out.String(), "")
	}
	for seed := range uint64(5) {
		if first := trace(seed); first != trace(seed) || first == trace(seed+1) {
			t.Fatalf("seed %d does not decide the run", seed)
		}
	}
}
