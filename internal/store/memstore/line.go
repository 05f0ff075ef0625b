package memstore

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

type ticket struct {
	backend.Ticket
	owner          *session
	order          int64
	added, expires time.Time
}

func (t *ticket) remaining() time.Duration { return t.owner.remaining(t.expires) }

func byOrder(a, b *ticket) int { return cmp.Compare(a.order, b.order) }

type ticketKey struct {
	owner *session
	id    int64
}

// line is the tickets of one name. It is kept so that serving the next waiter takes no
// longer for the thousands behind it. The zero value is empty.
type line struct {
	shares, waiting []*ticket // each in order
	byKey           map[ticketKey]*ticket
	lastOrder       int64
	// limit is that of all the shared tickets, granted or not, if there are any.
	limit, sharedTickets int
	// liveUntil is a time before which no ticket runs out, or zero if none is known.
	liveUntil time.Time
}

func (q *line) isEmpty() bool { return len(q.byKey) == 0 }

// all gives the shares and the waiting tickets in one order.
func (q *line) all() []*ticket {
	return slices.SortedFunc(slices.Values(slices.Concat(q.shares, q.waiting)), byOrder)
}

func (q *line) first() *ticket {
	if len(q.waiting) == 0 {
		return nil
	}
	return q.waiting[0]
}

// find gives the list in which a ticket belongs, and its place there.
func (q *line) find(t *ticket) (list *[]*ticket, at int) {
	if list = &q.waiting; t.Token != 0 {
		list = &q.shares
	}
	at, _ = slices.BinarySearchFunc(*list, t, byOrder)
	return list, at
}

func (q *line) insert(t *ticket) {
	list, at := q.find(t)
	if *list = slices.Insert(*list, at, t); q.byKey == nil {
		q.byKey = map[ticketKey]*ticket{}
	}
	q.byKey[ticketKey{t.owner, t.ID}], q.lastOrder = t, max(q.lastOrder, t.order)
	if t.Shared {
		q.limit = t.Limit
		q.sharedTickets++
	}
}

func (q *line) remove(t *ticket) {
	if list, at := q.find(t); at == 0 {
		(*list)[0], *list = nil, (*list)[1:]
	} else {
		*list = slices.Delete(*list, at, at+1)
	}
	if delete(q.byKey, ticketKey{t.owner, t.ID}); t.Shared {
		q.sharedTickets--
	}
}

// watchExpiry must hear of each ticket whose time is set.
func (q *line) watchExpiry(t *ticket, now time.Time) {
	if end := now.Add(t.remaining()); end.Before(q.liveUntil) {
		q.liveUntil = end
	}
}

func (q *line) removeExpired(now time.Time) {
	if now.Before(q.liveUntil) {
		return
	}
	q.liveUntil = now.Add(time.Hour)
	for _, t := range slices.Concat(q.shares, q.waiting) {
		if t.remaining() <= 0 {
			q.remove(t)
		} else {
			q.watchExpiry(t, now)
		}
	}
}

// due gives the waiting tickets for which [backend.Turn] is true.
func (q *line) due() iter.Seq[*ticket] {
	return func(yield func(*ticket) bool) {
		for i, t := range q.waiting {
			others := len(q.shares) + i
			if !t.Shared && others > 0 || t.Limit > 0 && others >= t.Limit || !yield(t) || !t.Shared {
				return
			}
		}
	}
}

func (q *line) isDue(wanted *ticket) bool {
	for t := range q.due() {
		if t == wanted {
			return true
		}
	}
	return false
}

// queues has the line of each name. Some tickets may have run out.
type queues map[string]*line

func (all queues) clone() queues {
	cloned := queues{}
	for name, q := range all {
		cloned[name] = &line{}
		for _, t := range q.all() {
			cloned[name].insert(new(*t))
		}
	}
	return cloned
}
