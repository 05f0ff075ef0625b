package zookeeper

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/zkconn"
)

type entryKind uint8

const (
	leaseEntry entryKind = iota
	memberEntry
	shareEntry
)

// entry is the ledger's record of an ephemeral node that the session has tried to create.
type entry struct {
	name   string // of the lease or the group
	node   string
	anchor string // the path of a lease's anchor, see [layout]; empty for the other kinds
	kind   entryKind
	made   time.Time

	// The ledger's lock protects the rest.
	creating  bool         // the driver has not answered yet
	token     int64        // the node's czxid; zero if not known to exist
	watchedOn *zkconn.Link // the link on which the node has a watch that has not fired
	changes   int          // how often its watch has fired
	releases  int          // how many were sent, and are not known to have failed
	revoked   bool         // for a share
	taken     bool         // the node was there, and then found gone
}

// size is what the entry adds to the transaction that ends the session.
func (e *entry) size() int { return 4 + len(e.node) + 4 + len(e.anchor) }

// ledger lists every node that the session owns or may own, since ZooKeeper does
// not. An entry enters before its create is sent, and leaves once the node is known
// to be gone, so a lost reply hides nothing.
type ledger struct {
	mu      sync.Mutex
	entries map[string]*entry // by node
	losses  map[string]loss   // by name
	size    int
	maxSize int
}

// newLedger sets the bound on a session. The transaction that ends one lists all
// its nodes, and a server cannot read back one of more than twice jute.maxbuffer,
// from its leader or from its own log.
func newLedger(maxBuffer int) *ledger {
	const slack = 16 << 10
	return &ledger{entries: map[string]*entry{}, losses: map[string]loss{}, maxSize: 2 * (min(maxBuffer, 1<<29) - slack)}
}

// begin adds an entry, in place of any other on that node.
func (l *ledger) begin(name, node, anchor string, kind entryKind) (*entry, error) {
	e := &entry{name: name, node: node, anchor: anchor, kind: kind, made: time.Now(), creating: true}
	l.mu.Lock()
	defer l.mu.Unlock()
	size := l.size + e.size()
	if old := l.entries[node]; old != nil {
		size -= old.size()
	}
	if size > l.maxSize {
		return nil, fullError{len(l.entries)}
	}
	l.entries[node], l.size = e, size
	return e, nil
}

// resize accounts for the nodes of tickets, which have no entries.
func (l *ledger) resize(delta int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if delta > 0 && l.size+delta > l.maxSize {
		return fullError{len(l.entries)}
	}
	l.size += delta
	return nil
}

// fullError refuses a node that would take the session past its bound.
type fullError struct{ entries int }

func (e fullError) Error() string {
	return fmt.Sprintf("this session's %d leases and memberships, with its tickets, are all that ZooKeeper can end at once; use more clients, or raise jute.maxbuffer on the servers and max-buffer here", e.entries)
}

// answered notes that the driver is done with a create. A zero token means that
// its outcome is unknown, and the next keep-alive reads the node.
func (l *ledger) answered(token int64, entries ...*entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range entries {
		e.creating = false
		if token != 0 {
			e.token = token
		}
	}
}

func (l *ledger) drop(entries ...*entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range entries {
		l.remove(e)
	}
}

func (l *ledger) remove(e *entry) {
	if l.entries[e.node] == e {
		e.token, l.size = 0, l.size-e.size()
		delete(l.entries, e.node)
	}
}

// find returns nil if there is no entry on the node.
func (l *ledger) find(node string) (_ *entry, token int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.entries[node]; e != nil {
		return e, e.token
	}
	return nil, 0
}

func (l *ledger) all() []*entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.AppendSeq(make([]*entry, 0, len(l.entries)), maps.Values(l.entries))
}

func (l *ledger) owned(entries []*entry) (leases []backend.Lease, groups []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	leases = make([]backend.Lease, 0, len(entries))
	for _, e := range entries {
		switch {
		case e.token == 0, e.kind == shareEntry:
		case e.kind == memberEntry:
			groups = append(groups, e.name)
		default:
			leases = append(leases, backend.Lease{Name: e.name, Token: e.token})
		}
	}
	return leases, groups
}

// shareState has no token unless the share is known to exist.
type shareState struct {
	token          int64
	revoked, taken bool
}

func (l *ledger) stateOf(share *entry) shareState {
	l.mu.Lock()
	defer l.mu.Unlock()
	return shareState{share.token, share.revoked, share.taken}
}

func (l *ledger) noteRevoked(share *entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	share.revoked = true
}

// noteChange notes that a node's watch has fired.
func (l *ledger) noteChange(node string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.entries[node]; e != nil {
		e.watchedOn = nil
		e.changes++
	}
}

// snapshot is an entry as it stood before its node was read.
type snapshot struct {
	entry    *entry
	creating bool
	changes  int
}

func (l *ledger) unwatched(entries []*entry, link *zkconn.Link) (snapshots []snapshot) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range entries {
		if e.watchedOn != link {
			snapshots = append(snapshots, snapshot{e, e.creating, e.changes})
		}
	}
	return snapshots
}

// pickToRead picks every entry whose creation went unanswered or whose watch has
// fired, and up to routine of the others that have no watch on the link.
func (l *ledger) pickToRead(entries []*entry, link *zkconn.Link, routine int) (picked, skipped []*entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range entries {
		switch {
		case e.watchedOn == link:
		case e.token == 0 || e.watchedOn == nil && e.changes > 0:
			picked = append(picked, e)
		case routine > 0:
			picked, routine = append(picked, e), routine-1
		default:
			skipped = append(skipped, e)
		}
	}
	return picked, skipped
}

func (l *ledger) stillGranted(entries []*entry) []*entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.token == 0 || e.releases > 0 })
}

// observe records what a read that set a watch found: the node's czxid if the session owns
// it, or else zero. It says whether a node that the session had is gone.
func (l *ledger) observe(before snapshot, token int64, link *zkconn.Link) (taken bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := before.entry
	switch {
	case token != 0 && (e.token == 0 || e.token == token):
		e.token = token
		if e.changes == before.changes {
			e.watchedOn = link
		}
	case !before.creating:
		taken = e.token != 0
		l.removeAsLost(e)
	}
	return taken
}
