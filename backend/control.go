package backend

import (
	"context"
	"time"
)

// MaxControlBytes is the largest value that a [ControlStore] must take.
const MaxControlBytes = 8 << 10

// ControlStore is a [Session] that keeps controls: small records that anyone may write, such as
// that a job is paused. They belong to no session and need no lease, and the store does not
// look into their values. A store has few of them, some thousands at the most.
//
// If the store lacks the place for controls, such as a table, the error matches
// [errors.ErrUnsupported] and says how to add it.
type ControlStore interface {
	// ReadControls sees every write that was accepted before it began. It need not be atomic
	// across controls. Nodes call it once in each renew interval and after each grant of an
	// election, so finding nothing changed should cost one small request.
	ReadControls(ctx context.Context, req ReadControlsRequest) (ReadControlsResult, error)

	// WriteControl stores or removes a control if, in the same atomic step, the request
	// [WriteControlRequest.Follows] the stored version. Otherwise it fails with [ErrStaleWrite].
	// An accepted write is as durable as a grant, and sends [HintControls].
	WriteControl(ctx context.Context, req WriteControlRequest) error

	// DeleteState removes the state, in every slot, of each name that this session holds with
	// that token. If it does not hold one, that name keeps its state, and the call fails with
	// [ErrStaleWrite].
	DeleteState(ctx context.Context, req DeleteStateRequest) error
}

// Control is a stored control. Its key is 32 lower-case hex digits.
type Control struct {
	// Version is a positive number below 2^53 that the writer drew at random. It tells one
	// write from another, and has no order.
	Version int64
	Value   []byte
}

// ReadControlsRequest asks for all controls, or for one.
type ReadControlsRequest struct {
	// Key, if set, asks for that control alone. The result then needs no revision.
	Key string
	// Unless is the revision of an earlier result, or empty. While that is still the store's, the
	// result need not have the controls.
	Unless string
}

// ReadControlsResult answers a [ReadControlsRequest].
type ReadControlsResult struct {
	// Revision is not empty, and stands for all the controls: two results that have the same
	// one show the same controls, also across a restore and between sessions. It stays the
	// same while no control is written. A result during which one was written may have a
	// revision that no other has.
	Revision string
	// Controls has them by key. It may be left out if Revision is the request's Unless.
	Controls map[string]Control
	// StoreTime is the store's wall clock to within a second or two, or zero if it cannot tell.
	StoreTime time.Time
}

// WriteControlRequest is a compare-and-set on one control.
type WriteControlRequest struct {
	Key string
	// Control is what to store. One with an empty value removes the stored one, and has a version
	// all the same, from which a store may make its revision.
	Control Control
	// Replaces is the version that the writer read, or 0 for none.
	Replaces int64
}

// Follows says whether the write may replace the stored version, which is 0 if there is no
// control. A write may be repeated for as long as it is the latest.
func (r WriteControlRequest) Follows(stored int64) bool {
	return stored == r.Replaces || r.IsDone(stored)
}

// IsDone says that the stored version is what the write would leave, so that it is accepted and changes nothing.
func (r WriteControlRequest) IsDone(stored int64) bool {
	return stored == r.Control.Version || stored == 0 && len(r.Control.Value) == 0
}

// DeleteStateRequest lists up to [MaxStateBatchNames] leases.
type DeleteStateRequest struct {
	Leases []Lease
}
