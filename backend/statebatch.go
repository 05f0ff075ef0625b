package backend

import "context"

// The most that one call of a [StateBatcher] is given: names, and bytes of values to write.
const (
	MaxStateBatchNames = 256
	MaxStateBatchBytes = 1 << 20
)

// StateBatcher is a [StateStore] that serves many names in a few round trips. Its
// methods are short cuts: they may leave any name out, and the client then asks for that
// one alone, which says what is wrong. They should not wait for one name's lock.
//
// A decorator that replaces the StateStore gets every call singly, unless it has these too.
type StateBatcher interface {
	StateStore
	// ReadStates is ReadState for each name.
	ReadStates(ctx context.Context, req ReadStatesRequest) (ReadStatesResult, error)
	// WriteStates is WriteState for each write. They need not be atomic together.
	WriteStates(ctx context.Context, req WriteStatesRequest) (WriteStatesResult, error)
}

// ReadStatesRequest names one slot of many leases.
type ReadStatesRequest struct {
	Names []string
	Slot  string
}

// ReadStatesResult answers a [ReadStatesRequest].
type ReadStatesResult struct {
	// Results has an entry for each name that was read, found or not.
	Results map[string]ReadStateResult
}

// WriteStatesRequest has writes to one slot of different names. No value is over [MaxStateBytes].
type WriteStatesRequest struct {
	Writes []WriteStateRequest
}

// WriteStatesResult answers a [WriteStatesRequest].
type WriteStatesResult struct {
	// Accepted has the names whose writes are stored, in any order. Of the others, any that
	// WriteState would have accepted may be stored too.
	Accepted []string
}
