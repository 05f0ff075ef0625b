package simbatest

import (
	"time"

	"github.com/simba-go/simba"
)

// Node is one replica in a [Cluster]. It keeps its name and the faults of its
// network through restarts.
type Node struct {
	cluster *Cluster
	name    string
	program Program
	current *process
	network network
}

// network is what is wrong between a node and the store.
type network struct {
	cut, losesReplies bool
	latency           time.Duration
}

// String is the node's name, or "nobody" for nil.
func (n *Node) String() string {
	if n == nil {
		return "nobody"
	}
	return n.name
}

// Client returns the node's client, which each restart replaces.
func (n *Node) Client() *simba.Client { return n.current.client }

// Cut silences the network between the node and the store: calls hang until they
// time out or [Node.Heal]. The node runs on, and so does what it does through [Gate].
func (n *Node) Cut() { n.cluster.change(func() { n.network.cut = true }) }

// LoseReplies lets the node's calls take effect in the store, but fails them,
// until [Node.Heal].
func (n *Node) LoseReplies() { n.cluster.change(func() { n.network.losesReplies = true }) }

// Slow makes each call take d to reach the store and d to come back, until
// [Node.Heal]. A call lands even if its caller has given up.
func (n *Node) Slow(d time.Duration) { n.cluster.change(func() { n.network.latency = d }) }

// Heal ends [Node.Cut], [Node.LoseReplies] and [Node.Slow].
func (n *Node) Heal() { n.cluster.change(func() { n.network = network{} }) }

// Pause holds the node's calls to the store and to [Gate] until [Node.Resume],
// when they go ahead however stale they are. That is how a holder comes to act
// after its term. Unlike those of a frozen process, its other goroutines run on,
// and its contexts end on time.
func (n *Node) Pause() { n.cluster.change(func() { n.current.paused = true }) }

// Resume ends [Node.Pause].
func (n *Node) Resume() { n.cluster.change(func() { n.current.paused = false }) }

// ExpireSession makes the store end the node's session now, and free its leases.
// A node in touch with the store learns of it at once. On any other, terms stay
// valid beside their successors' for a while, as when a store loses data.
func (n *Node) ExpireSession() {
	p, hears := n.current, false
	n.cluster.change(func() { hears = p.hears() })
	n.cluster.store.Expire(p.client.Snapshot().Session.ID)
	if hears {
		p.link.Hint(doubtSession)
	}
	n.cluster.Advance(0)
}

// Crash ends the node without a word to the store, so its leases last until they
// run out. Its contexts and terms end at once, with no drain; only the terms of a
// suspended session linger, until their work returns or the next keep-alive. Its
// goroutines still unwind, and run deferred calls and OnRevoked, but reach neither
// the store nor anything behind [Gate].
func (n *Node) Crash() {
	p := n.current
	n.cluster.change(func() { p.crashed = true })
	p.link.Hint(doubtSession)
	n.cluster.Advance(0)
	p.beginStop()
	n.cluster.Advance(0)
}

// Stop shuts the node down in good order: it resumes it, ends the program's
// context, waits for the program, and closes the client. Time passes meanwhile.
func (n *Node) Stop() {
	n.cluster.t.Helper()
	n.Resume()
	n.current.beginStop()
	n.current.awaitEnd()
	n.cluster.Advance(0)
}

// Restart runs the program again with a new client. A node that has neither
// crashed nor stopped is stopped first.
func (n *Node) Restart() {
	n.cluster.t.Helper()
	if !n.current.stopping() {
		n.Stop()
	}
	n.boot()
}
