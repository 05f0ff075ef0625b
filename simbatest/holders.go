package simbatest

import (
	"cmp"
	"slices"
	"testing/synctest"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
)

// holding is a valid term of a node.
type holding struct {
	node   *Node
	token  int64
	shared bool
}

// Leader returns the node with a valid term for an election, an exclusive lock or a
// partition ("GROUP.PARTITION"), or nil. A node that is cut off or paused leads
// until its deadline. Two can hold a term only after [Node.ExpireSession], and
// then the one with the higher token leads. For shared terms, see [Cluster.Holders].
func (c *Cluster) Leader(name string) *Node {
	c.t.Helper()
	for _, held := range slices.Backward(c.holdings(name)) {
		if !held.shared {
			return held.node
		}
	}
	return nil
}

// AwaitLeader lets time pass until the name has a leader other than those in
// except, and returns it. It fails the test after an hour.
func (c *Cluster) AwaitLeader(name string, except ...*Node) (leader *Node) {
	c.t.Helper()
	c.Await("a leader of "+name, func() bool {
		leader = c.Leader(name)
		return leader != nil && !slices.Contains(except, leader)
	})
	return leader
}

// Holders returns the node of each valid term for a name, shared or not, lowest token
// first. A node with several terms is there once for each.
func (c *Cluster) Holders(name string) (holders []*Node) {
	c.t.Helper()
	for _, held := range c.holdings(name) {
		holders = append(holders, held.node)
	}
	return holders
}

// Waiters returns the node of each caller in the store's queue for a lock, first in line
// first. A node that has crashed or is cut off keeps its places until its session runs out.
func (c *Cluster) Waiters(name string) (waiters []*Node) {
	c.t.Helper()
	c.settleOn(name)
	stored := simba.StoredName(name)
	res, err := c.store.Holders(c.t.Context(), backend.HoldersRequest{Names: []string{stored}, Queues: true})
	if err != nil {
		c.t.Fatal(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entry := range res.Queues[stored] {
		if entry.Token == 0 {
			waiters = append(waiters, c.sessions[entry.Session])
		}
	}
	return waiters
}

// holdings are in the order of their tokens.
func (c *Cluster) holdings(name string) (all []holding) {
	c.t.Helper()
	c.settleOn(name)
	for _, p := range c.processes {
		all = append(all, p.holdings(name)...)
	}
	slices.SortFunc(all, func(a, b holding) int { return cmp.Compare(a.token, b.token) })
	return all
}

// settleOn lets all that has happened reach the cluster's records, before a name is looked up there.
func (c *Cluster) settleOn(name string) {
	c.t.Helper()
	if err := simba.ValidateName(name); err != nil {
		c.t.Fatal(err)
	}
	synctest.Wait()
	for _, p := range c.processes {
		if dropped := p.client.Snapshot().DroppedEvents; dropped > 0 {
			c.t.Fatalf("simbatest: cannot tell who has %q: node %s dropped %d events; use fewer partitions or faster listeners", name, p.node, dropped)
		}
	}
}

func (p *process) holdings(name string) []holding {
	p.node.cluster.mu.Lock()
	defer p.node.cluster.mu.Unlock()
	if p.crashed {
		return nil
	}
	return slices.Clone(p.terms[name])
}

func (p *process) note(e simba.Event) {
	c := p.node.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	switch e.Type {
	case simba.EventSessionOpened:
		c.sessions[e.Session] = p.node
	case simba.EventElected:
		p.terms[e.Name] = append(p.terms[e.Name], holding{p.node, e.Token, e.Shared})
	case simba.EventRevoked:
		p.terms[e.Name] = slices.DeleteFunc(p.terms[e.Name], func(held holding) bool { return held.token == e.Token })
	}
}
