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
	clockTokens    bool
	fullBatch      int
	older          float64 // the chance that a node knows nothing of queues
	finishTimeout  time.Duration
	otherCount     int  // of partitions, which some members have during the storm, or 0
	spreads        bool // the nodes also run a set of jobs
	limited        bool // a run must wait for a place
	stormLength    time.Duration
	actionEvery    time.Duration

	// For each message or call.
	latency                                               time.Duration
	loss, duplicate, late, busy, forgetRelease, staleRead float64
	// For each action.
	pause, crash, cut, outage, force, reserve  float64
	replaceServer, wipe, endSession, operating float64
	// For each work.
	stuck, failing float64
}

func drawScenario(random *rand.Rand) scenario {
	lease := pick(random, time.Second, 3*time.Second, 15*time.Second)
	// Each fault is absent from many runs, so that it does not mask the others.
	rate := func(most float64) float64 { return pick(random, 0, 0, most/10, most) * random.Float64() }
	s := scenario{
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
		staleRead: rate(0.5), reserve: rate(0.1), endSession: rate(0.08), clockTokens: random.IntN(2) == 0,
	}
	s.older = pick(random, 0, 0, 0, 0.3, 1)
	s.finishTimeout, s.operating, s.spreads, s.limited = pick(random, 0, lease/4, lease), rate(0.6), random.IntN(6) == 0, random.IntN(4) == 0
	if s.older == 0 && random.IntN(2) == 0 {
		s.otherCount = 1 + random.IntN(6)
	}
	// A store that forgets needs tokens from its clock. A lease that was freed by force
	// voids what its holder knows of the ticks, so the two are tried apart.
	if random.IntN(5) < 2 {
		s.replaceServer, s.wipe = 0.15*random.Float64(), rate(0.08)
		s.clockTokens, s.force = true, 0
	}
	return s
}
