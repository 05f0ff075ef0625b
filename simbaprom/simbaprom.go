// Package simbaprom exports a client's metrics to Prometheus, under the names that
// Micrometer gives those of Simba 5 for the JVM. docs/monitoring.md lists them, and
// alerts.yml in this directory has alert rules.
//
// No label holds the name of a lock or the number of a partition, so the series
// follow the elections and groups that are running.
package simbaprom

import (
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/simba-go/simba"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("simba_"+name, help, labels, nil)
}

var (
	leadership     = describe("leadership", "1 while this node leads the election, else 0.", "name")
	locksHeld      = describe("locks_held", "Locks that this node holds.")
	sessionState   = describe("session_state", "1 for the session's state, 0 for the others.", "state")
	revocations    = describe("revocations_total", "Terms that have ended.", "reason", "kind")
	renewSeconds   = describe("session_renew_seconds", "Latency of keep-alives.")
	renewMax       = describe("session_renew_seconds_max", "The slowest recent keep-alive.")
	workSeconds    = describe("work_seconds", "Duration of runs. Work under a lock has no name.", "name", "outcome")
	workMax        = describe("work_seconds_max", "The longest recent run.", "name", "outcome")
	partitions     = describe("partitions", "Partitions that this node declares for the group.", "name")
	partitionsHeld = describe("partitions_held", "Partitions of the group that this node holds.", "name")
	lastSuccess    = describe("job_last_success_timestamp_seconds", "When the calendar job last completed, or 0.", "name")
	due            = describe("job_due_timestamp_seconds", "The first tick that this leader awaited since the last success.", "name")
	missedTicks    = describe("job_missed_ticks_total", "Ticks of the calendar job that were not run.", "name")
	droppedEvents  = describe("events_dropped_total", "Events that a listener was too slow for.")

	states  = []simba.SessionState{simba.SessionOpening, simba.SessionLive, simba.SessionSuspended, simba.SessionClosed}
	kinds   = []simba.Kind{simba.KindElection, simba.KindLock, simba.KindGroup}
	reasons = []simba.Reason{
		simba.ReasonStopped, simba.ReasonSteppedDown, simba.ReasonDeadlinePassed, simba.ReasonSessionExpired, simba.ReasonTakenOver,
	}
)

type revocation struct {
	reason simba.Reason
	kind   simba.Kind
}

type collector struct {
	client *simba.Client

	mu          sync.Mutex
	revocations map[revocation]int
	renewals    timer
	// roles are by the name of the election or group. All locks share the empty one.
	roles map[string]*role
}

// New returns a collector for a client. A scrape never calls the store. For a nil
// client, as when Simba is switched off, it collects nothing.
//
// Call New before starting the client's work. The session, leadership, lock and
// partition gauges are read at each scrape, but the rest comes from events, and
// those before the call are not seen.
//
// To register several clients, tell them apart with [prometheus.WrapRegistererWith].
func New(client *simba.Client) prometheus.Collector {
	c := &collector{client: client, revocations: map[revocation]int{}, roles: map[string]*role{}}
	if client != nil {
		client.Subscribe(c.hear)
	}
	return c
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		leadership, locksHeld, sessionState, revocations, renewSeconds, renewMax, workSeconds, workMax,
		partitions, partitionsHeld, lastSuccess, due, missedTicks, droppedEvents,
	} {
		out <- desc
	}
}

func (c *collector) hear(e simba.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch e.Type {
	case simba.EventSessionRenewed:
		c.renewals.record(e.Time, e.Duration)
	case simba.EventRevoked:
		c.revocations[revocation{e.Reason, e.Kind}]++
		if r := c.roles[roleName(e)]; r != nil {
			delete(r.calendars, e.Name)
		}
	case simba.EventWorkCompleted, simba.EventTickScheduled, simba.EventTicksMissed:
		name := roleName(e)
		if c.roles[name] == nil {
			c.roles[name] = newRole()
		}
		c.roles[name].hear(e)
	}
}

func roleName(e simba.Event) string {
	switch e.Kind {
	case simba.KindElection:
		return e.Name
	case simba.KindGroup:
		return e.Name[:max(0, strings.LastIndexByte(e.Name, '.'))]
	}
	return ""
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	if c.client == nil {
		return
	}
	// Sending can block, and events must not wait for it.
	for _, metric := range c.scrape() {
		out <- metric
	}
}

func (c *collector) scrape() (m metrics) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.client.Snapshot()
	for _, state := range states {
		m.gauge(sessionState, oneIf(state == s.Session.State), string(state))
	}
	m.gauge(locksHeld, float64(s.LocksHeld))
	m.counter(droppedEvents, float64(s.DroppedEvents))
	m.timer(renewSeconds, renewMax, &c.renewals)
	for _, kind := range kinds {
		for _, reason := range reasons {
			m.counter(revocations, float64(c.revocations[revocation{reason, kind}]), string(reason), string(kind))
		}
	}
	running, tokens := map[string]bool{"": true}, map[string]int64{}
	for _, e := range s.Elections {
		running[e.Name], tokens[e.Name] = true, e.Token
		m.gauge(leadership, oneIf(e.Token > 0), e.Name)
	}
	for _, g := range s.Groups {
		running[g.Name] = true
		for _, held := range g.Held {
			tokens[g.Name+"."+strconv.Itoa(held.Partition)] = held.Token
		}
		m.gauge(partitions, float64(g.Partitions), g.Name)
		m.gauge(partitionsHeld, float64(len(g.Held)), g.Name)
	}
	for name, r := range c.roles {
		r.collect(&m, name, tokens)
		if !running[name] {
			delete(c.roles, name) // it has now been scraped for the last time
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

type metrics []prometheus.Metric

func (m *metrics) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	*m = append(*m, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...))
}

func (m *metrics) counter(desc *prometheus.Desc, value float64, labels ...string) {
	*m = append(*m, prometheus.MustNewConstMetric(desc, prometheus.CounterValue, value, labels...))
}
