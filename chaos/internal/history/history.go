// Package history is the record of a fault run. Workers and the harness write it,
// and the checker needs nothing else to judge the run.
package history

import (
	"cmp"
	"fmt"
	"time"
)

// Kind says what an [Event] is about.
type Kind string

// What workers report.
const (
	// Started says that the process is ready for signals.
	Started Kind = "started"
	// Connected says that the process has opened its first session.
	Connected Kind = "connected"
	// Seen says that the term was valid at some instant from Since to At, and that
	// it claimed to stay so until Until at least.
	Seen Kind = "seen"
	// Queued says that a read from Since to At showed the worker in the store's queue, while
	// it still waited for the term. The ticket had been there for Waited.
	Queued Kind = "queued"
	// Yielded says that the term's work is returning while the term is valid, so
	// the lease may be released from now on.
	Yielded Kind = "yielded"
	// Offered comes before a checkpoint with the value Mark is sent.
	Offered Kind = "offered"
	// Stored says that the store acknowledged Mark.
	Stored Kind = "stored"
	// Loaded says that a read which began at Since gave Mark, or zero for none.
	Loaded Kind = "loaded"
	// Ran says that Attempt at Tick has begun.
	Ran Kind = "ran"
	// Moved says that a handover or a drain, as Text says, has had the effect that the worker asked for.
	Moved Kind = "moved"
	// Resting says that the worker wants no name any more, but keeps its session.
	Resting Kind = "resting"
)

// What the harness reports.
const (
	// Counted says that the name's fenced counter accepted Value.
	Counted Kind = "counted"
	// Fenced says that the counter refused a stale token.
	Fenced Kind = "fenced"
	// Fault says that the fault Text was in force from Since to At, on Worker or,
	// if there is none, on the store. For one that is meant to lose writes, Value is
	// the number of names whose last checkpoint it took.
	Fault Kind = "fault"
	// Forgetful says that from Since to At the store may have lost what it acknowledged.
	Forgetful Kind = "forgetful"
	// Calm says that no fault is in force, and that none comes until all is at work.
	Calm Kind = "calm"
	// Failed says, in Text, how a worker ended or hung without being told to.
	Failed Kind = "failed"
	// Census lists, in Left, what the store still shows once all workers rest.
	Census Kind = "census"
)

// The moves that an operator makes.
const (
	Handover = "handover"
	Drain    = "drain"
	Resize   = "resize"
)

// Event is one line of the history. Times are on the host's monotonic clock.
type Event struct {
	Kind  Kind          `json:"kind"`
	At    time.Duration `json:"at"`
	Since time.Duration `json:"since,omitzero"`
	Until time.Duration `json:"until,omitzero"`

	Worker string `json:"worker,omitzero"`
	// Term tells terms apart without trusting their tokens.
	Term  string `json:"term,omitzero"`
	Name  string `json:"name,omitzero"`
	Token int64  `json:"token,omitzero"`
	// Born is when the worker was handed the term. From it the harness tells the Era,
	// which counts the times that the store had been rebuilt before the grant.
	Born time.Duration `json:"born,omitzero"`
	Era  int           `json:"era,omitzero"`
	// Shared and Limit are what the term was asked for with.
	Shared bool `json:"shared,omitzero"`
	Limit  int  `json:"limit,omitzero"`
	// Partitions is the count that the worker had, in the group that is resized.
	Partitions int `json:"partitions,omitzero"`
	// Asked is no later than any request that may have won the term. Only locks set it.
	Asked  time.Duration `json:"asked,omitzero"`
	Waited time.Duration `json:"waited,omitzero"`

	Mark    Mark      `json:"mark,omitzero"`
	Value   int64     `json:"value,omitzero"`
	Tick    time.Time `json:"tick,omitzero"`
	Attempt int       `json:"attempt,omitzero"`
	Text    string    `json:"text,omitzero"`
	Left    []string  `json:"left,omitzero"`
}

// Sequence is a name in one era. Only tokens of one sequence can be compared.
type Sequence struct {
	Name string
	Era  int
}

// Sequence is the one that the event's token belongs to.
func (e Event) Sequence() Sequence { return Sequence{e.Name, e.Era} }

// Mark is the value of a checkpoint: its writer's token, and its number in that term.
type Mark struct {
	Token int64 `json:"token"`
	Seq   int64 `json:"seq"`
}

// Compare orders marks as they were written.
func (m Mark) Compare(other Mark) int {
	return cmp.Or(cmp.Compare(m.Token, other.Token), cmp.Compare(m.Seq, other.Seq))
}

func (m Mark) String() string {
	if m == (Mark{}) {
		return "nothing"
	}
	return fmt.Sprintf("write %d of token %d", m.Seq, m.Token)
}

// Only returns the events of one kind.
func Only(kind Kind, events []Event) (chosen []Event) {
	for _, e := range events {
		if e.Kind == kind {
			chosen = append(chosen, e)
		}
	}
	return chosen
}
