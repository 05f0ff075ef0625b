package sim

import (
	"math/rand/v2"
	"time"

	"github.com/simba-go/simba/internal/engine"
)

// scenario is the shape of a run, and the rate of each fault.
type scenario struct {
	timing         engine.Config
	drainTimeout   time.Duration
	size           int
	partitions     int
	even           float64 // the chance that a member asks for the even spread
	hints          bool
	expireUnlisted bool
	fullBatch      int
	stormLength    time.Duration
	actionEvery    time.Duration

	// For each message or call.
	latency                                    time.Duration
	loss, duplicate, late, busy, forgetRelease float64
	// For each action.
	pause, crash, cut, outage, force float64
	// For each work.
	stuck, failing float64
}

func drawScenario(random *rand.Rand) scenario {
	lease := pick(random, time.Second, 3*time.Second, 15*time.Second)
	// Each fault is absent from many runs, so that it does not mask the others.
	rate := func(most float64) float64 { return pick(random, 0, 0, most/10, most) * random.Float64() }
	return scenario{
		timing: engine.Config{
			Lease:  lease,
			Renew:  lease / pick[time.Duration](random, 2, 3, 3, 5),
			Drift:  pick(random, 0, 0.01, 0.1),
			Margin: pick(random, 0, 50*time.Millisecond),
		},
		drainTimeout:   pick(random, 0, lease/4, lease),
		size:           2 + random.IntN(4),
		partitions:     1 + random.IntN(6),
		even:           pick(random, 0, 0.8, 1),
		hints:          random.IntN(2) == 0,
		expireUnlisted: random.IntN(2) == 0,
		fullBatch:      pick(random, 0, 0, 1, 2),
		stormLength:    lease * time.Duration(3+random.IntN(6)),
		actionEvery:    lease / pick[time.Duration](random, 3, 10, 40),
		latency:        lease / pick[time.Duration](random, 1000, 50, 8, 3),
		loss:           rate(0.4), duplicate: rate(0.4), late: rate(0.3), busy: rate(0.3), forgetRelease: rate(0.3),
		pause: rate(0.15), crash: rate(0.08), cut: rate(0.15), outage: rate(0.05), force: rate(0.1),
		stuck: rate(0.4), failing: rate(0.3),
	}
}
