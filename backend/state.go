package backend

import (
	"context"
	"errors"
	"time"
)

// MaxStateBytes is the largest value that a [StateStore] must take.
const MaxStateBytes = 64 << 10

// ErrStaleWrite is matched by the error of a state write that the store refused
// because of its stamp. Nothing was written.
var ErrStaleWrite = errors.New("stale write")

// StateStore is a [Session] that keeps a small value for each lease name and
// slot. A value outlives terms and sessions. If the store lacks the place for
// state, such as a table, the error matches [errors.ErrUnsupported] and says
// how to add it.
type StateStore interface {
	// ReadState needs no lease. If it follows a grant of the name to this
	// session, it sees every write that the store accepted before that grant,
	// and every one that this session has had accepted since.
	ReadState(ctx context.Context, req ReadStateRequest) (ReadStateResult, error)

	// WriteState stores a value if, in the same atomic step, this session is
	// live and holds the name with the stamp's token, and the stamp is not below
	// the stored one. Otherwise it fails with [ErrStaleWrite]. An accepted write
	// is as durable as a grant.
	WriteState(ctx context.Context, req WriteStateRequest) error
}

// Stamp orders the writes to a slot: by token, then by sequence number.
type Stamp struct {
	Token int64
	Seq   int64
}

// State is a stored value. The value is any bytes, and may be empty.
type State struct {
	Stamp Stamp
	Value []byte
}

// ReadStateRequest names a value. A slot is 1 to 32 lower-case letters.
type ReadStateRequest struct {
	Name string
	Slot string
}

// ReadStateResult holds a value, if one was ever written.
type ReadStateResult struct {
	Found bool
	State State
	// StoreTime is the store's wall clock during the call, or zero if it cannot
	// tell. Calendar schedules check the node's clock against it.
	StoreTime time.Time
}

// WriteStateRequest is a value to store.
type WriteStateRequest struct {
	Name  string
	Slot  string
	State State
}
