package backend

import (
	"context"
	"time"
)

// Queuer is a [Session] that keeps a queue of tickets for each name. That gives locks
// their order, and lets several sessions share a name.
//
// A ticket belongs to a session. It is *live* until it is dequeued or used up, or its session
// ends; one that keep-alives do not list may also run out, as a lease may. A queue has the live
// tickets in the order in which the store got them. A shared ticket that was granted stays
// there, and is called a *share*. [Turn] is the rule for granting.
//
// Order is only a matter of fairness, so a waiting ticket need not be durable. A share is as
// durable and lasts as long as a grant of [Session.Acquire], and no keep-alive that succeeds
// leaves it counted as expired.
//
// While a name has a share, its lease is taken: [Session.Acquire] answers [Held], and so it is
// for a node that knows nothing of queues. While it has only waiting tickets, Acquire answers
// Held too, but such a node may take it.
//
// If the store lacks the place for tickets, such as a table, the error of Queue matches
// [errors.ErrUnsupported] and says how to add it. All else then works as without queues.
type Queuer interface {
	// Queue adds the tickets that are new, and then grants those that are to be taken if
	// it is their turn. It never waits for one, and fails as [Session.Acquire] does.
	Queue(ctx context.Context, req QueueRequest) (QueueResult, error)

	// Dequeue removes tickets of this session, waiting or granted. One that is not there
	// is no error.
	Dequeue(ctx context.Context, req DequeueRequest) (DequeueResult, error)
}

// Ticket is a place in a name's queue.
type Ticket struct {
	Name string
	// ID is positive, and the session never uses it for another ticket.
	ID     int64
	Shared bool
	// Limit is the most shares that the name may have, or 0 for any number. It is 0
	// unless the ticket is shared.
	Limit int
	// Token is set for a share. It is a token of the name like any other, so every later
	// grant has a higher one.
	Token int64
	// Revoked is set for a share that [BreakRequest.Reserve] has named. It goes on like any other.
	Revoked bool
}

// QueueRequest lists tickets once each, and those of one name in the order of their IDs.
type QueueRequest struct {
	Tickets []TicketRequest
}

// TicketRequest is what to do with one ticket.
type TicketRequest struct {
	Ticket
	// New adds the ticket at the end of its queue, unless it is there already.
	New bool
	// Take grants it, if it is its turn. An exclusive ticket is then used up, and the session
	// holds the lease as after [Session.Acquire]. A request that takes an exclusive ticket
	// takes no other of that name.
	Take bool
}

// QueueResult answers a [QueueRequest].
type QueueResult struct {
	// Answers has one entry for each ticket, in the request's order.
	Answers []TicketAnswer
	// Recovery is the latest one before the grants.
	Recovery Recovery
}

// TicketAnswer is the result for one ticket. Its outcome is one of these:
//
//   - [Granted].
//   - [AlreadyGranted]: the ticket was a share before this call or, if it is exclusive, the
//     session held the lease. That is extended in full, and the ticket is left as it is.
//   - [Held]: the ticket waits. It is also the answer if the ticket was not to be taken.
//   - [Busy]: it waits, because a record is locked or changing hands.
//   - [Gone] or [Mismatch].
//   - [Failed], for all tickets of a name alike. They may or may not have been added. If
//     a queue is full, only the new tickets that find no room fail.
//
// The fields about waiting need to be set only for the first ticket of a name that was
// to be taken and is answered Held.
type TicketAnswer struct {
	// Answer's Holder is whoever holds the lease, and has no Session if nobody or only shares
	// do. Its Remaining is until the first of those that are in the ticket's way runs out.
	Answer
	// Ahead counts the waiting tickets before this one. A store may stop counting at 100.
	Ahead int
	// Hinted says that a [HintTicket] will come when it is the ticket's turn, unless that is
	// because something has run out, or an older node has released the lease.
	Hinted bool
	// Limit is set for [Mismatch].
	Limit int
}

// DequeueRequest lists the tickets to remove. Only their names and IDs count.
type DequeueRequest struct {
	Tickets []Ticket
}

// DequeueResult adds detail to a [Queuer.Dequeue].
type DequeueResult struct {
	// Revoked has the IDs of the shares that had been revoked.
	Revoked []int64
}

// Entry is a live ticket, as anyone may read it.
type Entry struct {
	Ticket
	Session string
	// Age is how long ago the store got the ticket.
	Age time.Duration
	// Remaining and Metadata are as in [Holder].
	Remaining time.Duration
	Metadata  map[string]string
}

// Turn says whether the waiting ticket queue[i] may be granted, given that nobody holds
// the lease exclusively. An exclusive ticket must be the first, with no share anywhere. A
// shared one may pass only shared tickets with its own limit, and must leave room for them.
func Turn(queue []Entry, i int) bool {
	ticket, others := queue[i], 0
	for j, other := range queue {
		if j >= i && other.Token == 0 {
			continue
		}
		if !ticket.Shared || !other.Shared || other.Limit != ticket.Limit {
			return false
		}
		others++
	}
	return ticket.Limit == 0 || others < ticket.Limit
}

// OtherLimit finds a limit that a shared ticket disagrees with: that of a shared ticket
// among those before it, granted or not.
func OtherLimit(before []Entry, ticket Ticket) (limit int, found bool) {
	for _, other := range before {
		if ticket.Shared && other.Shared && other.Limit != ticket.Limit {
			return other.Limit, true
		}
	}
	return 0, false
}
