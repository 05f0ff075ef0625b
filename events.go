package simba

import (
	"time"

	"github.com/simba-go/simba/internal/engine"
)

// EventType says what an [Event] is about. More types may be added.
type EventType string

// The types of event, each with the fields that it sets.
const (
	// EventSessionOpened sets Duration, the latency.
	EventSessionOpened EventType = "session_opened"
	// EventSessionFailed is an attempt to open a session that failed with Err.
	EventSessionFailed EventType = "session_failed"
	// EventSessionRenewed sets Duration, the keep-alive's latency.
	EventSessionRenewed EventType = "session_renewed"
	// EventSessionSuspended is the first of a run of keep-alives that failed, with Err.
	EventSessionSuspended EventType = "session_suspended"
	// EventSessionExpired sets Reason and Err. Every term ends with the session.
	EventSessionExpired EventType = "session_expired"
	// EventSessionClosed is the end of a shutdown.
	EventSessionClosed EventType = "session_closed"

	// EventElected is the start of a term of any kind.
	EventElected EventType = "elected"
	// EventRevoked is its end, and sets Reason.
	EventRevoked EventType = "revoked"
	// EventAcquireFailed sets Err, the store's. A name that is held is no failure.
	EventAcquireFailed EventType = "acquire_failed"
	// EventWorkCompleted sets Outcome, Duration, Err and, on a calendar, Tick.
	EventWorkCompleted EventType = "work_completed"
	// EventDrainTimeout says that the work of a term did not return in time.
	EventDrainTimeout EventType = "drain_timeout"
	// EventTokenFell says, in Err, that the store granted a token no higher than
	// an earlier one, and so has lost data.
	EventTokenFell EventType = "token_fell"
	// EventGroupMismatch says, in Err, which member does not declare our count of
	// partitions. Name is the group's.
	EventGroupMismatch EventType = "group_mismatch"

	// EventTickScheduled says that the leader waits for Tick, and sets LastSuccess.
	EventTickScheduled EventType = "tick_scheduled"
	// EventTicksMissed says that Missed ticks, from FirstMissed to Tick, will not run.
	EventTicksMissed EventType = "ticks_missed"
	// EventTickInterrupted says that a drain cut Tick off, or that an earlier
	// leader claimed it and did not record its end.
	EventTickInterrupted EventType = "tick_interrupted"
	// EventScheduleFailed says, in Err, why the run record cannot be read or written.
	EventScheduleFailed EventType = "schedule_failed"
	// EventScheduleWarning says, in Err, that this node's clock is far ahead of the
	// store's or behind the run record, or that the record was written under
	// another schedule.
	EventScheduleWarning EventType = "schedule_warning"
)

// Event is something that happened in a client. Events are for logs and metrics:
// they arrive late and may be dropped, so only a [Term] says what is held.
type Event struct {
	Type EventType
	Time time.Time
	// Session is empty while there is none.
	Session string

	// Name, Kind and Token are set where the event concerns a lease or a term.
	Name  string
	Kind  Kind
	Token int64

	Reason   Reason
	Outcome  Outcome
	Duration time.Duration
	Err      error

	Tick Tick
	// LastSuccess is when the job last completed on any node, or zero.
	LastSuccess time.Time
	FirstMissed time.Time
	// Missed is counted up to 100,000.
	Missed int

	_ [0]func() // Events do not compare, so that any field can be added.
}

var eventTypes = [...]EventType{
	engine.SessionOpened:    EventSessionOpened,
	engine.SessionFailed:    EventSessionFailed,
	engine.SessionRenewed:   EventSessionRenewed,
	engine.SessionSuspended: EventSessionSuspended,
	engine.SessionEnded:     EventSessionExpired,
	engine.SessionClosed:    EventSessionClosed,
	engine.TermBegan:        EventElected,
	engine.TermEnded:        EventRevoked,
	engine.AcquireFailed:    EventAcquireFailed,
	engine.DrainTimedOut:    EventDrainTimeout,
	engine.TokenFell:        EventTokenFell,
	engine.GroupMismatch:    EventGroupMismatch,
}

func eventOf(e engine.Event) Event {
	return Event{
		Type: eventTypes[e.Kind], Session: e.Session, Name: e.Name, Kind: kinds[e.Role],
		Token: e.Token, Reason: reasons[e.Reason], Duration: e.Latency, Err: e.Err,
	}
}

// Subscribe calls listener with each later event, in order, until stop is called.
// Each listener has a queue of 4,096 events, beyond which they are dropped and
// counted, so one that is slow or panics harms nothing else.
func (c *Client) Subscribe(listener func(Event)) (stop func()) {
	return c.events.subscribe(listener)
}
