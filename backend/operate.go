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
}

// ListResult is what a store holds.
type ListResult struct {
	// Holders has the held leases by name. Their metadata is in Sessions.
	Holders map[string]Holder
	// Sessions has every live session by id, whatever the prefix.
	Sessions map[string]SessionInfo
	// Members has the groups that have a live member.
	Members map[string][]Member
	// States has the values of the requested slot by name.
	States map[string]State
	// Damaged has the names whose records cannot be understood.
	Damaged map[string]error
}

// SessionInfo describes a live session.
type SessionInfo struct {
	// Remaining is zero if the store cannot tell.
	Remaining time.Duration
	Metadata  map[string]string
}

// Breaker is a [Backend] that lets an operator free a lease by force.
type Breaker interface {
	// Break frees the lease if a live session holds it with that token, and
	// otherwise changes nothing. The holder's next keep-alive no longer lists
	// it, and the name's next token is higher.
	Break(ctx context.Context, req BreakRequest) (BreakResult, error)
}

// BreakRequest names the grant to end.
type BreakRequest struct {
	Lease Lease
}

// BreakResult says what Break did.
type BreakResult struct {
	Freed bool
	// Unguarded is set if the store could not compare the token and free the
	// lease in one atomic step.
	Unguarded bool
}
