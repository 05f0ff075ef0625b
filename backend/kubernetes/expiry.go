package kubernetes

import (
	"maps"
	"strconv"
	"sync"
	"time"
)

// longestLease stands in for a lease that cannot be read, since any shorter guess could be too short.
const longestLease = 24 * time.Hour

func durationOf(session *lease) time.Duration {
	length, err := time.ParseDuration(session.Metadata.Annotations[durationKey])
	if err != nil || length <= 0 {
		return longestLease
	}
	return length
}

// endOf gives the time, on this process's clock, at which a session is over unless it is renewed.
// Its holder counts a lease from before it sent this version, and stops sooner.
func (s *store) endOf(session *lease) time.Time {
	length, read := durationOf(session), session.read
	// Having seen one version for a whole lease is proof enough, and compares no clocks.
	end := s.sightings.first(session.id(), session.unchanged(), read.answered, length).Add(length)

	// A process that has only just started has seen nothing, and must go by stamps. It takes two
	// pairs of clocks, so that one clock that is wrong cannot end a session.
	written, renewed := session.writtenAt(), session.Spec.RenewTime.Time
	if written.IsZero() || renewed.IsZero() || read.date.IsZero() {
		return end
	}
	byServers := written.Add(time.Second + length + s.clockSkew).Sub(read.date)
	byClients := renewed.Add(length + s.clockSkew).Sub(read.sent)
	if left := max(byServers, byClients); left < end.Sub(read.sent) {
		return read.sent.Add(left)
	}
	return end
}

// sightings remembers since when this process has seen the present version of each session and reservation.
type sightings struct {
	mu   sync.Mutex
	byID map[string]sighting
	// pruneAt is the size at which old ones are dropped.
	pruneAt int
}

type sighting struct {
	version preconditions
	first   time.Time
	// useful is until when. Forgetting one can only make a wait longer.
	useful time.Time
}

func (s *sightings) first(id string, version preconditions, seen time.Time, length time.Duration) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, found := s.byID[id]; found && known.version == version {
		return known.first
	}
	if s.byID == nil {
		s.byID = map[string]sighting{}
	}
	if len(s.byID) >= s.pruneAt {
		maps.DeleteFunc(s.byID, func(_ string, old sighting) bool { return old.useful.Before(seen) })
		s.pruneAt = 2*len(s.byID) + 64
	}
	s.byID[id] = sighting{version, seen, seen.Add(length + 10*time.Minute)}
	return seen
}

func (s *sightings) forget(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byID, id)
}

// remaining is never zero, which would say that the store cannot tell.
func remaining(end time.Time) time.Duration { return max(time.Until(end), time.Millisecond) }

// number is 0 for what is no number.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
