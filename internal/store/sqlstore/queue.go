package sqlstore

import (
	"context"
	"slices"

	"github.com/simba-go/simba/backend"
)

// queueRounds is how often a call reads its queues. The first share of a name takes three.
const queueRounds = 8

// Queue implements backend.Queuer.
func (s *Session) Queue(ctx context.Context, req backend.QueueRequest) (res backend.QueueResult, err error) {
	if err := s.mayAskFor(namesOf(req.Tickets)); err != nil {
		return res, err
	}
	var call *queueCall
	err = s.store.withTickets(func() (err error) {
		if err := s.checkTicketRights(ctx); err != nil {
			return err
		}
		s.hasQueued.Store(true)
		if call = s.answerFromFarBack(ctx, req.Tickets); call != nil {
			return nil
		}
		res.Recovery, err = s.withPass(ctx, func(applicant Applicant) (bool, error) {
			call = s.newQueueCall(applicant, req.Tickets)
			err := call.run(ctx)
			return slices.ContainsFunc(call.answers, func(a backend.TicketAnswer) bool { return isGranted(a.Answer) }), err
		})
		return err
	})
	if err != nil {
		return backend.QueueResult{}, err
	}
	for i, asked := range req.Tickets {
		if token := call.answers[i].Token; token != 0 && !asked.Shared {
			s.grants.noteTurn(backend.Lease{Name: asked.Name, Token: token})
		}
	}
	res.Answers = call.answers
	return res, nil
}

func namesOf(tickets []backend.TicketRequest) []string {
	names := make([]string, len(tickets))
	for i, t := range tickets {
		names[i] = t.Name
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// queueCall is one try at a request. It reads the queues, answers what it can, and writes
// what is due for the rest, round after round. A ticket is Busy until it is answered.
type queueCall struct {
	*Session
	applicant Applicant
	asked     []backend.TicketRequest
	answers   []backend.TicketAnswer
	// keepAlivesBefore is the session's count of them when the call began.
	keepAlivesBefore int64
	// shared has the tickets that this call has tried to make shares of, and renewed the
	// placeholders that it has renewed since it last did.
	shared  map[int64]bool
	renewed map[string]bool
	flagUp  bool
}

// round is the writes that one read calls for. Tickets are given by their places in the request.
type round struct {
	fronts     map[string]*front
	leases     []int
	shares     map[string][]int64
	mismatched []backend.Ticket
	// toRenew has sessions: this one or placeholders.
	toRenew []string
}

func (s *Session) newQueueCall(applicant Applicant, asked []backend.TicketRequest) *queueCall {
	return &queueCall{
		Session: s, applicant: applicant, asked: asked, keepAlivesBefore: s.keepAlives.Load(),
		answers: slices.Repeat([]backend.TicketAnswer{{Answer: backend.Answer{Outcome: backend.Busy}}}, len(asked)),
		shared:  map[int64]bool{}, renewed: map[string]bool{},
	}
}

func (c *queueCall) run(ctx context.Context) error {
	if isLoneTurn(c.asked) && !c.asked[0].New {
		if taken, err := c.takeTurn(ctx, 0); taken || err != nil {
			return err
		}
	}
	if err := c.add(ctx); err != nil {
		return err
	}
	pending := make([]int, len(c.asked))
	for i := range pending {
		pending[i] = i
	}
	if isLoneTurn(c.asked) {
		if answered, err := c.answerAtAGlance(ctx); err != nil {
			return err
		} else if answered {
			pending = nil
		}
	}
	for rounds := 0; rounds < queueRounds && len(pending) > 0; rounds++ {
		fronts, err := c.read(ctx, pending)
		if err != nil {
			return err
		}
		r := &round{fronts: fronts, shares: map[string][]int64{}}
		pending = slices.DeleteFunc(pending, func(i int) bool { return c.decide(i, r) })
		if err := c.write(ctx, r); err != nil {
			return err
		}
	}
	waits := func(a backend.TicketAnswer) bool { return a.Outcome == backend.Held || a.Outcome == backend.Busy }
	if !c.flagUp && slices.ContainsFunc(c.answers, waits) {
		return raiseFlag(ctx, c.db)
	}
	return nil
}

func (c *queueCall) add(ctx context.Context) error {
	var added []NewTicket
	for _, asked := range c.asked {
		if asked.New {
			added = append(added, newTicket(c.id, asked.Ticket))
		}
	}
	for batch := range slices.Chunk(added, c.store.dialect.MaxBatch) {
		if _, err := c.db.Exec(ctx, c.store.dialect.Tickets.Add, c.id, batch); err != nil {
			return err
		}
	}
	return nil
}

func (c *queueCall) read(ctx context.Context, pending []int) (map[string]*front, error) {
	reader := frontReader{db: c.db, applicant: c.applicant}
	asked := make([]backend.TicketRequest, len(pending))
	for at, i := range pending {
		asked[at], reader.ids = c.asked[i], append(reader.ids, c.asked[i].ID)
	}
	fronts, err := reader.read(ctx, append(namesOf(asked), WaitUntilRow))
	if err != nil {
		return nil, err
	}
	c.flagUp = c.db.noteFlag(fronts[WaitUntilRow].lease)
	return fronts, c.checkStanding(ctx, reader.live, reader.admitted)
}

// decide answers a ticket, or notes what must be written for it. It says whether that
// ticket needs no further read.
func (c *queueCall) decide(i int, r *round) (done bool) {
	asked, answer := c.asked[i], &c.answers[i]
	f := r.fronts[asked.Name]
	stored, present := f.own[asked.ID]
	switch {
	case f.lease != nil && f.lease.damage() != nil:
		answer.Answer = backend.Answer{Outcome: backend.Failed, Err: f.lease.damage()}
	case asked.Take && !asked.Shared && f.isTaken() && f.lease.owner() == c.id:
		answer.Answer = backend.Answer{Outcome: backend.AlreadyGranted, Token: f.lease.token.value}
		r.toRenew = append(r.toRenew, c.id) // See contest.
	case !present:
		answer.Outcome = backend.Gone
	case stored.Token != 0 && asked.Take:
		return c.answerShare(answer, stored, r)
	case stored.Token != 0:
		answer.Outcome = backend.Held
	default:
		return c.decideWaiting(i, f, r)
	}
	return true
}

func (c *queueCall) decideWaiting(i int, f *front, r *round) (done bool) {
	asked, answer := c.asked[i], &c.answers[i]
	// Only the first shared ticket says what the limit is. A later one may be about to
	// learn that it disagrees.
	if first := slices.IndexFunc(f.queue, func(e backend.Entry) bool { return e.Shared }); first >= 0 {
		if limit, differs := backend.OtherLimit(f.queue[first:first+1], asked.Ticket); differs {
			answer.Outcome, answer.Limit = backend.Mismatch, limit
			r.mismatched = append(r.mismatched, asked.Ticket)
			return true
		}
	}
	if !asked.Take {
		answer.Outcome = backend.Held
		return true
	}
	ahead := slices.IndexFunc(f.waiting(), func(e backend.Entry) bool { return e.ID == asked.ID && e.Session == c.id })
	if ahead < 0 {
		ahead = len(f.waiting())
	}
	switch {
	case ahead >= f.turns():
		answer.Answer, answer.Ahead = f.refusal(ahead), ahead
	case asked.Shared:
		r.shares[asked.Name] = append(r.shares[asked.Name], asked.ID)
		return false
	default:
		r.leases = append(r.leases, i)
	}
	return true
}

func (c *queueCall) write(ctx context.Context, r *round) error {
	if len(r.mismatched) > 0 {
		if _, err := c.Dequeue(ctx, backend.DequeueRequest{Tickets: r.mismatched}); err != nil {
			return err
		}
	}
	if err := c.prolong(ctx, c.db, slices.Clone(r.toRenew)); err != nil {
		return err
	}
	for _, session := range r.toRenew {
		c.renewed[session] = true
	}
	for name, ids := range r.shares {
		if err := c.share(ctx, name, r.fronts[name], ids); err != nil {
			return err
		}
	}
	return c.takeLeases(ctx, r)
}

// takeTurn is the short cut for an exclusive ticket.
func (c *queueCall) takeTurn(ctx context.Context, i int) (taken bool, _ error) {
	statement, a := c.store.dialect.Tickets.TakeTurn, c.applicant
	if statement == "" {
		return false, nil
	}
	tokens, err := Query(ctx, c.db, oneColumn[int64], statement, a.Session, a.WaitUntil, a.Instance, c.asked[i].Name, c.asked[i].ID)
	if len(tokens) > 0 {
		c.answers[i].Answer = granted(tokens[0])
	}
	return len(tokens) > 0, err
}

// takeLeases grants exclusive tickets as an acquire would, and then deletes them.
func (c *queueCall) takeLeases(ctx context.Context, r *round) error {
	if len(r.leases) == 1 {
		if taken, err := c.takeTurn(ctx, r.leases[0]); taken || err != nil {
			return err
		}
	}
	for batch := range slices.Chunk(r.leases, c.store.dialect.MaxBatch) {
		var free vacancies
		for _, i := range batch {
			free.add(c.asked[i].Name, r.fronts[c.asked[i].Name].lease)
		}
		answers := map[string]backend.Answer{}
		takeErr := c.take(ctx, c.applicant, free, answers)
		var used []int64
		for _, i := range batch {
			if answer, answered := answers[c.asked[i].Name]; answered {
				if c.answers[i].Answer = answer; isGranted(answer) {
					used = append(used, c.asked[i].ID)
				}
			}
		}
		if _, err := deleteTickets(ctx, c.db, c.id, used, ""); err != nil {
			return err
		}
		if takeErr != nil {
			return takeErr
		}
	}
	return nil
}
