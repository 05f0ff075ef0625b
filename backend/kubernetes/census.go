package kubernetes

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/simba-go/simba/backend"
)

// census finds out which sessions live, and reads each at most once in a call. Ask it only about
// ids that were read from the store. Such a session was created before, so if it is missing it has ended.
type census struct {
	store *store
	// ends makes it delete a session that has run out, before it calls that session over. A call that
	// writes needs this: the deletion and a late keep-alive cannot both succeed.
	ends bool

	mu    sync.Mutex
	known map[string]*standing
}

// standing describes a live session. It is nil for one that is over.
type standing struct {
	end      time.Time
	length   time.Duration
	metadata string
}

func (s *standing) info() backend.SessionInfo {
	return backend.SessionInfo{Remaining: remaining(s.end), Metadata: backend.DecodeMetadata(s.metadata)}
}

func (s *store) readersCensus() *census { return &census{store: s, known: map[string]*standing{}} }

func (s *store) writersCensus() *census {
	return &census{store: s, ends: true, known: map[string]*standing{}}
}

func (c *census) of(id string) *standing {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.known[id]
}

// learn must come before [census.of].
func (c *census) learn(ctx context.Context, ids ...string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	ids = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id string) bool { _, known := c.known[id]; return known })
	if len(ids) == 0 {
		return nil
	}
	places := make([]place, len(ids))
	for i, id := range ids {
		places[i] = c.store.place(kindSession, id)
	}
	found, err := c.store.getMany(ctx, places, 1, kindSession.selector())
	if err != nil {
		return err
	}
	for i, id := range ids {
		if found[i].err != nil {
			return found[i].err
		}
		if err := c.judge(ctx, id, found[i].lease); err != nil {
			return err
		}
	}
	return nil
}

// learnFrom takes the sessions among some Leases.
func (c *census) learnFrom(ctx context.Context, all []*lease) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range all {
		if l.kind() != kindSession {
			continue
		}
		if err := c.judge(ctx, l.id(), l); err != nil {
			return err
		}
	}
	return nil
}

func (c *census) judge(ctx context.Context, id string, session *lease) error {
	for session.exists() && session.Metadata.Deleted.IsZero() {
		if end := c.store.endOf(session); end.After(session.read.sent) {
			c.known[id] = &standing{end, durationOf(session), session.Metadata.Annotations[metadataKey]}
			return nil
		}
		if !c.ends {
			c.known[id] = nil
			return nil
		}
		err := c.store.remove(ctx, session.Metadata.Name, session.unchanged())
		if err == nil {
			break
		}
		if !errors.Is(err, errConflict) {
			return err
		}
		if session, err = c.store.get(ctx, session.place()); err != nil {
			return err
		}
	}
	c.store.sightings.forget(id)
	c.known[id] = nil
	return nil
}

// prune takes from a record what belongs to sessions that are over, and a reservation that has run out.
func (c *census) prune(ctx context.Context, r *record) error {
	if err := c.learn(ctx, r.sessions()...); err != nil {
		return err
	}
	if r.Holder != nil && (c.of(r.Holder.Session) == nil || c.store.reservationIsOver(r)) {
		r.Holder = nil
	}
	r.Tickets = slices.DeleteFunc(r.Tickets, func(t ticket) bool { return c.of(t.Session) == nil })
	return nil
}

// sharedHolder stands for all shares of a name where one holder is asked for.
const sharedHolder = "shared"

// holder describes who holds a record that has been pruned, if anyone does.
func (c *census) holder(r *record) (backend.Holder, bool) {
	switch h := r.Holder; {
	case h != nil && h.Reservation != nil:
		return backend.Holder{Session: h.Reservation.ID, Token: r.Token, Remaining: remaining(c.store.endOfReservation(r))}, true
	case h != nil:
		return backend.Holder{Session: h.Session, Token: r.Token, Remaining: remaining(c.of(h.Session).end), Since: h.Since}, true
	}
	shared := backend.Holder{Session: sharedHolder, Shared: true, Token: r.Token}
	for _, t := range r.Tickets {
		if t.Token != 0 {
			shared.Remaining = max(shared.Remaining, remaining(c.of(t.Session).end))
		}
	}
	return shared, shared.Remaining > 0
}

// entries gives the queue of a record that has been pruned.
func (c *census) entries(r *record, withMetadata bool) []backend.Entry {
	entries, now := r.queue(), c.store.api.clock.now()
	for i, t := range r.Tickets {
		owner := c.of(t.Session)
		entries[i].Age, entries[i].Remaining = max(now.Sub(time.UnixMilli(t.Added)), 0), remaining(owner.end)
		if withMetadata {
			entries[i].Metadata = backend.DecodeMetadata(owner.metadata)
		}
	}
	return entries
}
