package sqlstore

import "context"

// A look at simba_ticket would slow every acquire down, and on MySQL lock a gap in it. So a
// waiter raises a flag, in the session_id of the row that every grant reads anyway, and the
// short cut looks at the table only while that is up. Safety does not rest on the flag.
const (
	flagRow   = `simba_lease WHERE name = '` + WaitUntilRow + `'`
	setFlag   = `UPDATE simba_lease SET session_id = $1 WHERE name = '` + WaitUntilRow + `'`
	noWaiters = ` AND NOT EXISTS (SELECT 1 FROM simba_ticket WHERE token = 0)`

	// flagFact is among the [Facts] of every dialect. It is 1 while the flag is up.
	flagFact  = "queues"
	countFlag = `(SELECT COUNT(*) FROM ` + flagRow + ` AND session_id <> '')`
)

// Heed says how [Dialect.TakeFree] keeps from names that have a queue.
type Heed int

const (
	// HeedNothing is for an account that cannot read simba_ticket.
	HeedNothing Heed = iota
	// HeedFlag grants nothing unless the session_id of [WaitUntilRow] is empty.
	HeedFlag
	// HeedTickets grants no name that has a row in simba_ticket.
	HeedTickets
)

// heed may go by an old sight of the flag, which only costs time.
func (s *Session) heed() Heed {
	switch {
	case !s.store.tickets.readable.Load():
		return HeedNothing
	case s.db.freshness.flagUp.Load():
		return HeedTickets
	default:
		return HeedFlag
	}
}

// noteFlag takes the row of the flag, which may be missing.
func (db *DB) noteFlag(row *leaseRow) (up bool) {
	up = row != nil && row.owner() != ""
	db.freshness.flagUp.Store(up)
	return up
}

func raiseFlag(ctx context.Context, db *DB) error {
	_, err := db.Exec(ctx, setFlag, flagFact)
	db.freshness.flagUp.Store(true)
	return err
}

// lowerFlag does so if nobody waits. It reads first, since on MySQL the write holds up grants.
func lowerFlag(ctx context.Context, db *DB) error {
	idle, err := Read(ctx, db, oneColumn[string], `SELECT name FROM `+flagRow+` AND session_id <> $1`+noWaiters, "")
	if len(idle) > 0 {
		_, err = db.Exec(ctx, setFlag+noWaiters, "")
		db.freshness.flagUp.Store(false)
	}
	return err
}
