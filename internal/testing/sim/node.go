package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine"
)

// node is one process: an engine, a clock of its own, and the roles it runs.
type node struct {
	*world
	id         int
	host       string
	engine     *engine.Engine
	connection backend.Backend
	// knowsStore says that it has seen the store, and so would notice if it were emptied.
	knowsStore bool
	isOlder    bool
	born       time.Duration
	rate       float64       // of its clock against true time
	skew       time.Duration // of its wall clock

	down, closing         bool
	pausedUntil, cutUntil time.Duration
	timerAt               engine.Time
	roles                 []*role
	works                 []*work // those that have a term, or have not returned
}

func (w *world) addNode() *node {
	w.nodesMade++
	cfg := w.timing
	cfg.Host = hostName(w.nodesMade)
	n := &node{
		world: w, id: w.nodesMade, host: cfg.Host, born: w.now, connection: w.store.Connect(),
		engine: engine.New(cfg, rand.New(rand.NewPCG(w.rand.Uint64(), 0))),
		rate:   1 + w.timing.Drift*pick(w.rand, -0.999, 0, 0.999),
		skew:   w.upTo(2*w.timing.Lease) - w.timing.Lease/2,
	}
	if n.isOlder = w.chance(w.older); n.isOlder {
		n.connection = w.store.ConnectOlder()
	}
	w.nodes = append(w.nodes, n)
	n.step(func() {})
	return n
}

func (n *node) clock() engine.Time { return engine.Time(float64(n.now-n.born) * n.rate) }

// trueTime converts a span on the node's clock.
func (n *node) trueTime(d time.Duration) time.Duration { return time.Duration(float64(d) / n.rate) }

// step is the simulation's counterpart of the client's shell.
func (n *node) step(input func()) {
	if n.down {
		return
	}
	if n.now < n.pausedUntil {
		// Goroutines wake in any order.
		n.after(n.pausedUntil-n.now+n.upTo(calmLatency), func() { n.step(input) })
		return
	}
	n.engine.Advance(n.clock())
	input()
	effects := n.engine.Effects()
	if err := n.engine.Audit(); err != nil {
		n.failf("%v", err)
	}
	for _, notice := range effects.Notices {
		notice.To.Notify(notice)
	}
	for _, event := range effects.Events {
		n.checker.observe(n, event)
	}
	for _, call := range effects.Calls {
		n.call(call)
	}
	if at, needed := n.engine.NextTimer(); needed && (n.timerAt == 0 || at < n.timerAt) {
		n.timerAt = at
		n.after(n.trueTime(at-n.clock())+2, func() {
			if n.timerAt == at {
				n.step(func() { n.timerAt = 0 })
			}
		})
	}
}

// later runs the node's own code, which a pause delays and a crash ends.
func (n *node) later(delay time.Duration, code func()) {
	n.after(delay, func() { n.step(code) })
}

func (n *node) crashNow() {
	n.logf("node %d crashes", n.id)
	n.down = true
	n.leave()
}

func (n *node) leave() {
	n.nodes = slices.DeleteFunc(slices.Clone(n.nodes), func(each *node) bool { return each == n })
}

func (n *node) shutDown() {
	n.step(func() {
		n.logf("node %d shuts down", n.id)
		n.closing = true
		n.engine.Shutdown(n)
	})
}

// Notify takes the end of a shutdown. The process lives on, but starts nothing.
func (n *node) Notify(engine.Notice) {
	n.checker.shutDown(n)
	n.leave()
}
