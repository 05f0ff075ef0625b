package sqlstore

import (
	"cmp"
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/simba-go/simba/backend"
)

// exclusive is the share_limit of a ticket that is not shared.
const exclusive = -1

// NewTicket is a ticket to be added.
type NewTicket struct {
	Session, Name string
	ID, Limit     int64
}

func newTicket(session string, t backend.Ticket) NewTicket {
	if t.Shared {
		return NewTicket{session, t.Name, t.ID, int64(t.Limit)}
	}
	return NewTicket{session, t.Name, t.ID, exclusive}
}

// ticketRow is a ticket and its session, read at one instant. Its leaseRow has the
// columns that a ticket has in common with a lease.
type ticketRow struct {
	leaseRow
	id, limit, revoked, place, added integer
	// holder is the placeholder under which a share was granted. heldUntil is when that
	// expires, and is absent once it has lost the lease.
	holder    sql.NullString
	heldUntil integer
}

const (
	ticketColumns = `SELECT t.name, t.session_id, t.token, (SELECT expires_at FROM simba_session WHERE session_id = t.session_id), {now}, '',
		t.id, t.share_limit, t.revoked, t.place, t.added_at, t.holder,
		CASE WHEN t.token > 0 THEN (SELECT p.expires_at FROM simba_lease l, simba_session p
			WHERE l.name = t.name AND l.session_id = t.holder AND p.session_id = t.holder) END FROM `
	selectTickets = ticketColumns + `simba_ticket t`
	// noTicket pads a lease's columns to those of a ticket.
	noTicket = `, 0, 0, 0, 0, 0, '', 0`
)

func (r *ticketRow) columns() []any {
	return append(r.leaseRow.columns(), &r.id, &r.limit, &r.revoked, &r.place, &r.added, &r.holder, &r.heldUntil)
}

func (r *ticketRow) isShare() bool { return r.token.value > 0 }

// isVoid says that nothing can make the ticket count again.
func (r *ticketRow) isVoid() bool {
	return !r.expiry.at.present || r.isShare() && !r.heldUntil.present
}

// lasts is the session's expiry or, for a share, its placeholder's if that is sooner.
func (r *ticketRow) lasts() expiry {
	if r.isShare() && r.heldUntil.value < r.expiry.at.value {
		return expiry{r.heldUntil, r.expiry.now}
	}
	return r.expiry
}

func (r *ticketRow) entry() backend.Entry {
	return backend.Entry{
		Ticket: backend.Ticket{
			Name: r.name, ID: r.id.value, Shared: r.limit.value != exclusive, Limit: int(max(r.limit.value, 0)),
			Token: r.token.value, Revoked: r.revoked.value != 0,
		},
		Session:   r.owner(),
		Age:       time.Duration(max(r.expiry.now.value-r.added.value, 0)) * time.Millisecond,
		Remaining: r.lasts().remaining(),
	}
}

func inOrder(a, b ticketRow) int {
	return cmp.Or(cmp.Compare(a.place.value, b.place.value), strings.Compare(a.name, b.name))
}

// liveQueues sorts the live tickets by name.
func liveQueues(rows []ticketRow) map[string][]backend.Entry {
	queues := map[string][]backend.Entry{}
	slices.SortFunc(rows, inOrder)
	for _, row := range rows {
		if row.lasts().live() {
			queues[row.name] = append(queues[row.name], row.entry())
		}
	}
	return queues
}
