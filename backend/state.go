package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// MaxStateBytes is the largest value that a [StateStore] must take. It may refuse
// a write after which the slots of one name hold more than twice that.
const MaxStateBytes = 64 << 10

// ErrStaleWrite is matched by the error of a write that the store refused because
// of its stamp or, for a control, its version. Nothing was written.
var ErrStaleWrite = errors.New("stale write")

// StampConflictError matches [ErrStaleWrite]. It says that the session does hold
// the lease, and that only the stored stamp stands in the way.
type StampConflictError struct {
	// Stored is zero if the slot is empty.
	Stored Stamp
}

func (e *StampConflictError) Error() string {
	return fmt.Sprintf("%v: the stored value has the token %d and the sequence number %d", ErrStaleWrite, e.Stored.Token, e.Stored.Seq)
}

// Is matches [ErrStaleWrite].
func (e *StampConflictError) Is(target error) bool { return target == ErrStaleWrite }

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
	// live and holds the name with the stamp's token, and the request
	// [WriteStateRequest.Follows] the stored stamp. Otherwise it fails with
	// [ErrStaleWrite], and if only the latter is untrue, with a [*StampConflictError].
	// An accepted write is as durable as a grant. On a store that expires nothing, a write
	// may land after the session's time has run out, but never after the name's next grant.
	WriteState(ctx context.Context, req WriteStateRequest) error
}

// Stamp orders the writes to a slot: by token, then by sequence number.
type Stamp struct {
	Token int64
	Seq   int64
}

// Compare is negative if s is the earlier stamp, and positive if it is the later.
func (s Stamp) Compare(other Stamp) int {
	return cmp.Or(cmp.Compare(s.Token, other.Token), cmp.Compare(s.Seq, other.Seq))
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
	// Replaces, if set, makes the write a compare-and-set on the stored stamp. The
	// zero stamp stands for an empty slot.
	Replaces *Stamp
}

// Follows says whether the write may replace a value with the stored stamp, which is
// zero for an empty slot. No stamp may fall, and a write may always be repeated.
func (r WriteStateRequest) Follows(stored Stamp) bool {
	order := r.State.Stamp.Compare(stored)
	return order == 0 || order > 0 && (r.Replaces == nil || *r.Replaces == stored)
}
