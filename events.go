package simba

import (
	"log/slog"
	"time"

	"github.com/simba-go/simba/internal/engine"
	"github.com/simba-go/simba/internal/names"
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

	// EventRecoveryBegan says that the store grants nothing for Duration, because it
	// may have lost writes. Err is a [*RecoveringError]. Terms that survived go on.
	EventRecoveryBegan EventType = "recovery_began"
	// EventRecoveryEnded is the end of that wait.
	EventRecoveryEnded EventType = "recovery_ended"

	// EventElected is the start of a term of any kind. For a lock it sets Duration, the wait.
	EventElected EventType = "elected"
	// EventRevoked is its end, and sets Reason.
	EventRevoked EventType = "revoked"
	// EventLostBeforeRelease follows the EventRevoked of a term that seemed to end in
	// good order, but whose release found it lost. It sets the true Reason.
	EventLostBeforeRelease EventType = "lost_before_release"
	// EventAcquireFailed sets Err, the store's. A name that is held is no failure.
	EventAcquireFailed EventType = "acquire_failed"
	// EventReentered says that work has asked for a lock on the name of its own term.
	EventReentered EventType = "reentered"
	// EventWaitAbandoned says that a wait for a lock, or its one attempt, ended without it. It
	// sets Duration and Err.
	EventWaitAbandoned EventType = "wait_abandoned"
	// EventWorkStarted sets, on a calendar, Tick.
	EventWorkStarted EventType = "work_started"
	// EventWorkTimedOut says that a run is still going at its timeout, Duration, and has been cancelled.
	EventWorkTimedOut EventType = "work_timed_out"
	// EventHealthCheckFailed sets Err, for each failure of [WithHealthCheck].
	EventHealthCheckFailed EventType = "health_check_failed"
	// EventWorkCompleted sets Outcome, Duration, Err and, on a calendar, Tick.
	EventWorkCompleted EventType = "work_completed"
	// EventDrainTimeout says that the work of a term did not return in time.
	EventDrainTimeout EventType = "drain_timeout"
	// EventTokenFell says, in Err, that the store granted a token no higher than
	// an earlier one, and so has lost data.
	EventTokenFell EventType = "token_fell"
	// EventGroupMismatch says, in Err, that this node stays out of a group that works with another
	// count of partitions, or that an older node works with another. Name is the group's. A JVM node's count cannot be known.
	EventGroupMismatch EventType = "group_mismatch"

	// EventTickScheduled says that the leader waits for Tick, and sets LastSuccess.
	EventTickScheduled EventType = "tick_scheduled"
	// EventTicksMissed says that Missed ticks, from FirstMissed to Tick, will not run.
	// Err matches [ErrTickInDoubt] if some of them may have run already.
	EventTicksMissed EventType = "ticks_missed"
	// EventTickInterrupted says that a drain cut Tick off, or that an earlier
	// leader claimed it and did not record its end. Err matches [ErrTickInDoubt] if
	// the store may have lost such a claim.
	EventTickInterrupted EventType = "tick_interrupted"
	// EventScheduleFailed says, in Err, why the run record cannot be read or written.
	EventScheduleFailed EventType = "schedule_failed"
	// EventScheduleWarning says, in Err, that this node's clock is far ahead of the
	// store's or behind the run record, or that the record was written under
	// another schedule.
	EventScheduleWarning EventType = "schedule_warning"

	// EventPaused says that the node has heard of a job's pause. Err is set if that is
	// because the job's control cannot be understood.
	EventPaused EventType = "paused"
	// EventResumed says that it has heard of [Job.Resume].
	EventResumed EventType = "resumed"
	// EventHandover says that a term is given up for [Election.Handover].
	EventHandover EventType = "handover"
	// EventHostDrained says that the node has heard of [Client.Drain] for its host.
	EventHostDrained EventType = "host_drained"
	// EventHostUndrained is the end of that.
	EventHostUndrained EventType = "host_undrained"
	// EventKeptWhileDrained says that no other node can take an election or a group over.
	EventKeptWhileDrained EventType = "kept_while_drained"
	// EventControlFailed says, in Err, why controls cannot be read or written. No election or
	// partition begins a term until they can be read.
	EventControlFailed EventType = "control_failed"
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
	// Shared is set for a term of a shared lock or a semaphore.
	Shared bool
	// Group is set for [KindGroup]. Partition is then -1 if the event concerns the whole group.
	Group     string
	Partition int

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

	// runLevel is that at which a scheduled run's start and end are logged, and nil for other work.
	runLevel slog.Leveler
	_        [0]func() // Events do not compare, so that any field can be added.
}

var eventTypes = [...]EventType{
	engine.SessionOpened:      EventSessionOpened,
	engine.SessionFailed:      EventSessionFailed,
	engine.SessionRenewed:     EventSessionRenewed,
	engine.SessionSuspended:   EventSessionSuspended,
	engine.SessionEnded:       EventSessionExpired,
	engine.SessionClosed:      EventSessionClosed,
	engine.TermBegan:          EventElected,
	engine.TermEnded:          EventRevoked,
	engine.AcquireFailed:      EventAcquireFailed,
	engine.DrainTimedOut:      EventDrainTimeout,
	engine.TokenFell:          EventTokenFell,
	engine.GroupMismatch:      EventGroupMismatch,
	engine.RecoveryBegan:      EventRecoveryBegan,
	engine.RecoveryEnded:      EventRecoveryEnded,
	engine.LossFoundAtRelease: EventLostBeforeRelease,
	engine.Paused:             EventPaused,
	engine.Resumed:            EventResumed,
	engine.HandoverAsked:      EventHandover,
	engine.HostDrained:        EventHostDrained,
	engine.HostUndrained:      EventHostUndrained,
	engine.KeptWhileDrained:   EventKeptWhileDrained,
	engine.ControlFailed:      EventControlFailed,
}

func eventOf(e engine.Event) Event {
	event := Event{
		Type: eventTypes[e.Kind], Session: e.Session, Name: e.Name, Kind: kinds[e.Role],
		Token: e.Token, Shared: e.Shared, Reason: reasons[e.Reason], Duration: e.Latency, Err: e.Err,
	}
	if e.Role == engine.Group {
		if event.Group, event.Partition = e.Name, -1; e.Token != 0 || e.Kind == engine.AcquireFailed {
			event.Group, event.Partition, _ = names.CutPartition(e.Name)
		}
	}
	return event
}

// Subscribe calls listener with each later event, in order, until stop is called.
// Each listener has a queue of 4,096 events, beyond which they are dropped and
// counted, so one that is slow or panics harms nothing else.
func (c *Client) Subscribe(listener func(Event)) (stop func()) {
	return c.events.subscribe(listener)
}
