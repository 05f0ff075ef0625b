package simbatest

import (
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/store/memstore"
)

// Option configures [Run], [Simulate] or [NewTerm]. Here and elsewhere, a nil
// option is ignored.
type Option interface {
	SimulateOption
	isGeneral()
}

// SimulateOption configures [Simulate].
type SimulateOption interface{ apply(*settings) }

type settings struct {
	client          []simba.Option
	nodes           int
	seeds           []uint64
	duration        time.Duration
	expectViolation bool
}

type simulateOption func(*settings)

func (o simulateOption) apply(s *settings) { o(s) }

type generalOption struct{ simulateOption }

func (generalOption) isGeneral() {}

func newSettings[O SimulateOption](opts []O) settings {
	s := settings{nodes: 3}
	for seed := range uint64(20) {
		s.seeds = append(s.seeds, seed+1)
	}
	for _, opt := range opts {
		if SimulateOption(opt) != nil {
			opt.apply(&s)
		}
	}
	return s
}

// WithClientOptions configures every client, such as with a lease duration.
func WithClientOptions(opts ...simba.Option) Option {
	return generalOption{func(s *settings) { s.client = append(s.client, opts...) }}
}

// WithNodes sets the number of nodes. The default is 3.
func WithNodes(n int) SimulateOption {
	return simulateOption(func(s *settings) { s.nodes = n })
}

// WithSeeds makes one run for each seed. The default is the seeds 1 to 20.
func WithSeeds(seeds ...uint64) SimulateOption {
	return simulateOption(func(s *settings) { s.seeds = seeds })
}

// WithDuration sets how much virtual time of each run has faults. The default,
// also for 0, is 20 lease durations.
func WithDuration(d time.Duration) SimulateOption {
	return simulateOption(func(s *settings) { s.duration = d })
}

// ExpectViolation turns the verdict round: the test passes, and logs the
// violation, only if a run finds one. It shows that an invariant can fail.
func ExpectViolation() SimulateOption {
	return simulateOption(func(s *settings) { s.expectViolation = true })
}

// newStore lets a test end a session and see the successor at once, where a real
// store would first wait for a lease.
func newStore() *memstore.Store { return memstore.New(memstore.Config{IgnoreLosses: true}) }
