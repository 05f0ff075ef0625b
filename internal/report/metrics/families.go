// Package metrics works out a client's metrics from its events and its snapshot, for the packages
// that export them. No label holds the name of a lock.
package metrics

// Family is one metric, under the name that Micrometer gives that of Simba 5 for the JVM.
type Family struct {
	// Name lacks the prefix "simba_", and the suffix of a counter or a timer.
	Name, Help string
	Type       Type
	Labels     []string
}

// Type classifies a [Family].
type Type uint8

// The types. A timer's values are in seconds.
const (
	Gauge Type = iota
	Counter
	Timed
)

// Families has them all.
var Families []*Family

func family(of Type, name, help string, labels ...string) *Family {
	f := &Family{Name: name, Help: help, Type: of, Labels: labels}
	Families = append(Families, f)
	return f
}

var (
	leadership     = family(Gauge, "leadership", "1 while this node leads the election or holds the partition, else 0.", "name")
	locksHeld      = family(Gauge, "locks_held", "Locks that this node holds.")
	sessionState   = family(Gauge, "session_state", "1 for the session's state, 0 for the others.", "state")
	revocations    = family(Counter, "revocations", "Terms that have ended.", "reason", "kind")
	lateLosses     = family(Counter, "lost_before_release", "Terms that seemed to end in good order, but whose release found them lost.")
	renewals       = family(Timed, "session_renew", "Latency of keep-alives.")
	work           = family(Timed, "work", "Duration of runs. Work under a lock has no name.", "name", "outcome")
	lockWaits      = family(Timed, "lock_wait", "Waits for locks.", "outcome")
	partitions     = family(Gauge, "partitions", "Partitions that this node declares for the group.", "name")
	partitionsHeld = family(Gauge, "partitions_held", "Partitions of the group that this node holds.", "name")
	lastSuccess    = family(Gauge, "job_last_success_timestamp_seconds", "When the calendar job last completed, or 0.", "name")
	due            = family(Gauge, "job_due_timestamp_seconds", "The first tick that this leader awaited since the last success.", "name")
	missedTicks    = family(Counter, "job_missed_ticks", "Ticks of the calendar job that were not run.", "name")
	droppedEvents  = family(Counter, "events_dropped", "Events that a listener was too slow for.")
)

// Sample is one series. A timer's has a Timer, and any other a Value.
type Sample struct {
	Family *Family
	Labels []string
	Value  float64
	Timer  Timer
}

type samples []Sample

func (s *samples) add(f *Family, value float64, labels ...string) {
	*s = append(*s, Sample{Family: f, Labels: labels, Value: value})
}

func (s *samples) addTimer(f *Family, t *Timer, labels ...string) {
	*s = append(*s, Sample{Family: f, Labels: labels, Timer: *t})
}
