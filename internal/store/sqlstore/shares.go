package sqlstore

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/simba-go/simba/backend"
)

// While a name has shares, its lease belongs to a placeholder session, so that nodes which
// know no tickets find it taken. Three rules keep shares safe:
//
//  1. A share counts only while the placeholder under which it was granted has the lease.
//     Its grant and each of its keep-alives make that placeholder last as long as they promise.
//  2. Each share raises the lease's token by one or more, in the write that grants it. So a
//     grant can tell how many others, at most, were made since it counted the shares.
//  3. Whoever finds no share may take the lease from a live placeholder, naming the token
//     that it read. That fails if a share was granted since.
//
// A placeholder's id is this prefix, which no client's id can have, the limit of all its
// shares, and random digits.
const sharedPrefix = "shared"

// TokenBeforeShares is what the tokens of new shares count up from. That is the clock, or a store that has
// lost writes would give its last tokens again. But a leap makes the grants that are under way read
// again, by rule 2, so the lease's token serves until it is 100 ms behind. No failover is that quick.
func TokenBeforeShares(clock string) string {
	return `CASE WHEN token < ` + clock + ` - 100000 THEN ` + clock + ` ELSE token END`
}

func sharersPrefix(limit int) string { return fmt.Sprintf("%s%08x", sharedPrefix, uint32(limit)) } //nolint:gosec // It only tells limits apart.

func standsForShares(session string) bool { return strings.HasPrefix(session, sharedPrefix) }

func (r *leaseRow) isShared() bool { return standsForShares(r.owner()) }

// admits says that the lease has a placeholder for shares with that limit.
func (f *front) admits(limit int) bool {
	return f.lease != nil && f.lease.expiry.at.present && strings.HasPrefix(f.lease.owner(), sharersPrefix(limit))
}

// share tries to grant shared tickets whose turn it is. The next read shows what came of it.
func (c *queueCall) share(ctx context.Context, name string, f *front, ids []int64) error {
	limit, a := f.waiting()[0].Limit, c.applicant
	if !f.admits(limit) {
		return c.beginSharing(ctx, name, f, limit)
	}
	count, placeholder := int64(len(ids)), f.lease.owner()
	highest := math.MaxInt64 - count
	if room := int64(limit-f.shares) - count; limit > 0 && room < highest-f.lease.token.value {
		highest = f.lease.token.value + room
	}
	for _, id := range ids {
		c.shared[id] = true
	}
	delete(c.renewed, placeholder)
	_, err := c.db.Exec(ctx, c.store.dialect.Tickets.Share, a.Session, a.WaitUntil, a.Instance, name, placeholder, highest, count, c.leaseMillis, ids)
	return err
}

// beginSharing tries to give a name that has no holder and no share to a new placeholder.
func (c *queueCall) beginSharing(ctx context.Context, name string, f *front, limit int) error {
	if f.shares > 0 {
		return nil
	}
	placeholder, prefix := c.applicant, sharersPrefix(limit)
	placeholder.Session = prefix + backend.NewSessionID()[len(prefix):]
	metadata := backend.EncodeMetadata(map[string]string{"shared": name, "note": "stands for the holders of a shared lock or a semaphore"})
	if _, err := c.db.Exec(ctx, c.store.dialect.AddSession, placeholder.Session, c.leaseMillis, metadata); err != nil {
		return err
	}
	var free vacancies
	free.add(name, f.lease)
	db := *c.db
	db.resent = new(bool)
	inserted, taken, err := free.grant(ctx, &db, placeholder)
	switch {
	case err != nil || *db.resent: // The placeholder may have the lease, and shares already.
		return err
	case inserted.Rows+taken.Rows > 0:
		// Those behind the first waiter do not hear of the release of a lease that had no ticket.
		return wake(ctx, c.db, slices.DeleteFunc(f.toWake(false), func(r Record) bool { return r.Session == c.id }))
	}
	dropPlaceholders(ctx, c.db, placeholder.Session)
	rows, err := c.inspect(ctx, c.applicant, []string{name})
	if err == nil {
		c.endFences(ctx, c.applicant, free.unheld, rows.leases)
	}
	return err
}

// answerShare answers for a share once its placeholder is sure to last. The grant saw to
// that, unless a keep-alive began meanwhile: that may have missed the share, and still
// made a promise for it.
func (c *queueCall) answerShare(answer *backend.TicketAnswer, share backend.Entry, r *round) (done bool) {
	lease := r.fronts[share.Name].lease
	if lease == nil || share.Remaining <= 0 {
		return false
	}
	if fresh := c.shared[share.ID] && c.keepAlives.Load() == c.keepAlivesBefore; !fresh && !c.renewed[lease.owner()] {
		r.toRenew = append(r.toRenew, lease.owner())
		return false
	}
	if answer.Answer = granted(share.Token); !c.shared[share.ID] {
		answer.Outcome = backend.AlreadyGranted
	}
	return true
}

// prolong makes those of the sessions that are live last for this session's lease.
func (s *Session) prolong(ctx context.Context, db *DB, sessions []string) error {
	slices.Sort(sessions)
	for batch := range slices.Chunk(slices.Compact(sessions), s.store.dialect.MaxBatch) {
		if _, err := db.Exec(ctx, s.store.dialect.Tickets.Prolong, batch, s.leaseMillis); err != nil {
			return err
		}
	}
	return nil
}

// renewTickets is the part of a keep-alive that renews the placeholders of the session's
// shares. It lists the tickets that count after that.
func (s *Session) renewTickets(ctx context.Context) (tickets []backend.Ticket, err error) {
	rows, err := s.readOwnTickets(ctx, s.urgent)
	var placeholders []string
	for _, row := range rows {
		if row.isShare() && !row.isVoid() {
			placeholders = append(placeholders, row.holder.String)
		}
	}
	if len(placeholders) > 0 {
		if err := s.prolong(ctx, s.urgent, placeholders); err != nil {
			return nil, err
		}
		rows, err = s.readOwnTickets(ctx, s.urgent)
	}
	if err != nil {
		return nil, err
	}
	var void []int64
	for _, row := range rows {
		if !row.isShare() || row.lasts().live() {
			tickets = append(tickets, row.entry().Ticket)
		} else if row.isVoid() {
			void = append(void, row.id.value)
		}
	}
	_, err = deleteTickets(ctx, s.urgent, s.id, void, "")
	return tickets, err
}

func (s *Session) readOwnTickets(ctx context.Context, db *DB) ([]ticketRow, error) {
	return Read(ctx, db, (*ticketRow).columns, selectTickets+` WHERE t.session_id = $1`, s.id)
}

// lostShares names the listed shares that are not among the session's tickets.
func lostShares(listed, stored []backend.Ticket) (names []string) {
	tokens := make(map[int64]int64, len(stored))
	for _, ticket := range stored {
		tokens[ticket.ID] = ticket.Token
	}
	for _, ticket := range listed {
		if ticket.Token != 0 && tokens[ticket.ID] != ticket.Token {
			names = append(names, ticket.Name)
		}
	}
	return names
}

// breakShare is Break for a name that has shares.
func (s *Store) breakShare(ctx context.Context, req backend.BreakRequest) (res backend.BreakResult, err error) {
	const isTheShare = ` WHERE name = $1 AND token = $2`
	name, token := req.Lease.Name, req.Lease.Token
	err = s.withTickets(func() error {
		rows, err := Read(ctx, s.db, (*ticketRow).columns, selectTickets+isTheShare, name, token)
		if res.Freed = len(rows) > 0 && rows[0].isShare() && rows[0].lasts().live(); !res.Freed {
			return err
		}
		if req.Reserve {
			_, err = s.db.Exec(ctx, `UPDATE simba_ticket SET revoked = 1`+isTheShare, name, token)
			return err
		}
		if _, err = s.db.Exec(ctx, `DELETE FROM simba_ticket`+isTheShare, name, token); err != nil {
			return err
		}
		return moveOn(ctx, s.db, []string{name}, false)
	})
	return backend.BreakResult{Freed: res.Freed && err == nil}, err
}
