package zookeeper

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
)

// overflowed stands for every sequence number from the highest on. Those come from the parent's
// 32-bit counter, which then sticks or turns negative until the queue has been empty.
const overflowed = math.MaxInt32

// place is a ticket as the name of its node describes it: SESSION_ID_MODE_SEQUENCE.
type place struct {
	backend.Ticket
	session string
	child   string // the node's name
	// The order is by sequence, and by czxid among those that have overflowed.
	sequence, czxid int64
}

// label names a share's node, and begins the name of a ticket's.
func label(session string, ticket backend.Ticket) string {
	mode := "x"
	if ticket.Shared {
		mode = "s" + strconv.Itoa(ticket.Limit)
	}
	return fmt.Sprintf("%s_%d_%s_", session, ticket.ID, mode)
}

func (p place) label() string { return p.child[:strings.LastIndexByte(p.child, '_')+1] }

// parsePlace reads the name of a ticket's node or of a share's, which has no sequence number.
func parsePlace(name, child string) (p place, valid bool) {
	session, rest, _ := strings.Cut(child, "_")
	id, rest, _ := strings.Cut(rest, "_")
	mode, sequence, complete := strings.Cut(rest, "_")
	p = place{Ticket: backend.Ticket{Name: name}, session: session, child: child}
	var err error
	if p.ID, err = strconv.ParseInt(id, 10, 64); err != nil || !complete {
		return p, false
	}
	if limit, shared := strings.CutPrefix(mode, "s"); shared {
		p.Shared = true
		p.Limit, err = strconv.Atoi(limit)
	}
	if err == nil && sequence != "" {
		p.sequence, err = strconv.ParseInt(sequence, 10, 32)
	}
	if p.sequence < 0 {
		p.sequence = overflowed
	}
	return p, err == nil && (p.Shared || mode == "x")
}

func parsePlaces(name string, children []string) []place {
	places := make([]place, 0, len(children))
	for _, child := range children {
		if p, valid := parsePlace(name, child); valid {
			places = append(places, p)
		}
	}
	return places
}

// inOrder makes a queue of the children of its node.
func (t tree) inOrder(ctx context.Context, name string, children []string) ([]place, error) {
	places := parsePlaces(name, children)
	stats, err := t.statsOf(ctx, t.queue(name), places, func(p place) bool { return p.sequence == overflowed })
	if err != nil {
		return nil, err
	}
	places = slices.DeleteFunc(places, func(p place) bool { return p.sequence == overflowed && stats[p.child] == nil })
	for i, p := range places {
		if p.sequence == overflowed {
			places[i].czxid = stats[p.child].Czxid
		}
	}
	slices.SortFunc(places, func(a, b place) int {
		return cmp.Or(cmp.Compare(a.sequence, b.sequence), cmp.Compare(a.czxid, b.czxid), cmp.Compare(a.ID, b.ID))
	})
	return places, nil
}

// statsOf reads the nodes of the wanted places, and leaves out those that have gone.
func (t tree) statsOf(ctx context.Context, parent dir, places []place, wanted func(place) bool) (map[string]*zk.Stat, error) {
	var children []string
	for _, p := range places {
		if wanted(p) {
			children = append(children, p.child)
		}
	}
	return gather(ctx, children, nil, func(child string) (*zk.Stat, bool, error) {
		exists, stat, err := t.conn.Exists(parent.child(child))
		return stat, exists, aboutName(parent.child(child), err)
	})
}

// obstacles is [backend.Turn] by the tickets before one alone. It gives those whose grant or
// end comes before the ticket's turn, and none if it is its turn. If they are several, the end of any will do.
//
// A share keeps its ticket, and no ticket is ever added before another. So the last
// share in a queue has counted all the others, and an old listing can only count too many.
func obstacles(before []place, ticket backend.Ticket) []place {
	last, alike := len(before)-1, 0
	for ; alike <= last && ticket.Shared && before[last-alike].Shared && before[last-alike].Limit == ticket.Limit; alike++ {
		if ticket.Limit > 0 && alike == ticket.Limit {
			return before[last:] // That one has to wait too.
		}
	}
	switch {
	case alike < len(before):
		return before[last-alike:][:1]
	case alike == ticket.Limit:
		return before
	}
	return nil
}
