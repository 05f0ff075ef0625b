package simbatest

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/store/memstore"
)

// patience is how much virtual time may pass before a wait fails the test.
const patience = time.Hour

// Program is what a node runs, as a process runs its main function. The context
// ends when the node stops or crashes. Returning nil leaves the client running.
// An error fails the test, unless the node has crashed or the error only says
// that it was stopped.
type Program = func(ctx context.Context, client *simba.Client) error

// Cluster is real clients of one memory store, in virtual time. Only [Run] makes
// one. Its methods and those of its nodes are for the story's own goroutine, and
// return once everything that they set off at that instant has happened.
type Cluster struct {
	t       *testing.T
	store   *memstore.Store
	log     slog.Handler
	options []simba.Option
	nodes   []*Node

	mu        sync.Mutex // guards the faults of the cluster, its nodes and their processes
	changed   chan struct{}
	storeDown bool
	processes []*process       // also those that have ended
	sessions  map[string]*Node // by id
}

// Run calls story with an empty cluster, in a synctest bubble of its own. Use the
// t that story is given, and make in story all that the nodes share. The clients
// log to the test's output, with each node's name as its "host" metadata.
//
// However story ends, Run then lifts all faults, stops every node and waits for
// its goroutines. If one never ends, synctest panics and shows its stack.
func Run(t *testing.T, story func(t *testing.T, c *Cluster), opts ...Option) {
	t.Helper()
	if story == nil {
		t.Fatal("simbatest: the story is nil")
	}
	refuseBubble(t)
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, slog.NewTextHandler(t.Output(), nil), newSettings(opts))
		defer c.close()
		story(t, c)
	})
}

func refuseBubble(t *testing.T) {
	t.Helper()
	inside := func() bool {
		defer func() { _ = recover() }() // Wait panics outside a bubble.
		synctest.Wait()
		return true
	}
	if inside() {
		t.Fatal("simbatest: Run and Simulate make their own bubble; call them outside synctest.Test")
	}
}

func newCluster(t *testing.T, log slog.Handler, s settings) *Cluster {
	return &Cluster{t: t, store: newStore(), log: log, options: s.client, changed: make(chan struct{}), sessions: map[string]*Node{}}
}

// close may be called again.
func (c *Cluster) close() {
	c.change(func() {
		c.storeDown = false
		for _, p := range c.processes {
			p.paused, p.node.network = false, network{}
		}
	})
	for _, p := range c.processes {
		p.beginStop()
	}
	for _, p := range c.processes {
		p.awaitEnd()
	}
	c.processes = nil
	// Time stops with the bubble's first goroutine, and would strand work that
	// ignores its context in a sleep.
	c.Advance(patience)
}

// change edits the faults, and lets the calls that they held look again.
func (c *Cluster) change(edit func()) {
	synctest.Wait()
	c.mu.Lock()
	edit()
	for _, p := range c.processes {
		p.link.Mute(!p.hears())
	}
	close(c.changed)
	c.changed = make(chan struct{})
	c.mu.Unlock()
	synctest.Wait()
}

// Start adds a node with a new name, and runs program on it. A node with a nil
// program only has a client. No time passes, so the first node to contend wins.
func (c *Cluster) Start(name string, program Program) *Node {
	c.t.Helper()
	if slices.ContainsFunc(c.nodes, func(n *Node) bool { return n.name == name }) {
		c.t.Fatalf("simbatest: there already is a node %q", name)
	}
	n := &Node{cluster: c, name: name, program: program}
	c.nodes = append(c.nodes, n)
	n.boot()
	return n
}

// Advance lets d of virtual time pass.
func (c *Cluster) Advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// Await lets time pass until the condition holds, and returns how long that took,
// to within 10 ms or 1%. It fails the test after an hour.
func (c *Cluster) Await(what string, holds func() bool) time.Duration {
	c.t.Helper()
	began := time.Now()
	for synctest.Wait(); !holds(); c.Advance(max(10*time.Millisecond, time.Since(began)/100)) {
		if time.Since(began) >= patience {
			c.t.Fatalf("simbatest: waited %v for %s", patience, what)
		}
	}
	return time.Since(began)
}

// StoreDown makes the store refuse every call. Its data stays and its clock runs.
func (c *Cluster) StoreDown() { c.change(func() { c.storeDown = true }) }

// StoreUp ends [Cluster.StoreDown].
func (c *Cluster) StoreUp() { c.change(func() { c.storeDown = false }) }
