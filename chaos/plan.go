package main

import (
	"math/rand/v2"
	"slices"
	"time"
)

// blow is one fault of a round.
type blow struct {
	fault
	victim      int
	after, hold time.Duration
}

func (b blow) clashes(other blow) bool {
	if b.target == onNetwork || other.target == onNetwork {
		return b.target != onProcess && other.target != onProcess
	}
	return b.target == other.target && (b.target == onStore || b.victim == other.victim)
}

// planner draws rounds from the seed alone. It deals faults like cards, so that
// even a short run meets most kinds.
type planner struct {
	random       *rand.Rand
	faults, deck []fault
	deals        int
	workers      int
	lease        time.Duration
}

func newPlanner(o options, faults []fault) *planner {
	return &planner{random: rand.New(rand.NewPCG(o.seed, 0)), faults: faults, workers: o.workers, lease: o.lease}
}

// next gives one to three faults that overlap, and the quiet time after them.
func (p *planner) next() (round []blow, quiet time.Duration) {
	size := []int{1, 1, 2, 3, 3}[p.random.IntN(5)]
	for len(round) < size {
		if len(p.deck) == 0 {
			p.deck = slices.Clone(p.faults)
			p.deals++
			p.random.Shuffle(len(p.deck), func(i, j int) { p.deck[i], p.deck[j] = p.deck[j], p.deck[i] })
		}
		b := blow{fault: p.deck[0], victim: p.random.IntN(p.workers), hold: p.leases(0.05, 1.6)}
		if size == 1 {
			// A lone fault outlasts the lease, so that it shows a failover by itself.
			b.hold = p.leases(1.3, 1.7)
		}
		if len(round) > 0 {
			b.after = p.leases(0, 0.5)
			if b.target != round[0].target && p.random.IntN(2) == 0 {
				b.victim = round[0].victim
			}
		}
		if slices.ContainsFunc(round, b.clashes) {
			break
		}
		round, p.deck = append(round, b), p.deck[1:]
	}
	return round, p.leases(0, 0.5)
}

// owesStoreFault says that one of the store's faults has not been dealt yet.
func (p *planner) owesStoreFault() bool {
	return p.deals == 0 || p.deals == 1 && slices.ContainsFunc(p.deck, fault.ofStore)
}

func (p *planner) leases(least, most float64) time.Duration {
	return time.Duration((least + p.random.Float64()*(most-least)) * float64(p.lease))
}
