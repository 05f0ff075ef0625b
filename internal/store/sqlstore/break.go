package sqlstore

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/clock"
)

// breakInterval is how often Break tries a locked row.
const breakInterval = 50 * time.Millisecond

// Break implements backend.Breaker. It waits for a transaction that fences the lease.
func (s *Store) Break(ctx context.Context, req backend.BreakRequest) (backend.BreakResult, error) {
	var (
		prepared Record // the reservation of an earlier try
		lastTry  time.Duration
	)
	for {
		began := time.Now()
		rows, err := look(ctx, s.db, (*leaseRow).columns, readLeases, []string{req.Lease.Name})
		var row leaseRow
		if len(rows) > 0 {
			row = rows[0]
		}
		held, broken := row.record(), false
		switch {
		case err != nil:
		case row.held() && row.isShared():
			return s.breakShare(ctx, req)
		case req.Reserve && row.held() && isPlaceholder(held) && (held.Token == req.Lease.Token || held.Token-1 == req.Lease.Token):
			return backend.BreakResult{Freed: true, ReservedBy: held.Session}, nil
		case !row.held() || held.Token != req.Lease.Token:
			if prepared.Session != "" && held.Token >= req.Lease.Token && reservation(held) != prepared {
				dropPlaceholders(ctx, s.db, prepared.Session)
			}
			return backend.BreakResult{}, nil
		case req.Reserve:
			prepared = reservation(held)
			broken, err = s.reserve(ctx, row, 2*lastTry)
		default:
			broken, err = s.free(ctx, held)
		}
		if err != nil && lastTry > 0 {
			err = fmt.Errorf("an open transaction has locked the row of %q: %w", req.Lease.Name, err)
		}
		if err != nil {
			return backend.BreakResult{}, err
		}
		if broken {
			return backend.BreakResult{Freed: true, ReservedBy: prepared.Session}, nil
		}
		_ = clock.Pause(ctx, breakInterval) // The next read reports an ended context.
		lastTry = time.Since(began)
	}
}

func (s *Store) free(ctx context.Context, held Record) (bool, error) {
	count, err := s.db.Exec(ctx, s.dialect.Free, []Record{held})
	if count > 0 && isPlaceholder(held) {
		dropPlaceholders(ctx, s.db, held.Session)
	}
	if count > 0 {
		s.wakeNext(ctx, s.db, []string{held.Name})
	}
	return count > 0, err
}

// reserve makes a placeholder session that lasts as long as the holder's, and then moves
// the lease to it. A crash between the two leaves only an unused session. The move fails
// if the holder has renewed meanwhile, since it would then outlast the placeholder. So a
// later try adds slack, or a holder that renews very often would always win.
func (s *Store) reserve(ctx context.Context, row leaseRow, slack time.Duration) (bool, error) {
	held := row.record()
	if held.Token == math.MaxInt64 {
		return false, backend.Refused(fmt.Errorf("%q cannot be reserved: its token cannot rise any further", held.Name))
	}
	placeholder := reservation(held).Session
	lasts := row.expiry.at.value - row.expiry.now.value + slack.Milliseconds()
	if _, err := s.db.Exec(ctx, s.dialect.AddSession, placeholder, lasts, placeholderMetadata(held)); err != nil {
		return false, err
	}
	count, err := s.db.Exec(ctx, s.dialect.Move, row.owner(), held.Name, held.Token, placeholder)
	return count > 0, err
}
