package backendtest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

// place is one ticket of a client.
type place struct {
	*client
	backend.Ticket
}

func (c *client) queuer() backend.Queuer {
	return offered[backend.Queuer](c.t, c.opened.Offered().Queuer)
}

func (c *client) exclusive(name string) *place {
	return &place{c, backend.Ticket{Name: name, ID: c.tickets.Add(1)}}
}

func (c *client) shared(name string, limit int) *place {
	return &place{c, backend.Ticket{Name: name, ID: c.tickets.Add(1), Shared: true, Limit: limit}}
}

// queue makes one call, so its answers may be Busy.
func (c *client) queue(tickets ...backend.TicketRequest) []backend.TicketAnswer {
	lent, takeBack := lend(c.t, "Queue", tickets)
	sent := time.Now()
	res, err := c.queuer().Queue(c.t.ctx, backend.QueueRequest{Tickets: lent})
	if errors.Is(err, errors.ErrUnsupported) {
		c.t.failf("%w: queues: %w", errNotOffered, err)
	}
	c.returned("Queue", sent, err)
	takeBack()
	same(c.t, "the number of answers to Queue", len(res.Answers), len(tickets))
	return take(res.Answers)
}

func (p *place) request(isNew, toTake bool) backend.TicketRequest {
	ticket := p.Ticket
	ticket.Token = 0
	return backend.TicketRequest{Ticket: ticket, New: isNew, Take: toTake}
}

// ask takes the ticket if it is its turn, and asks again while that is Busy.
func (p *place) ask(isNew bool) backend.TicketAnswer {
	a := p.queue(p.request(isNew, true))[0]
	for a.Outcome == backend.Busy {
		p.t.pause(time.Millisecond, p.Name+" to stop being Busy")
		a = p.queue(p.request(false, true))[0]
	}
	if owns(a.Answer) {
		p.Token = a.Token
	}
	return a
}

func (p *place) expect(when string, isNew bool, outcome backend.Outcome) backend.TicketAnswer {
	a := p.ask(isNew)
	if a.Outcome != outcome || owns(a.Answer) && a.Token <= 0 {
		p.t.failf("the ticket %+v %s got %+v, want the outcome %d", p.Ticket, when, a, outcome)
	}
	return a
}

func (p *place) wait() *place {
	p.expect("behind others", true, backend.Held)
	return p
}

func (p *place) enter() *place {
	p.expect("with nothing in its way", true, backend.Granted)
	return p
}

func (p *place) stillWaits(when string) { p.expect(when, false, backend.Held) }

// follows takes the ticket, and expects a token above an earlier one.
func (p *place) follows(earlier int64) {
	p.expect("whose turn it is", false, backend.Granted)
	p.t.expectRise(p.Name, earlier, p.Token)
}

func (p *place) dequeue() backend.DequeueResult {
	sent := time.Now()
	res, err := p.queuer().Dequeue(p.t.ctx, backend.DequeueRequest{Tickets: []backend.Ticket{{Name: p.Name, ID: p.ID}}})
	p.returned("Dequeue", sent, err)
	return res
}

// leave gives back what the ticket was granted.
func (p *place) leave() {
	if p.Shared {
		p.dequeue()
	} else {
		p.release(tokens{p.Name: p.Token})
	}
}

// renewTickets gives the answer with its tickets in order, and its promise.
func (c *client) renewTickets(places ...*place) (backend.KeepAliveResult, time.Time) {
	var req backend.KeepAliveRequest
	for _, p := range places {
		req.Tickets = append(req.Tickets, p.Ticket)
	}
	sent := time.Now()
	res, err := c.session.KeepAlive(c.t.ctx, req)
	c.returned("KeepAlive", sent, err)
	slices.SortFunc(res.Tickets, func(a, b backend.Ticket) int { return int(a.ID - b.ID) })
	return res, c.promised("KeepAlive", sent, res.Remaining)
}

func (t *trial) entries(name string) []backend.Entry {
	res, err := t.store.Holders(t.ctx, backend.HoldersRequest{Names: []string{name}, Queues: true, Metadata: true})
	t.must("Holders", err)
	same(t, "the names that Holders calls damaged", res.Damaged, nil)
	return res.Queues[name]
}

func (t *trial) sameQueue(when string, entries []backend.Entry, places ...*place) {
	var got, want []string
	for _, entry := range entries {
		got = append(got, fmt.Sprintf("%s %+v", entry.Session, entry.Ticket))
		if entry.Age < 0 || entry.Age > 10*time.Minute || entry.Remaining < 0 {
			t.failf("the entry %+v has an age or a Remaining that cannot be", entry)
		}
	}
	for _, p := range places {
		want = append(want, fmt.Sprintf("%s %+v", p.id, p.Ticket))
	}
	same(t, "the queue "+when, got, want)
}

func (t *trial) expectQueue(when, name string, places ...*place) {
	t.sameQueue(when, t.entries(name), places...)
}

// expectNoEntry tries for a name that has tickets.
func (c *client) expectNoEntry(when, name string) {
	for ; ; c.t.pause(time.Millisecond, name+" to stop being Busy") {
		res, err := c.session.Acquire(c.t.ctx, backend.AcquireRequest{Names: []string{name}})
		c.t.must("Acquire", err)
		if a := res.Answers[0]; a.Outcome != backend.Busy {
			same(c.t, "the outcome of Acquire "+when, a.Outcome, backend.Held)
			return
		}
	}
}
