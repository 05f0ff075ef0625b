package zookeeper

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/zkconn"
)

// claim is an ephemeral node that the session has tried to create.
type claim struct {
	name  string // of the lease or the group
	node  string
	guard string // empty for a membership
	made  time.Time

	// The ledger's lock guards the rest.
	creating  bool  // the driver has not answered yet
	token     int64 // the node's czxid; zero if not known to exist
	watchedOn *zkconn.Link
	changes   int
}

// size is what the claim adds to the transaction that ends the session.
func (c *claim) size() int { return 4 + len(c.node) + 4 + len(c.guard) }

// ledger lists every node that the session owns or may own, since ZooKeeper does
// not. A claim enters before its create is sent, and leaves once the node is known
// to be gone, so a lost reply hides nothing.
type ledger struct {
	mu      sync.Mutex
	claims  map[string]*claim // by node
	size    int
	maxSize int
}

// newLedger sets the bound on a session. The transaction that ends one lists all
// its nodes, and a server cannot read back one of more than twice jute.maxbuffer,
// from its leader or from its own log.
func newLedger(maxBuffer int) *ledger {
	const slack = 16 << 10
	return &ledger{claims: map[string]*claim{}, maxSize: 2 * (min(maxBuffer, 1<<29) - slack)}
}

// begin enters a claim, in place of any other on that node.
func (l *ledger) begin(name, node, guard string) (*claim, error) {
	c := &claim{name: name, node: node, guard: guard, made: time.Now(), creating: true}
	l.mu.Lock()
	defer l.mu.Unlock()
	size := l.size + c.size()
	if old := l.claims[node]; old != nil {
		size -= old.size()
	}
	if size > l.maxSize {
		return nil, fmt.Errorf("this session's %d leases and memberships are all that ZooKeeper can end at once; use more clients, or raise jute.maxbuffer on the servers and max-buffer here", len(l.claims))
	}
	l.claims[node], l.size = c, size
	return c, nil
}

// answered notes that the driver is done with a create. A zero token leaves the
// outcome to be read.
func (l *ledger) answered(token int64, claims ...*claim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range claims {
		c.creating = false
		if token != 0 {
			c.token = token
		}
	}
}

func (l *ledger) drop(claims ...*claim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range claims {
		l.remove(c)
	}
}

func (l *ledger) remove(c *claim) {
	if l.claims[c.node] == c {
		c.token, l.size = 0, l.size-c.size()
		delete(l.claims, c.node)
	}
}

// find returns nil if there is no claim on the node.
func (l *ledger) find(node string) (_ *claim, token int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.claims[node]; c != nil {
		return c, c.token
	}
	return nil, 0
}

func (l *ledger) all() []*claim {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.AppendSeq(make([]*claim, 0, len(l.claims)), maps.Values(l.claims))
}

func (l *ledger) owned(claims []*claim) (leases []backend.Lease, groups []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	leases = make([]backend.Lease, 0, len(claims))
	for _, c := range claims {
		switch {
		case c.token == 0:
		case c.guard == "":
			groups = append(groups, c.name)
		default:
			leases = append(leases, backend.Lease{Name: c.name, Token: c.token})
		}
	}
	return leases, groups
}

// doubt notes that a node's watch has fired.
func (l *ledger) doubt(node string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.claims[node]; c != nil {
		c.watchedOn = nil
		c.changes++
	}
}

// inquiry is a claim as it stood before its node was read.
type inquiry struct {
	claim    *claim
	creating bool
	changes  int
}

func (l *ledger) unwatched(claims []*claim, link *zkconn.Link) (inquiries []inquiry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range claims {
		if c.watchedOn != link {
			inquiries = append(inquiries, inquiry{c, c.creating, c.changes})
		}
	}
	return inquiries
}

// mostDoubtful picks every claim whose creation went unanswered or whose watch has
// fired, and up to routine of the others that have no watch on the link.
func (l *ledger) mostDoubtful(claims []*claim, link *zkconn.Link, routine int) (picked []*claim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range claims {
		switch {
		case c.watchedOn == link:
		case c.token == 0 || c.watchedOn == nil && c.changes > 0:
			picked = append(picked, c)
		case routine > 0:
			picked, routine = append(picked, c), routine-1
		}
	}
	return picked
}

// observe takes what a watching read found: the node's czxid if the session owns
// it, or else zero. It says whether a node that the session had is gone.
func (l *ledger) observe(before inquiry, token int64, link *zkconn.Link) (taken bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := before.claim
	switch {
	case token != 0 && (c.token == 0 || c.token == token):
		c.token = token
		if c.changes == before.changes {
			c.watchedOn = link
		}
	case !before.creating:
		taken = c.token != 0
		l.remove(c)
	}
	return taken
}
