package metrics

import (
	"sync"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/names"
)

var (
	states  = []simba.SessionState{simba.SessionOpening, simba.SessionLive, simba.SessionSuspended, simba.SessionClosed}
	kinds   = []simba.Kind{simba.KindElection, simba.KindLock, simba.KindGroup}
	reasons = []simba.Reason{
		simba.ReasonStopped, simba.ReasonSteppedDown, simba.ReasonDeadlinePassed, simba.ReasonSessionExpired, simba.ReasonTakenOver,
	}
)

// How a wait for a lock ended.
const acquired, gaveUp = "acquired", "gave_up"

type revocation struct {
	reason simba.Reason
	kind   simba.Kind
}

// Recorder keeps what a client's events have told.
type Recorder struct {
	client  *simba.Client
	observe Observer

	mu          sync.Mutex
	revocations map[revocation]int
	lateLosses  int
	renewals    Timer
	waits       map[string]*Timer
	// roles are by the name of the election, group or partition. All locks share the empty one.
	roles map[string]*role
}

// Observer is told of each duration that a timer takes.
type Observer func(f *Family, d time.Duration, labels ...string)

// NewRecorder subscribes to a client's events, until stop is called. The observer may be nil.
func NewRecorder(client *simba.Client, observe Observer) (r *Recorder, stop func()) {
	r = &Recorder{
		client: client, observe: observe,
		revocations: map[revocation]int{}, roles: map[string]*role{}, waits: map[string]*Timer{acquired: {}, gaveUp: {}},
	}
	return r, client.Subscribe(r.record)
}

func (r *Recorder) time(f *Family, t *Timer, e simba.Event, labels ...string) {
	if t.record(e.Time, e.Duration); r.observe != nil {
		r.observe(f, e.Duration, labels...)
	}
}

func (r *Recorder) role(name string) *role {
	if r.roles[name] == nil {
		r.roles[name] = newRole()
	}
	return r.roles[name]
}

func (r *Recorder) record(e simba.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch name := roleName(e); e.Type {
	case simba.EventSessionRenewed:
		r.time(renewals, &r.renewals, e)
	case simba.EventElected:
		if e.Kind == simba.KindLock {
			r.time(lockWaits, r.waits[acquired], e, acquired)
		}
	case simba.EventWaitAbandoned:
		r.time(lockWaits, r.waits[gaveUp], e, gaveUp)
	case simba.EventRevoked:
		r.revocations[revocation{e.Reason, e.Kind}]++
		if role := r.roles[name]; role != nil {
			delete(role.calendars, e.Name)
		}
	case simba.EventLostBeforeRelease:
		r.lateLosses++
	case simba.EventWorkCompleted:
		r.time(work, r.role(name).work[e.Outcome], e, name, string(e.Outcome))
		if e.Kind == simba.KindGroup && e.Partition < names.MaxListedPartitions {
			r.time(work, r.role(e.Name).work[e.Outcome], e, e.Name, string(e.Outcome))
		}
	case simba.EventTickScheduled, simba.EventTicksMissed:
		r.role(name).record(e)
	}
}

func roleName(e simba.Event) string {
	if e.Kind == simba.KindElection {
		return e.Name
	}
	return e.Group
}

// Scrape gives every series, and never calls the store.
func (r *Recorder) Scrape() []Sample {
	r.mu.Lock()
	defer r.mu.Unlock()
	var m samples
	s := r.client.Snapshot()
	for _, state := range states {
		m.add(sessionState, oneIf(state == s.Session.State), string(state))
	}
	m.add(locksHeld, float64(s.LocksHeld))
	m.add(droppedEvents, float64(s.DroppedEvents))
	m.add(lateLosses, float64(r.lateLosses))
	m.addTimer(renewals, &r.renewals)
	for outcome, t := range r.waits {
		m.addTimer(lockWaits, t, outcome)
	}
	for _, kind := range kinds {
		for _, reason := range reasons {
			m.add(revocations, float64(r.revocations[revocation{reason, kind}]), string(reason), string(kind))
		}
	}

	// leads has the names of the series of leadership, which an election and a partition may share.
	running, leads, tokens := map[string]bool{"": true}, map[string]bool{}, map[string]int64{}
	for _, e := range s.Elections {
		leads[e.Name], tokens[e.Name] = true, e.Token
	}
	for _, g := range s.Groups {
		running[g.Name] = true
		for partition := range min(g.Partitions, names.MaxListedPartitions) {
			leads[names.Partition(g.Name, partition)] = true
		}
		for _, held := range g.Held {
			tokens[names.Partition(g.Name, held.Partition)] = held.Token
		}
		m.add(partitions, float64(g.Partitions), g.Name)
		m.add(partitionsHeld, float64(len(g.Held)), g.Name)
	}
	for name := range leads {
		m.add(leadership, oneIf(tokens[name] > 0), name)
	}
	for name, role := range r.roles {
		role.collect(&m, name, tokens)
		if !running[name] && !leads[name] {
			delete(r.roles, name) // it has now been scraped for the last time
		}
	}
	return m
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
