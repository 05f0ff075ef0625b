package sim

import (
	"context"
	"slices"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/memstore"
)

// forgetting is the world's state about writes that the store loses.
type forgetting struct {
	// replica is the store as it was some time ago.
	replica memstore.Backup
	losses  int
	// emptiedByHand is set until a client has noticed.
	emptiedByHand bool
	// pastRecords has each run record that was ever stored, for reads that lag.
	pastRecords map[string][]backend.State
}

func (w *world) replicate() {
	if w.replaceServer > 0 && w.chance(0.3) {
		w.replica = w.store.Backup()
	}
}

// failOver replaces the server by one that lacks the latest writes, or all of them.
func (w *world) failOver() {
	if w.chance(0.3) {
		w.replica = memstore.Backup{}
	}
	w.logf("the server is replaced")
	w.store.Replace(w.replica)
	w.lostWrites()
	w.emptiedByHand = false
}

// deleteByHand empties the store, on a server that shows no sign of it.
func (w *world) deleteByHand() {
	w.logf("the store is emptied by hand")
	w.store.Restore(memstore.Backup{})
	w.lostWrites()
	w.emptiedByHand = true
}

func (w *world) lostWrites() {
	w.losses++
	clear(w.checker.checkpoints)
	clear(w.pastRecords)
}

// isKeptOut holds a newcomer back from a store that was emptied by hand, until another
// node has noticed. It would take that store for a new one, and nothing can tell it
// better: see "What cannot be made safe" in the manual.
func (n *node) isKeptOut() bool {
	if !n.emptiedByHand {
		return false
	}
	listed, _ := n.store.List(context.Background(), backend.ListRequest{})
	switch {
	case listed.Recovery.Cause == backend.CauseWritesLost:
		n.emptiedByHand = false
	case n.knowsStore:
	case slices.ContainsFunc(n.nodes, func(each *node) bool { return each.knowsStore }):
		n.marks["newcomer kept out"]++
		return true
	default:
		n.failOver() // nobody is left to notice
	}
	return false
}

// endSessionEarly is an eviction on Redis, where the leases stay, or elsewhere a step
// of the store's clock, which frees them as if by force.
func (w *world) endSessionEarly(n *node) {
	id := n.engine.Session().ID
	if id == "" || !w.expireUnlisted && w.replaceServer > 0 {
		return
	}
	w.logf("session %s ends early", id)
	w.checker.endedEarly[id] = true
	if w.expireUnlisted {
		w.store.Evict(id)
		return
	}
	for name, holder := range w.holders(w.leaseNames()...) {
		if holder.Session == id {
			w.checker.forced[backend.Lease{Name: name, Token: holder.Token}] = true
		}
	}
	for _, name := range w.leaseNames() {
		for _, entry := range w.queue(name) {
			if entry.Session == id && entry.Token != 0 {
				w.checker.forced[backend.Lease{Name: name, Token: entry.Token}] = true
			}
		}
	}
	w.store.Expire(id)
}
