package zookeeper

import "github.com/simba-go/simba/backend"

// loss is a lease whose node is gone. The ledger keeps it until a release names it.
type loss struct {
	entry *entry
	token int64
}

// lose removes an entry whose node is gone, though no release of it is known to have landed.
func (l *ledger) lose(e *entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.removeAsLost(e)
}

func (l *ledger) removeAsLost(e *entry) {
	e.taken = e.taken || e.token != 0
	if e.token != 0 && e.kind == leaseEntry {
		l.losses[e.name] = loss{e, e.token}
	}
	l.remove(e)
}

// countReleases goes up before a release is sent, and down if it is known to have
// changed nothing. So at zero, a node that is gone was taken by someone else.
func (l *ledger) countReleases(delta int, entries ...*entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range entries {
		e.releases += delta
	}
}

func (l *ledger) lostAmong(leases []backend.Lease) (lost []backend.Lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, lease := range leases {
		if gone, found := l.losses[lease.Name]; found && gone.token == lease.Token {
			lost = append(lost, lease)
		}
	}
	return lost
}

func (l *ledger) allLost() (lost []backend.Lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, gone := range l.losses {
		lost = append(lost, backend.Lease{Name: name, Token: gone.token})
	}
	return lost
}

// settleLosses forgets the losses of those leases, and names the ones that the
// session cannot have caused by a release of its own.
func (l *ledger) settleLosses(leases []backend.Lease) (taken []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, lease := range leases {
		if gone, found := l.losses[lease.Name]; found && gone.token == lease.Token {
			delete(l.losses, lease.Name)
			if gone.entry.releases == 0 {
				taken = append(taken, lease.Name)
			}
		}
	}
	return taken
}
