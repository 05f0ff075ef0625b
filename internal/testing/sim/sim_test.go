package sim_test

import (
	"flag"
	"regexp"
	"strings"
	"testing"

	"github.com/simba-go/simba/internal/testing/sim"
)

var (
	seeds = flag.Uint64("seeds", 2000, "how many seeds to run")
	from  = flag.Uint64("from", 1, "the first seed")
	calms = flag.Uint64("calm-every", 1, "follow only one storm in this many with the calm part")
	seed  = flag.Uint64("seed", 0, "replay this seed alone, with a trace")
)

func TestGuaranteesHoldUnderFaults(t *testing.T) {
	marks := sim.Marks{}
	if *seed != 0 {
		if err := sim.Run(*seed, sim.Options{Marks: marks, Trace: t.Output()}); err != nil {
			t.Fatal(err)
		}
		return
	}
	count := *seeds
	if testing.Short() {
		count = min(count, 200)
	}
	for seed := *from; seed < *from+count; seed++ {
		if err := sim.Run(seed, sim.Options{Marks: marks, StormOnly: seed%*calms != 0}); err != nil {
			t.Fatalf("seed %d: %v\nreplay: go test ./internal/testing/sim -run Guarantees -seed %d", seed, err, seed)
		}
	}
	t.Logf("%d seeds reached %v", count, marks)
	for _, mark := range []string{
		"stopped", "stepped down", "deadline passed", "session expired", "taken over",
		"already granted", "drain timeout", "refused", "stale write", "loss found at release", "reservation let go",
		"wait: server_changed", "wait: empty_start", "wait: writes_lost", "newcomer kept out",
		"ticket granted", "ticket already granted", "ticket gone", "shares at once", "limits disagree", "served in order",
		"attempt 1", "attempt 2", "ran once", "tick in doubt", "once in doubt", "caught up after a loss", "stale read refused", "write restored",
		"triggered", "pause acknowledged", "finished", "handed over", "drained", "kept while drained", "resized", "balanced",
	} {
		if marks[mark] == 0 {
			t.Errorf("no seed reached %q", mark)
		}
	}
}

func TestEachSafeguardIsNeeded(t *testing.T) {
	for safeguard, rules := range map[sim.Safeguard][]string{
		sim.ClockTokens:   {"G2: ", "G3: token"},
		sim.RecoveryWait:  {"G1: "},
		sim.LossReports:   {"G1: "},
		sim.Reservations:  {"G1: "},
		sim.DoubtedTicks:  {"starts twice"},
		sim.Controls:      {"G10: a run", "partitions begins beside"},
		sim.CompareAndSet: {"starts twice"},
	} {
		for _, rule := range rules {
			broken := false
			for seed := uint64(1); seed <= 2000 && !broken; seed++ {
				err := sim.Run(seed, sim.Options{Marks: sim.Marks{}, Without: safeguard})
				if broken = err != nil && strings.Contains(err.Error(), rule); broken {
					t.Logf("without %s, seed %d fails %v", safeguard, seed, err)
				}
			}
			if !broken {
				t.Errorf("without %s, no seed breaks %q", safeguard, rule)
			}
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	addresses := regexp.MustCompile(`0x[0-9a-f]+`)
	trace := func(seed uint64) string {
		var out strings.Builder
		_ = sim.Run(seed, sim.Options{Marks: sim.Marks{}, Trace: &out})
		return addresses.ReplaceAllString(out.String(), "")
	}
	for seed := range uint64(5) {
		if first := trace(seed); first != trace(seed) || first == trace(seed+1) {
			t.Fatalf("seed %d does not decide the run", seed)
		}
	}
}
