package memstore

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

// sharedHolder stands for all shares of a name where one holder is asked for.
const sharedHolder = "shared"

// queue gives a name's live tickets, and forgets the others. It is nil if there are none.
func (s *Store) queue(name string) *line {
	q := s.queues[name]
	if q == nil {
		return nil
	}
	if q.removeExpired(s.now); q.isEmpty() {
		delete(s.queues, name)
		return nil
	}
	return q
}

func (s *Store) entries(name string, withMetadata bool) (entries []backend.Entry) {
	q := s.queue(name)
	if q == nil {
		return nil
	}
	for _, t := range q.all() {
		entry := backend.Entry{Ticket: t.Ticket, Session: t.owner.id, Age: s.now.Sub(t.added), Remaining: t.remaining()}
		if withMetadata {
			entry.Metadata = maps.Clone(t.owner.metadata)
		}
		entries = append(entries, entry)
	}
	return entries
}

// sharing describes a name's shares as one holder, and reports false if it has none.
func (s *Store) sharing(name string) (backend.Holder, bool) {
	q := s.queue(name)
	if q == nil || len(q.shares) == 0 {
		return backend.Holder{}, false
	}
	holder := backend.Holder{Session: sharedHolder, Shared: true, Token: s.lastToken(name)}
	for _, t := range q.shares {
		holder.Remaining = max(holder.Remaining, t.remaining())
	}
	return holder, true
}

// wakeNext hints to the tickets whose turn it is, and if asked to the first that waits.
func (s *Store) wakeNext(name string, first bool) {
	q := s.queue(name)
	if q == nil || len(q.waiting) == 0 || s.cfg.NoHints {
		return
	}
	wake := func(t *ticket) {
		if t.owner.notify != nil {
			s.hints = append(s.hints, pendingHint{t.owner.notify, backend.Hint{Kind: backend.HintTicket, Name: name, Ticket: t.ID}})
		}
	}
	if s.held(name) == nil && q.isDue(q.first()) {
		for t := range q.due() {
			wake(t)
		}
	} else if first {
		wake(q.first())
	}
}

func (s *session) findTicket(wanted backend.Ticket) *ticket {
	if q := s.store.queue(wanted.Name); q != nil {
		return q.byKey[ticketKey{s, wanted.ID}]
	}
	return nil
}

func (s *session) Queue(ctx context.Context, req backend.QueueRequest) (res backend.QueueResult, err error) {
	res.Recovery, err = s.whenAdmitted(ctx, func(expires time.Time) {
		res.Answers = make([]backend.TicketAnswer, len(req.Tickets))
		for i, asked := range req.Tickets {
			res.Answers[i] = s.enqueue(asked, expires)
		}
	})
	return res, err
}

func (s *session) enqueue(asked backend.TicketRequest, expires time.Time) backend.TicketAnswer {
	store, name := s.store, asked.Name
	answer := func(outcome backend.Outcome, token int64) backend.TicketAnswer {
		return backend.TicketAnswer{Answer: backend.Answer{Outcome: outcome, Token: token}}
	}
	t, q := s.findTicket(asked.Ticket), store.queue(name)
	if t == nil && asked.New {
		if q == nil {
			q = &line{}
			store.queues[name] = q
		}
		if asked.Shared && q.sharedTickets > 0 && q.limit != asked.Limit {
			return backend.TicketAnswer{Answer: backend.Answer{Outcome: backend.Mismatch}, Limit: q.limit}
		}
		t = &ticket{Ticket: asked.Ticket, owner: s, order: q.lastOrder + 1, added: store.now, expires: expires}
		q.insert(t)
		q.watchExpiry(t, store.now)
	}
	own := s.owned(name)
	switch {
	case asked.Take && !asked.Shared && own != nil:
		own.expires = expires
		return answer(backend.AlreadyGranted, own.token)
	case t == nil:
		return answer(backend.Gone, 0)
	case !asked.Take:
		return answer(backend.Held, 0)
	}
	t.expires = expires
	switch q.watchExpiry(t, store.now); {
	case t.Token != 0:
		return answer(backend.AlreadyGranted, t.Token)
	case store.held(name) != nil || !q.isDue(t):
		_, ahead := q.find(t)
		return store.waiting(name, q, ahead)
	}
	if q.remove(t); t.Shared {
		t.Token = store.nextToken(name)
		store.keepToken(name, t.Token)
		q.insert(t)
		return answer(backend.Granted, t.Token)
	}
	if q.isEmpty() {
		delete(store.queues, name)
	}
	l := store.grant(name, s)
	l.expires = expires
	return answer(backend.Granted, l.token)
}

// waiting is the answer for one who has that many waiting tickets ahead.
func (s *Store) waiting(name string, q *line, ahead int) backend.TicketAnswer {
	answer := backend.TicketAnswer{Answer: backend.Answer{Outcome: backend.Held}, Ahead: ahead, Hinted: !s.cfg.NoHints}
	if l := s.held(name); l != nil {
		answer.Holder = s.holder(l)
	}
	for _, inTheWay := range [][]*ticket{q.shares, q.waiting[:ahead]} {
		for _, t := range inTheWay {
			if left := t.remaining(); answer.Holder.Remaining == 0 || left < answer.Holder.Remaining {
				answer.Holder.Remaining = left
			}
		}
	}
	return answer
}

func (s *session) Dequeue(ctx context.Context, req backend.DequeueRequest) (res backend.DequeueResult, err error) {
	err = s.store.atomically(ctx, func() error {
		byName := map[string][]*ticket{}
		for _, given := range req.Tickets {
			if t := s.findTicket(given); t != nil {
				if byName[t.Name] = append(byName[t.Name], t); t.Revoked {
					res.Revoked = append(res.Revoked, t.ID)
				}
			}
		}
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			s.store.dequeue(name, byName[name]...)
		}
		return nil
	})
	return res, err
}

func (s *Store) dequeue(name string, unwanted ...*ticket) {
	if len(unwanted) == 0 {
		return
	}
	q := s.queues[name]
	first := q.first()
	for _, t := range unwanted {
		if q.byKey[ticketKey{t.owner, t.ID}] == t { // A request may list it twice.
			q.remove(t)
		}
	}
	s.wakeNext(name, first != q.first())
	if s.queue(name) == nil && s.held(name) == nil {
		s.broadcast(backend.Hint{Kind: backend.HintLease, Name: name}, nil)
	}
}

func (s *session) ticketsIn(q *line) []*ticket {
	return slices.DeleteFunc(q.all(), func(t *ticket) bool { return t.owner != s })
}

func (s *session) renewTickets(listed []backend.Ticket, expires time.Time, res *backend.KeepAliveResult) {
	for _, wanted := range listed {
		t := s.findTicket(wanted)
		if t != nil {
			t.expires = expires
		}
		if wanted.Token != 0 && (t == nil || t.Token != wanted.Token) {
			s.store.noteLastToken(&res.LastTokens, wanted.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.store.queues)) {
		if q := s.store.queue(name); q != nil {
			for _, t := range s.ticketsIn(q) {
				q.watchExpiry(t, s.store.now)
				res.Tickets = append(res.Tickets, t.Ticket)
			}
		}
	}
}

// breakShare reports false if the name has no share with that token.
func (s *Store) breakShare(req backend.BreakRequest) bool {
	q := s.queue(req.Lease.Name)
	if q == nil {
		return false
	}
	at := slices.IndexFunc(q.shares, func(t *ticket) bool { return t.Token == req.Lease.Token })
	if at < 0 {
		return false
	}
	share := q.shares[at]
	if share.Revoked = true; !req.Reserve {
		s.dequeue(share.Name, share)
	}
	return true
}
