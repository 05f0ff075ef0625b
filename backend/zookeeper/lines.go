package zookeeper

import (
	"slices"
	"strings"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/zkconn"
)

// ticket is one that the session has tried to add. Its line's lock protects it.
type ticket struct {
	backend.Ticket
	// prefix is the path of its node, up to the sequence number.
	prefix string
	// child is the name of its node, or empty until a reply or a listing has shown it.
	child string
	// vetted says that it has been compared with the limit of those before it.
	vetted bool
	// share is set once a grant was sent. Changing it takes the lock of [lines] too.
	share *entry
}

// size is what the ticket adds to the transaction that ends the session.
func (t *ticket) size() int { return 4 + len(t.prefix) + len("-2147483648") }

// line is what a session knows of a queue in which it has tickets.
type line struct {
	name string

	// mu is held across requests.
	mu sync.Mutex
	// known is the latest listing, without the tickets that are known to have gone since.
	known []place
	// unconfirmed has the tickets whose create went unanswered.
	unconfirmed []*ticket
	// lastVetted is the latest shared ticket whose limit was found to agree.
	lastVetted *ticket
	// waiters have been promised a hint.
	waiters map[*ticket]struct{}
	// shared says that the lease was last seen to stand for shares.
	shared bool
	// watched has the nodes that the line waits for, whose watches on link have not fired.
	watched map[string]struct{}
	link    *zkconn.Link
	// stirred says that one of those has fired since the waiters were looked at, and
	// freed that it was for the end of the lease.
	stirred, freed bool

	// The lock of [lines] protects these. Changing own takes both.
	own       map[int64]*ticket
	events    []zk.Event
	following bool
}

// before gives the tickets ahead of one, if the latest listing has it.
func (ln *line) before(t *ticket) (_ []place, listed bool) {
	at := ln.index(t.child)
	return ln.known[:max(at, 0)], at >= 0
}

func (ln *line) index(child string) int {
	return slices.IndexFunc(ln.known, func(p place) bool { return p.child == child })
}

// isClear says that no ticket is in the way, without asking the servers.
func (ln *line) isClear(t *ticket) bool {
	before, listed := ln.before(t)
	return listed && len(obstacles(before, t.Ticket)) == 0
}

func (ln *line) strike(child string) {
	switch at := ln.index(child); {
	case at == 0:
		ln.known = ln.known[1:]
	case at > 0:
		ln.known = slices.Delete(ln.known, at, at+1)
	}
}

func (ln *line) watches(node string) bool {
	_, watched := ln.watched[node]
	return watched
}

// lines has a session's tickets. Only a call that has the turn to acquire adds or removes one.
type lines struct {
	layout layout
	// follow is called on a goroutine of its own when a line has events.
	follow func(*line)

	mu     sync.Mutex
	byName map[string]*line
	left   map[string]struct{} // nil unless a sweep is planned
}

// open returns a name's line, locked.
func (l *lines) open(name string) *line {
	l.mu.Lock()
	ln := l.byName[name]
	if ln == nil {
		ln = &line{name: name, own: map[int64]*ticket{}, waiters: map[*ticket]struct{}{}, watched: map[string]struct{}{}}
		l.byName[name] = ln
	}
	l.mu.Unlock()
	ln.mu.Lock()
	return ln
}

// close unlocks a line, and forgets it if it has no tickets.
func (l *lines) close(ln *line) {
	defer ln.mu.Unlock()
	if len(ln.own) == 0 {
		l.change(func() { delete(l.byName, ln.name) })
	}
}

func (l *lines) change(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

// all gives copies of what may be read without a line's lock.
func (l *lines) all() (tickets []ticket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, ln := range l.byName {
		for _, t := range ln.own {
			tickets = append(tickets, ticket{Ticket: t.Ticket, share: t.share})
		}
	}
	return tickets
}

// fired runs on the driver's reading goroutine.
func (l *lines) fired(event zk.Event) {
	name, isLease := strings.CutPrefix(event.Path, l.layout.leases.child(""))
	if !isLease {
		name, _, _ = strings.Cut(strings.TrimPrefix(event.Path, l.layout.queues.child("")), "/")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if ln := l.byName[name]; ln != nil {
		if ln.events = append(ln.events, event); !ln.following {
			ln.following = true
			go l.follow(ln)
		}
	}
}

// catchUp applies the events that have come to a line, which is locked.
func (l *lines) catchUp(ln *line, link *zkconn.Link) {
	var events []zk.Event
	l.change(func() { events, ln.events = ln.events, nil })
	if ln.link != link {
		ln.link, ln.stirred = link, ln.stirred || len(ln.watched) > 0
		clear(ln.watched)
	}
	for _, event := range events {
		if !ln.watches(event.Path) {
			continue
		}
		delete(ln.watched, event.Path)
		ln.stirred = true
		child, isTicket := strings.CutPrefix(event.Path, l.layout.queue(ln.name).child(""))
		switch gone := event.Type == zk.EventNodeDeleted; {
		case gone && event.Path == l.layout.leases.child(ln.name):
			ln.freed, ln.shared = true, false
		case gone && isTicket:
			ln.strike(child)
		case isTicket:
			// A grant writes to its ticket. An exclusive one was then the first, and is used up.
			if at := ln.index(child); at >= 0 && !ln.known[at].Shared {
				ln.known = ln.known[at+1:]
			}
		}
	}
}
