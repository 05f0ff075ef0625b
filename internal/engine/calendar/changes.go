package calendar

import (
	"fmt"
	"time"
)

// switchFrom gives the record to go by if it was written under another schedule. This node's
// counts from when the node first had it, and catches a tick up only if the other schedule is
// owed a run too. So nodes that disagree, and lead in turn, do not each run theirs.
func (t *Turn) switchFrom(record Record, now time.Time) Record {
	plan := t.job.Plan
	if record.Settled.IsZero() || plan.Disagreement(record) == nil {
		return record
	}
	now = now.UTC().Truncate(time.Millisecond).Add(-plan.Offset)
	owed, from := record.NextTick, later(record.Settled, t.clocks.at(t.job.Started).UTC().Truncate(time.Millisecond).Add(-plan.Offset))
	if from.After(now) {
		from = later(record.Settled, now)
	}
	justBefore := owed.Add(-time.Millisecond)
	switch {
	case !due(owed, now):
		if missed := between(plan.Calendar, from, now); missed.Count > 0 {
			t.report(Report{Kind: TicksMissed, Tick: missed.Last, Missed: missed, Err: changedFrom(record)})
		}
		from = later(from, now)
	case next(plan.Calendar, justBefore).Equal(owed):
		from = later(record.Settled, justBefore) // Both schedules have that tick.
	case Latest(plan.Calendar, from, now).IsZero():
		t.report(Report{Kind: TicksMissed, Tick: owed, Missed: Missed{First: owed, Last: owed, Count: 1}, Err: changedFrom(record)})
	}
	record.Settled = from
	return record
}

func changedFrom(r Record) error { return fmt.Errorf("the schedule was %q until now", r.Schedule) }
