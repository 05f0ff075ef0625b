package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// absenceMemory is how long simba_ticket is not asked for after it was out of reach.
const absenceMemory = 5 * time.Second

// ticketAccess is what a store knows about simba_ticket, which may be added or granted
// while it runs. Without that table it acts as a node that knows no tickets.
type ticketAccess struct {
	readable, writable atomic.Bool
	absent             atomic.Pointer[absence]
}

type absence struct {
	since time.Time
	err   error
}

func (a *ticketAccess) notePresent() {
	a.absent.Store(nil)
	a.readable.Store(true)
}

// withTickets runs statements on simba_ticket. If that is out of reach, the error
// matches errors.ErrUnsupported.
func (s *Store) withTickets(use func() error) error {
	if known := s.tickets.absent.Load(); known != nil && time.Since(known.since) < absenceMemory {
		return known.err
	}
	err := use()
	if err == nil {
		s.tickets.readable.Store(true)
	} else if s.lacksTable(err) || s.db.is(err, MissingColumn) {
		err = fmt.Errorf("%w: queues, shared locks and semaphores need the table simba_ticket; %s: %w", errors.ErrUnsupported, s.schemaAdvice(), err)
		s.tickets.readable.Store(false)
		s.tickets.writable.Store(false)
		s.tickets.absent.Store(&absence{time.Now(), err})
	}
	return err
}

// ifTickets is withTickets for work that need not be done without the table.
func (s *Store) ifTickets(use func() error) error {
	if err := s.withTickets(use); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// checkTicketRights keeps an account from adding tickets that it could never remove.
func (s *Session) checkTicketRights(ctx context.Context) error {
	if s.store.tickets.writable.Load() {
		return nil
	}
	for _, statement := range []string{`DELETE FROM simba_ticket WHERE 1 = 0`, `UPDATE simba_ticket SET revoked = 0 WHERE 1 = 0`} {
		if _, err := s.db.Exec(ctx, statement); err != nil {
			return err
		}
	}
	s.store.tickets.writable.Store(true)
	return nil
}
