package calendar

import (
	"errors"
	"fmt"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/records/control"
)

// Now is what a driver sees at the moment that it calls a [Turn].
type Now struct {
	Wall time.Time
	// Clock is the node's monotonic clock.
	Clock time.Duration
	// Valid says that the term still holds, and Stopping that its work should return.
	Valid, Stopping bool
	Orders          control.Orders
}

// Action is what the driver does next: first the reports, then what Kind says.
type Action struct {
	Reports []Report
	Kind    ActionKind

	Slot  string
	Delay time.Duration
	Grace time.Duration
	Write backend.WriteStateRequest
	// Vital says that without the write a tick would be lost, or a finished run would look
	// cut off. No work starts after it once the turn is stopping, so a drain timeout need not end it.
	Vital bool

	// Tick and Attempt are zero for a fixed delay or rate, unless the run has a Trigger.
	Tick    time.Time
	Attempt int
	Trigger int64

	Err error
}

// ActionKind classifies an [Action].
type ActionKind uint8

const (
	// Read reads a Slot of the name's state, and answers with [Turn.Read].
	Read ActionKind = iota + 1
	// Write waits for Delay, makes the Write, and answers with [Turn.Wrote]. It may
	// give up once the work has been told to return for Grace. If the store says that
	// the term is over, the driver ends it before it answers.
	Write
	// Admit waits for a place among a limited number of runs, or until the work should return, and
	// answers with [Turn.Admitted]. The place is kept until a run ends, or the next Sleep or Return.
	Admit
	// Run starts an Attempt at a Tick, and answers with [Turn.Ran].
	Run
	// Sleep waits for Delay, for a change of the orders or until the work should return, and answers with [Turn.Woke].
	Sleep
	// Return ends the turn, with Err.
	Return
)

// Report is something that the user should hear of.
type Report struct {
	Kind    ReportKind
	Tick    time.Time
	Attempt int
	Trigger int64
	Missed  Missed
	// At is when a run is to start, by the node's wall clock.
	At          time.Time
	Record      Record
	LastSuccess time.Time
	// WrittenAt is a reading of [Now.Clock].
	WrittenAt time.Duration
	Err       error
}

// ReportKind classifies a [Report].
type ReportKind uint8

const (
	// TickScheduled says that the leader waits for Tick, and sets At, which is sooner for a retry.
	TickScheduled ReportKind = iota + 1
	// RunPlanned sets At for a fixed delay or rate.
	RunPlanned
	// RunFound sets the Record, whose latest attempt an earlier term has ended.
	RunFound
	// TicksMissed sets Missed, whose last is Tick.
	TicksMissed
	// TickInterrupted says that nobody knows how much an Attempt at a Tick has done.
	TickInterrupted
	// StoreFailed says that a read or a write failed.
	StoreFailed
	// RecordUnusable says that this node cannot work with the record.
	RecordUnusable
	// Warning is about clocks, schedules that differ, or a missing record.
	Warning
	// WriteLost says that the store no longer has what it accepted at WrittenAt. The
	// driver passes that on to the engine.
	WriteLost
)

var (
	// ErrStopped ends a turn whose term is over, or whose work was told to return.
	ErrStopped = errors.New("stopped")
	// ErrNoTick is matched if no tick is due for a caller that wants one.
	ErrNoTick = errors.New("no tick is due")
	// ErrPaused ends the turn of a caller whose tick is not to run.
	ErrPaused = errors.New("the job is paused")
	// ErrInDoubt is matched if a tick may have run although the record does not show it.
	ErrInDoubt = errors.New("may have run already")
	// ErrStampAhead is matched by the error of [StampAhead].
	ErrStampAhead = errors.New("stored under a higher token")
)

// StampAhead is the error for stored state that no term can replace.
func StampAhead(what string, stored backend.Stamp, token int64) error {
	return backend.Refused(fmt.Errorf("the %s was %w (%d) than this term has (%d), so the store refuses to replace it; "+
		"the lease's record was deleted, or the data was copied from another store; `simba doctor` says how to mend that",
		what, ErrStampAhead, stored.Token, token))
}
