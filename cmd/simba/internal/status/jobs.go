package status

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/records/control"
	"github.com/simba-go/simba/internal/records/journal"
)

// Job is how a schedule stands, or one partition's. What is not known is nil.
type Job struct {
	Name string `json:"name"`
	// These are about a calendar's latest tick. Before the first run it has only the next.
	LastTick       *time.Time        `json:"lastTick"`
	Attempt        *int              `json:"attempt"`
	Outcome        *calendar.Outcome `json:"outcome"`
	DurationMillis *int64            `json:"durationMillis"`
	Host           *string           `json:"host"`
	NextTick       *time.Time        `json:"nextTick"`

	Schedule string `json:"schedule,omitempty"`
	// Running and LastRun, which has ended, may also be triggered ones, or those of a fixed delay or rate.
	Running *Run `json:"running,omitempty"`
	LastRun *Run `json:"lastRun,omitempty"`
	// NextRun is when a run is really to start, be it a retry or delayed by jitter.
	NextRun     *time.Time `json:"nextRun,omitempty"`
	LastSuccess *time.Time `json:"lastSuccess,omitempty"`
	// Failures counts the runs that have failed since.
	Failures int    `json:"failures,omitempty"`
	Pause    *Pause `json:"pause,omitempty"`

	// Operated is the name that commands take: the job's, or its group's.
	Operated string       `json:"-"`
	Kind     journal.Kind `json:"-"`
	// Totals is nil if only older nodes have led the job.
	Totals *journal.Totals `json:"-"`
}

// Pause is one that holds. Until is nil if it has no end.
type Pause struct {
	Since  time.Time  `json:"since"`
	Until  *time.Time `json:"until"`
	Reason string     `json:"reason"`
}

func pauseOf(c control.Control, now time.Time) *Pause {
	if !c.Pause.Holds(now) {
		return nil
	}
	return &Pause{Since: c.Pause.Since, Until: unlessZero(c.Pause.Until), Reason: c.Pause.Reason}
}

func (s *Status) readJobs(l *listing, only string) {
	known := slices.Collect(maps.Keys(l.States))
	for name, summary := range l.summaries {
		if _, has := l.States[name]; !has && summary.Kind != journal.Daemon {
			known = append(known, name)
		}
	}
	slices.SortFunc(known, compareNames)
	for _, name := range known {
		if !belongsTo(name, only) || l.isRetiredPartition(name) {
			continue
		}
		var record calendar.Record
		// A job that has since got a fixed delay, or no schedule, has left its run record behind.
		if state, has := l.States[name]; has && (l.summaries[name].Kind != journal.Fixed && l.summaries[name].Kind != journal.Daemon || state.Stamp.Token > l.summaries[name].state.Stamp.Token) {
			var err error
			if record, err = calendar.Decode(state.Value); err != nil {
				s.Damaged[name] = err
				continue
			}
		} else if l.summaries[name].Kind == journal.Daemon {
			continue
		}
		if l.isCutOff(name, names.RunSlot) {
			record.Outcome = calendar.Interrupted
		}
		s.Jobs = append(s.Jobs, l.jobOf(name, record))
	}
}

// isRetiredPartition is true of one beyond the count of a group that has shrunk.
func (l *listing) isRetiredPartition(name string) bool {
	group, partition, _ := names.CutPartition(name)
	if l.summaries[name].Partitions == 0 {
		return false
	}
	count := l.controlOf(group).Count
	return count != nil && partition >= count.Partitions
}

func (l *listing) jobOf(name string, r calendar.Record) Job {
	s, hasSummary := l.summaries[name]
	job := Job{Name: name, Operated: name, Kind: cmp.Or(s.Kind, journal.Calendar), Schedule: cmp.Or(r.Schedule, s.Schedule), NextTick: unlessZero(r.NextTick)}
	if group, _, isPartition := names.CutPartition(name); isPartition && (s.Partitions > 0 || !hasSummary && l.Members[group] != nil) {
		job.Operated = group
	}
	job.Pause, job.Failures = pauseOf(l.controlOf(job.Operated), l.at), s.Failures
	if job.LastSuccess = unlessZero(r.LastSuccess); s.LastSuccess.After(r.LastSuccess) {
		job.LastSuccess = &s.LastSuccess
	}
	if hasSummary {
		job.Totals = &s.Totals
	}
	if r.Attempt > 0 {
		job.LastTick, job.Attempt, job.Outcome, job.Host = unlessZero(r.Tick), &r.Attempt, &r.Outcome, &r.Host
		job.DurationMillis = runOf(journal.RunOf(r)).DurationMillis
	}
	var latest journal.History
	if s.Last != nil {
		latest = append(latest, *s.Last)
	}
	for _, run := range latest.WithLatest(r, s.Summary, !l.isCutOff(name, names.SummarySlot)) {
		if run.Outcome == calendar.Running {
			job.Running = new(runOf(run))
		} else {
			job.LastRun = new(runOf(run))
		}
	}
	switch {
	case job.Pause != nil || job.Running != nil && r.NextTick.IsZero():
	case !s.Next.IsZero() && l.Holders[name].Token == s.state.Stamp.Token && (r.NextTick.IsZero() || s.Next.After(l.at) && s.Next.Before(r.NextTick)):
		job.NextRun = &s.Next
	case !r.NextTick.IsZero():
		job.NextRun = new(r.NextTick.Add(time.Duration(s.OffsetMillis) * time.Millisecond).UTC())
	}
	return job
}

func unlessZero(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}
