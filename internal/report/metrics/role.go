package metrics

import (
	"math"
	"time"

	"github.com/simba-go/simba"
)

// role is what events have told of one election or group.
type role struct {
	work map[simba.Outcome]*Timer
	// calendars are by the name of the lease.
	calendars  map[string]calendar
	isCalendar bool
	missed     int
}

// calendar is how a calendar job stands under one term.
type calendar struct {
	token            int64
	lastSuccess, due time.Time
}

// newRole has every outcome from the start, so that increase() sees the first failure.
func newRole() *role {
	return &role{
		work:      map[simba.Outcome]*Timer{simba.OutcomeCompleted: {}, simba.OutcomeFailed: {}, simba.OutcomeCancelled: {}},
		calendars: map[string]calendar{},
	}
}

func (r *role) record(e simba.Event) {
	switch e.Type {
	case simba.EventTicksMissed:
		r.isCalendar = true
		r.missed += e.Missed
	case simba.EventTickScheduled:
		r.isCalendar = true
		// A tick stays due until a run succeeds.
		if known := r.calendars[e.Name]; known.token != e.Token || !known.lastSuccess.Equal(e.LastSuccess) {
			r.calendars[e.Name] = calendar{token: e.Token, lastSuccess: e.LastSuccess, due: e.Tick.Time}
		}
	}
}

// collect gives a group the times of its partition that is furthest behind. Only
// leases still held count, as the event of a term's end may have been dropped.
func (r *role) collect(m *samples, name string, tokens map[string]int64) {
	for outcome, t := range r.work {
		m.addTimer(work, t, name, string(outcome))
	}
	if r.isCalendar {
		m.add(missedTicks, float64(r.missed), name)
	}
	oldestSuccess, firstDue := math.Inf(1), math.Inf(1)
	for lease, c := range r.calendars {
		if tokens[lease] == c.token {
			oldestSuccess, firstDue = min(oldestSuccess, timestamp(c.lastSuccess)), min(firstDue, timestamp(c.due))
		}
	}
	if !math.IsInf(firstDue, 1) {
		m.add(lastSuccess, oldestSuccess, name)
		m.add(due, firstDue, name)
	}
}

func timestamp(t time.Time) float64 { return float64(max(0, t.UnixMilli())) / 1000 }
