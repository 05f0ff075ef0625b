package simba

import (
	"context"
	"log/slog"
	"time"
)

// repeatInterval spaces out the records of a failure that is being retried.
const repeatInterval = 10 * time.Second

var logMessages = map[EventType]string{
	EventSessionOpened:     "session opened",
	EventSessionFailed:     "cannot open a session; trying again",
	EventSessionRenewed:    "session recovered",
	EventSessionSuspended:  "keep-alive failed; trying again",
	EventSessionExpired:    "session lost",
	EventSessionClosed:     "session closed",
	EventRecoveryBegan:     "waiting for the store to recover",
	EventRecoveryEnded:     "the store grants again",
	EventLostBeforeRelease: "term was lost before its release",
	EventElected:           "term began",
	EventRevoked:           "term ended",
	EventAcquireFailed:     "acquire failed",
	EventReentered:         "work asks for a lock that it already holds, and may wait for itself; locks are not reentrant",
	EventWorkStarted:       "run started",
	EventWorkCompleted:     "run ended",
	EventWorkTimedOut:      "run has outlasted its timeout, and is cancelled",
	EventHealthCheckFailed: "health check failed",
	EventDrainTimeout:      "work did not return within the drain timeout",
	EventTokenFell:         "token fell",
	EventGroupMismatch:     "group members disagree",
	EventTicksMissed:       "ticks missed",
	EventTickInterrupted:   "tick interrupted",
	EventScheduleFailed:    "cannot use the run record",
	EventScheduleWarning:   "schedule warning",
	EventPaused:            "job paused",
	EventResumed:           "job resumed",
	EventHandover:          "handing over, as asked",
	EventHostDrained:       "this host is drained; it hands its work over, and takes none",
	EventHostUndrained:     "this host takes work again",
	EventKeptWhileDrained:  "kept although this host is drained, since no other node can take it",
	EventControlFailed:     "cannot use the controls",
}

// logLevel leaves out what happens for every lock.
func logLevel(e *Event) (level slog.Level, logged bool) {
	switch e.Type {
	case EventSessionOpened, EventSessionClosed, EventSessionRenewed:
		return slog.LevelDebug, true
	case EventRecoveryEnded, EventPaused, EventResumed, EventHandover, EventHostDrained, EventHostUndrained:
		return slog.LevelInfo, true
	case EventTickScheduled, EventWaitAbandoned:
		return 0, false
	case EventWorkStarted, EventWorkCompleted:
		if e.runLevel != nil && e.Outcome != OutcomeFailed {
			return e.runLevel.Level(), true
		}
		// Do returns its work's error, but panics again without the first stack.
		_, panicked := e.Err.(*panicError) //nolint:errorlint // it is never wrapped here
		return slog.LevelError, e.Outcome == OutcomeFailed && (e.Kind != KindLock || panicked)
	case EventElected, EventRevoked:
		if e.Reason != "" && e.Reason != ReasonStopped && e.Reason != ReasonSteppedDown {
			return slog.LevelWarn, true
		}
		return slog.LevelInfo, e.Kind != KindLock
	case EventTokenFell, EventScheduleFailed:
		return slog.LevelError, true
	}
	return slog.LevelWarn, true
}

// eventLog writes events to a logger, one at a time.
type eventLog struct {
	logger   *slog.Logger
	troubled bool // the session's last record was a warning
	lastOf   map[EventType]time.Time
}

func newEventLog(logger *slog.Logger) *eventLog {
	return &eventLog{logger: logger, lastOf: map[EventType]time.Time{}}
}

func (l *eventLog) write(e Event) {
	level, _ := logLevel(&e)
	switch e.Type {
	case EventSessionOpened, EventSessionRenewed:
		if l.troubled {
			level, l.troubled = slog.LevelInfo, false
			clear(l.lastOf)
		} else if e.Type == EventSessionRenewed {
			return
		}
	case EventSessionSuspended, EventSessionExpired:
		l.troubled = true
	case EventSessionFailed, EventAcquireFailed, EventScheduleFailed, EventControlFailed:
		l.troubled = l.troubled || e.Type == EventSessionFailed
		if e.Time.Sub(l.lastOf[e.Type]) < repeatInterval {
			return
		}
		l.lastOf[e.Type] = e.Time
	}
	message := logMessages[e.Type]
	if e.Outcome == OutcomeFailed {
		message = "work failed"
	}
	l.logger.LogAttrs(context.Background(), level, "simba: "+message, logAttrs(&e)...)
}

func logAttrs(e *Event) []slog.Attr {
	var attrs []slog.Attr
	add := func(set bool, attr slog.Attr) {
		if set {
			attrs = append(attrs, attr)
		}
	}
	add(e.Name != "", slog.String("name", e.Name))
	add(e.Token != 0, slog.Int64("token", e.Token))
	add(e.Name == "" && e.Session != "", slog.String("session", e.Session))
	add(e.Reason != "", slog.String("reason", string(e.Reason)))
	add(e.Missed != 0, slog.Int("missed", e.Missed))
	add(e.Missed != 0, slog.Time("first", e.FirstMissed))
	add(!e.Tick.Time.IsZero(), slog.Time("tick", e.Tick.Time))
	add(e.Tick.Attempt != 0, slog.Int("attempt", e.Tick.Attempt))
	add(e.Tick.Triggered, slog.Bool("triggered", true))
	add(e.Outcome != "", slog.String("outcome", string(e.Outcome)))
	add(e.Outcome != "" || e.Type == EventWorkTimedOut, slog.Duration("duration", e.Duration.Round(time.Millisecond)))
	add(e.Err != nil, slog.Any("error", e.Err))
	return attrs
}
