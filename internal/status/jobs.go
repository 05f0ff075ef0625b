package status

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/calendar"
)

// overdueAfter leaves room for clocks that differ, and for the callers of once.
const overdueAfter = time.Minute

// Job is the last run of a calendar schedule. What is not known is nil: all but
// the next tick before the first run, and the duration of one with no recorded end.
type Job struct {
	Name           string            `json:"name"`
	LastTick       *time.Time        `json:"lastTick"`
	Attempt        *int              `json:"attempt"`
	Outcome        *calendar.Outcome `json:"outcome"`
	DurationMillis *int64            `json:"durationMillis"`
	Host           *string           `json:"host"`
	NextTick       *time.Time        `json:"nextTick"`
	Schedule       string            `json:"-"`
	LastSuccess    *time.Time        `json:"-"`
}

// Overdue says that the next tick is well past, and nothing runs.
func (j Job) Overdue(now time.Time) bool {
	running := j.Outcome != nil && *j.Outcome == calendar.Running
	return !running && j.NextTick != nil && now.Sub(*j.NextTick) > overdueAfter
}

// list reads the store, with the stamps of the runs that a crash cut off.
//
// A listing is not atomic, so a run that begins or ends during one looks cut off.
// Only a record that looks so twice is.
func list(ctx context.Context, store backend.Lister, name string) (backend.ListResult, map[string]backend.Stamp, error) {
	req := backend.ListRequest{Prefix: name, Slot: calendar.Slot}
	listed, err := store.List(ctx, req)
	suspects := abandoned(listed)
	if err != nil || len(suspects) == 0 {
		return listed, nil, err
	}
	listed, err = store.List(ctx, req)
	cutOff := abandoned(listed)
	maps.DeleteFunc(cutOff, func(name string, stamp backend.Stamp) bool { return suspects[name] != stamp })
	return listed, cutOff, err
}

// abandoned finds the records that say "running" although their term is over.
func abandoned(listed backend.ListResult) map[string]backend.Stamp {
	stamps := map[string]backend.Stamp{}
	for name, state := range listed.States {
		if listed.Holders[name].Token == state.Stamp.Token {
			continue
		}
		if record, err := calendar.Decode(state.Value); err == nil && record.Outcome == calendar.Running {
			stamps[name] = state.Stamp
		}
	}
	return stamps
}

func (s *Status) readJobs(states map[string]backend.State, cutOff map[string]backend.Stamp, only string) {
	for _, name := range slices.SortedFunc(maps.Keys(states), compareNames) {
		if !belongsTo(name, only) {
			continue
		}
		record, err := calendar.Decode(states[name].Value)
		if err != nil {
			s.Damaged[name] = err
			continue
		}
		if _, ok := cutOff[name]; ok {
			record.Outcome = calendar.Interrupted
		}
		s.Jobs = append(s.Jobs, jobOf(name, record))
	}
}

func jobOf(name string, r calendar.Record) Job {
	job := Job{Name: name, Schedule: r.Schedule, NextTick: unlessZero(r.NextTick), LastSuccess: unlessZero(r.LastSuccess)}
	if r.Attempt == 0 {
		return job
	}
	job.LastTick, job.Attempt, job.Outcome, job.Host = unlessZero(r.Tick), &r.Attempt, &r.Outcome, &r.Host
	// A successor that finds a run cut off cannot know how long it took.
	if r.Outcome == calendar.Completed || r.Outcome == calendar.Failed || r.DurationMillis > 0 {
		job.DurationMillis = &r.DurationMillis
	}
	return job
}

func unlessZero(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}
