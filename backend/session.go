package backend

import (
	"context"
	"time"
)

// Session owns leases and memberships, which end when it does. Once it has
// expired or been closed, no call revives it or grants it anything.
type Session interface {
	// ID returns the id under which the store knows the session.
	ID() string

	// KeepAlive extends the session, and with it the listed leases and
	// memberships that it still has. It never lowers an expiry, never revives
	// what has run out, and succeeds only if all its pieces did. If it succeeds,
	// no takeover that raced it does. It fails with [ErrSessionExpired] if the
	// session is over.
	KeepAlive(ctx context.Context, req KeepAliveRequest) (KeepAliveResult, error)

	// Acquire takes each name that no live session holds, and never waits for
	// one. A grant is durable before it is answered, and lasts at least as long
	// as the Remaining of any keep-alive that began before the answer and either
	// began before the request or lists the name. It fails with
	// [ErrSessionExpired] if the session is over, and with a [*RecoveringError]
	// instead of granting anything during the wait of a [Recovery].
	Acquire(ctx context.Context, req AcquireRequest) (AcquireResult, error)

	// Release frees each lease if this session holds it with that very token, or
	// held it until [BreakRequest.Reserve]. Any other lease is left alone, and that
	// is no error.
	Release(ctx context.Context, req ReleaseRequest) (ReleaseResult, error)

	// Join makes the session a member of each group. It fails with
	// [ErrSessionExpired] if the session is over.
	Join(ctx context.Context, req MembershipRequest) error

	// Leave ends the session's membership of each group that it is in.
	Leave(ctx context.Context, req MembershipRequest) error

	// Close ends the session and frees its leases, tickets and memberships. Even if it
	// fails, or the context has ended, it stops the goroutines and connections
	// that served the session. Closing a session that is over is no error.
	Close(ctx context.Context) error
}

// Lease is one grant of a name.
type Lease struct {
	Name  string
	Token int64
}

// KeepAliveRequest lists what the client holds or is asking for. What it does
// not list may run out by itself, or may last as long as the session.
type KeepAliveRequest struct {
	Names  []string
	Groups []string
	// Tickets is for a [Queuer]. A share has its token, if the client knows it.
	Tickets []Ticket
	Loss    *Loss
}

// KeepAliveResult is the store's view of a live session.
type KeepAliveResult struct {
	// Remaining is how long the session and what the request listed are sure to
	// last, counted from when the call began.
	Remaining time.Duration
	// Leases is every lease that the session holds, listed in the request or
	// not, in any order. The client finds its losses and its orphans by it.
	Leases []Lease
	// Groups is every group that the session is in, likewise.
	Groups []string
	// Reserved lists the leases that [BreakRequest.Reserve] has taken from the session,
	// and whose placeholders do not last as long as this answer promises. A client that
	// got such a grant after it sent the keep-alive could not tell that it is gone.
	// Where only listed leases are extended, only those need be here.
	Reserved []Lease
	// Tickets is every live ticket of the session, in any order. One that the request does not
	// list may be left out, if it runs out by itself.
	Tickets []Ticket
	// LastTokens covers the names and the shares of the request that the session does not hold.
	LastTokens LastTokens
	Recovery   Recovery
}

// AcquireRequest names the leases to take.
type AcquireRequest struct {
	Names []string
}

// AcquireResult answers an [AcquireRequest].
type AcquireResult struct {
	// Answers has one entry for each name, in the request's order.
	Answers []Answer
	// Recovery is the latest one before the grants.
	Recovery Recovery
}

// Answer is the result of acquiring one name.
type Answer struct {
	Outcome Outcome
	// Token is set for [Granted] and [AlreadyGranted].
	Token int64
	// Holder is set for [Held].
	Holder Holder
	// Err is set for [Failed].
	Err error
}

// Outcome classifies an [Answer].
type Outcome int

const (
	// Granted means that this call took the lease, with a positive token higher
	// than any that the name had before. A store with a fine clock gives the larger
	// of the last token plus one and its time in microseconds since the Unix epoch,
	// so that tokens rise even after it has lost everything.
	Granted Outcome = iota + 1
	// AlreadyGranted means that the session held the lease before this call. It
	// keeps its token and is extended in full.
	AlreadyGranted
	// Held means that another live session holds the lease, or that the name has live
	// tickets. If nobody holds it, the holder has only the Remaining of the first to run out.
	Held
	// Busy means that the record is locked or changing hands, or that a large batch
	// ran out of time before it came to this name: ask again.
	Busy
	// Failed means that this name alone could not be answered, for instance
	// because its record is damaged.
	Failed
	// Gone means that a ticket which is not new is not in its queue.
	Gone
	// Mismatch means that a shared ticket is not in its queue, and never will be granted,
	// because of [OtherLimit].
	Mismatch
)

// ReleaseRequest lists the leases to free.
type ReleaseRequest struct {
	Leases []Lease
}

// ReleaseResult adds detail to a release. Its zero value says that the session
// holds none of the leases any more.
type ReleaseResult struct {
	// Busy names the leases that are still held because their records are
	// locked, or the batch ran out of time: ask again.
	Busy []string
	// Waiters counts, for each freed name, the other sessions that watch it,
	// where the store can tell.
	Waiters map[string]int
	// Lost names the leases that the session had lost, as to a break, before any
	// release of its own. A release that lands twice must not list what it freed the
	// first time, so in doubt a name is left out.
	Lost []string
	// LastTokens covers the names in Lost.
	LastTokens LastTokens
}

// MembershipRequest names the groups to join or to leave.
type MembershipRequest struct {
	Groups []string
}
