package sqlstore

import (
	"context"
	"slices"

	"github.com/simba-go/simba/backend"
)

// Dequeue implements backend.Queuer.
func (s *Session) Dequeue(ctx context.Context, req backend.DequeueRequest) (res backend.DequeueResult, err error) {
	var (
		ids       []int64
		names     []string
		anyWaited bool
	)
	for _, ticket := range req.Tickets {
		ids, names, anyWaited = append(ids, ticket.ID), append(names, ticket.Name), anyWaited || ticket.Token == 0
	}
	slices.Sort(names)
	err = s.store.ifTickets(func() error {
		deleted, err := deleteTickets(ctx, s.db, s.id, ids, ` AND revoked = 0`)
		if err == nil && deleted < len(ids) {
			const revoked = `SELECT id FROM simba_ticket WHERE session_id = $1 AND id {in $2} AND revoked <> 0`
			if res.Revoked, err = Read(ctx, s.db, oneColumn[int64], revoked, s.id, ids); err == nil {
				_, err = deleteTickets(ctx, s.db, s.id, res.Revoked, "")
			}
		}
		if err != nil {
			return err
		}
		return moveOn(ctx, s.db, slices.Compact(names), anyWaited)
	})
	return res, unlessReplaced(err)
}

// dequeueAll is for a session that is closing.
func (s *Session) dequeueAll(ctx context.Context) error {
	if !s.hasQueued.Load() {
		return nil
	}
	return s.store.ifTickets(func() error {
		rows, err := s.readOwnTickets(ctx, s.db)
		if len(rows) == 0 {
			return unlessReplaced(err)
		}
		var req backend.DequeueRequest
		for _, row := range rows {
			req.Tickets = append(req.Tickets, row.entry().Ticket)
		}
		_, err = s.Dequeue(ctx, req)
		return err
	})
}

// deleteTickets deletes those of a session's tickets that meet a condition, and counts them.
func deleteTickets(ctx context.Context, db *DB, session string, ids []int64, condition string) (deleted int, _ error) {
	for batch := range slices.Chunk(ids, db.dialect.MaxBatch) {
		count, err := db.Exec(ctx, db.dialect.Tickets.Delete+condition, session, batch)
		if err != nil {
			return 0, err
		}
		deleted += int(count)
	}
	return deleted, nil
}

// moveOn is for names that someone has left. It frees those whose last share has gone,
// and wakes the tickets whose turn it is, and if asked the first that waits.
func moveOn(ctx context.Context, db *DB, names []string, wakeFirst bool) error {
	for try := 0; len(names) > 0 && try < freeTries; try++ {
		fronts, err := (&frontReader{db: db}).read(ctx, names)
		if err != nil {
			return err
		}
		var unshared, woken []Record
		for _, name := range names {
			switch f := fronts[name]; {
			case f.isDeserted():
				unshared = append(unshared, f.lease.record())
			case len(f.queue) == 0 && !f.isTaken():
				woken = append(woken, Record{Name: name}) // An acquire may have been refused for the tickets.
			}
			if try == 0 {
				woken = append(woken, fronts[name].toWake(wakeFirst)...)
			}
		}
		if names, err = endSharing(ctx, db, unshared); err != nil {
			return err
		}
		if err := wake(ctx, db, woken); err != nil {
			return err
		}
	}
	return nil
}

// isDeserted says that a placeholder has the lease, but no share and none to come next.
func (f *front) isDeserted() bool {
	if f.lease == nil || !f.lease.isShared() || f.shares > 0 {
		return false
	}
	return len(f.queue) == 0 || !f.queue[0].Shared || !f.admits(f.queue[0].Limit)
}

// endSharing frees deserted leases, and returns the names that it may not have freed.
func endSharing(ctx context.Context, db *DB, deserted []Record) (left []string, _ error) {
	for batch := range slices.Chunk(deserted, db.dialect.MaxBatch) {
		count, err := db.Exec(ctx, db.dialect.Free, batch)
		if err != nil {
			return nil, err
		}
		if count == int64(len(batch)) {
			dropSharers(ctx, db, batch)
		} else {
			left = append(left, Names(batch)...)
		}
	}
	return left, nil
}

// dropSharers deletes the placeholders of shares among records that have all been replaced.
func dropSharers(ctx context.Context, db *DB, replaced []Record) {
	var placeholders []string
	for _, record := range replaced {
		if standsForShares(record.Session) {
			placeholders = append(placeholders, record.Session)
		}
	}
	dropPlaceholders(ctx, db, placeholders...)
}

// toWake gives tickets as [TicketDialect.Wake] takes them.
func (f *front) toWake(first bool) (woken []Record) {
	count := f.turns()
	if first && len(f.waiting()) > 0 {
		count = max(count, 1)
	}
	for _, next := range f.waiting()[:count] {
		woken = append(woken, Record{Name: next.Name, Session: next.Session, Token: next.ID})
	}
	return woken
}

func wake(ctx context.Context, db *DB, tickets []Record) (err error) {
	if statement := db.dialect.Tickets.Wake; statement != "" && len(tickets) > 0 {
		_, err = db.Exec(ctx, statement, tickets)
	}
	return err
}

// wakeNext is for leases that were freed. If it fails, the next in line finds out by polling.
func (s *Store) wakeNext(ctx context.Context, db *DB, names []string) {
	if s.dialect.Tickets.Wake != "" && len(names) > 0 {
		_ = s.withTickets(func() error { return moveOn(ctx, db, names, false) })
	}
}

// handOver is the short cut for the release of a lease that was granted to a ticket.
func (s *Session) handOver(ctx context.Context, db *DB, held Record) (freed bool, _ error) {
	statement := s.store.dialect.Tickets.HandOver
	if statement == "" {
		return false, nil
	}
	err := s.store.ifTickets(func() error {
		limits, err := Query(ctx, db, oneColumn[int64], statement, held.Session, held.Name, held.Token)
		if freed = len(limits) > 0; freed && limits[0] != exclusive {
			s.store.wakeNext(ctx, db, []string{held.Name})
		}
		return err
	})
	return freed, err
}
