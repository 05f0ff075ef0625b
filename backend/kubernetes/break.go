package kubernetes

import (
	"context"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

// reservation keeps a name from others after it was taken from its holder by force.
type reservation struct {
	// ID is that of the placeholder session, which has no Lease.
	ID string `json:"id"`
	// Length is the holder's lease, in nanoseconds.
	Length time.Duration `json:"lease"`
}

// endOfReservation is a lease after this process first saw it. Every keep-alive that missed the
// reservation was sent before that. No stamp would do: a write may land long after it was stamped.
func (s *store) endOfReservation(r *record) time.Time {
	reserved := r.Holder.Reservation
	return s.sightings.first(reserved.ID, preconditions{}, r.lease.read.answered, reserved.Length).Add(reserved.Length)
}

func (s *store) reservationIsOver(r *record) bool {
	return r.Holder.Reservation != nil && !s.endOfReservation(r).After(r.lease.read.sent)
}

// freeIfOver lets the former holder end a reservation, since no short-lived process watches one for long enough.
func (s *session) freeIfOver(r *record) {
	if s.reservationIsOver(r) {
		s.spawn(func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, s.length)
			defer cancel()
			_, _, _ = s.release(ctx, backend.Lease{Name: r.Name, Token: r.Token}) // The next keep-alive tries again.
		})
	}
}

func (s *store) Break(ctx context.Context, req backend.BreakRequest) (res backend.BreakResult, _ error) {
	s.cache.drop(s.placeOfName(req.Lease.Name).object) // With no session, nothing has looked for a restore.
	c, token := s.writersCensus(), req.Lease.Token
	err := s.change(ctx, req.Lease.Name, func(r *record) error {
		if err := c.prune(ctx, r); err != nil {
			return err
		}
		held := r.Holder != nil && r.Token == token
		share := slices.IndexFunc(r.Tickets, func(t ticket) bool { return t.Token == token && token != 0 })
		switch res = (backend.BreakResult{Freed: held || share >= 0}); {
		case held && req.Reserve:
			if r.Holder.Reservation == nil {
				r.Holder.Reservation = &reservation{ID: backend.NewSessionID(), Length: c.of(r.Holder.Session).length}
			}
			res.ReservedBy = r.Holder.Reservation.ID
		case held:
			r.Holder = nil
		case share >= 0 && req.Reserve:
			r.Tickets[share].Revoked = true
		case share >= 0:
			r.Tickets = slices.Delete(r.Tickets, share, share+1)
		}
		return nil
	})
	if err != nil {
		return backend.BreakResult{}, err
	}
	return res, nil
}
