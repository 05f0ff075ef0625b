package backend

import (
	"context"
	"time"
)

// Lister is a [Backend] that can show an operator all that it holds.
type Lister interface {
	// List needs no session, writes nothing, and need not be atomic. A store
	// that no session has set up yet is empty.
	List(ctx context.Context, req ListRequest) (ListResult, error)
}

// ListRequest narrows a listing.
type ListRequest struct {
	// Prefix keeps the leases, groups and states whose names begin with it.
	Prefix string
	// Slot, if set, asks for the state in that slot of every name, held or not.
	Slot string
	// Controls asks for every control, whatever the prefix. A store with no place for them has none.
	Controls bool
}

// ListResult is what a store holds.
type ListResult struct {
	// Holders has the held leases by name. Their metadata is in Sessions.
	Holders map[string]Holder
	// Sessions has every live session by id, whatever the prefix.
	Sessions map[string]SessionInfo
	// Members has the groups that have a live member.
	Members map[string][]Member
	// Queues has the names that have a live ticket. Their metadata is in Sessions.
	Queues map[string][]Entry
	// States has the values of the requested slot by name.
	States map[string]State
	// Controls has them by key, if asked for. See [ControlStore].
	Controls map[string]Control
	// Damaged has the names whose records cannot be understood.
	Damaged map[string]error
	// Recovery includes one that no session has noted in the store yet.
	Recovery Recovery
}

// SessionInfo describes a live session.
type SessionInfo struct {
	// Remaining is zero if the store cannot tell.
	Remaining time.Duration
	// Renewed is the time of the latest keep-alive, in a listing of a store that can tell only that.
	Renewed  time.Time
	Metadata map[string]string
}

// Breaker is a [Backend] that lets an operator free a lease by force.
type Breaker interface {
	// Break frees the lease if a live session holds it with that token, and
	// otherwise changes nothing. The holder's next keep-alive no longer lists
	// it, and the name's next token is higher. The token may also be a share's.
	Break(ctx context.Context, req BreakRequest) (BreakResult, error)
}

// BreakRequest names the grant to end.
type BreakRequest struct {
	Lease Lease
	// Reserve keeps exclusion. The holder loses the lease all the same, but the name
	// passes to a placeholder session. That lasts until the holder releases the lease,
	// and otherwise as long as any keep-alive that listed it has promised. Breaking
	// the placeholder's lease with Reserve changes nothing, and answers alike.
	//
	// A share is only marked as [Ticket.Revoked]. Its holder gives it up when it hears of that.
	Reserve bool
}

// BreakResult says what Break did.
type BreakResult struct {
	Freed bool
	// Unguarded is set if the store could not compare the token and free the
	// lease in one atomic step.
	Unguarded bool
	// ReservedBy is the id of the placeholder session, as [Backend.Holders] shows it.
	ReservedBy string
}
