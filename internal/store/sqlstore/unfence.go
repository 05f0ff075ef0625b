package sqlstore

import (
	"context"
	"slices"
	"time"

	"github.com/simba-go/simba/internal/clock"
)

// The server takes a moment to roll a transaction back. An acquire waits that out a few
// times, so that a single try at a lock succeeds.
const (
	rollbackPause  = 20 * time.Millisecond
	rollbackPauses = 10
)

// endFences is for records whose sessions are gone, but which a take has left as they
// were. A holder that froze in a fenced transaction would keep them locked for good.
// No timeout on the transaction could tell that holder from a healthy one that is slow.
func (s *Session) endFences(ctx context.Context, a Applicant, unheld []Record, rows map[string]*leaseRow) {
	var gone []string
	for _, record := range unheld {
		if row := rows[record.Name]; row != nil && row.record() == record && row.owner() != "" {
			gone = append(gone, row.owner())
		}
	}
	if len(gone) == 0 || s.store.dialect.EndFences == nil {
		return
	}
	slices.Sort(gone)
	for _, session := range slices.Compact(gone) {
		for pauses := range rollbackPauses {
			ended, err := s.store.dialect.EndFences(ctx, s.db, a, session)
			if err != nil && ctx.Err() == nil && s.stuckBehind.Swap(session) != session {
				s.log.WarnContext(ctx, "a holder whose lease has run out may be frozen in a fenced transaction, which could not be ended",
					"holder", session, "error", err)
			}
			if ended > 0 && pauses == 0 {
				s.log.InfoContext(ctx, "ending the fenced transactions of a holder whose lease has run out", "holder", session, "transactions", ended)
			}
			if ended == 0 || err != nil || clock.Pause(ctx, rollbackPause) != nil {
				break
			}
		}
	}
}
