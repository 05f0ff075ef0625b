package journal

import (
	"slices"
	"time"

	"github.com/simba-go/simba/internal/engine/calendar"
)

// Book is the journal of one term. It takes notes at any time, also before what earlier terms
// stored has been read.
type Book struct {
	description Description
	term        *Term // nil for a lock
	running     *Run
	next        time.Time

	// summary is nil until it has been read. cutOff is the run that it showed in progress.
	summary *Summary
	cutOff  *Run
	// uncounted has the runs that the summary lacks, and unlisted those that the history does.
	uncounted, unlisted []Run
}

// NewBook begins the journal of a term, which is nil for a lock's.
func NewBook(description Description, term *Term) *Book {
	return &Book{description: description, term: term}
}

// Began notes a run in progress.
func (b *Book) Began(run Run) { b.running, b.next = &run, time.Time{} }

// Ended notes a run that is over, or a miss. One of the calendar may be noted again.
func (b *Book) Ended(run Run) {
	if b.running != nil && b.running.IsSameAs(run) {
		b.running = nil
	}
	b.uncounted = keepLast(append(b.uncounted, run), MaxRuns)
}

// Plan notes when the next run is to start, and reports whether that is news.
func (b *Book) Plan(next time.Time) bool {
	isNews := b.next.Sub(next).Abs() > 100*time.Millisecond
	b.next = Stamp(next)
	return isNews
}

// Fail notes that the leader is about to step down for a failure.
func (b *Book) Fail() {
	if b.term != nil {
		b.term.Failed = true
	}
}

// Close notes that the leader gives its term up.
func (b *Book) Close(now time.Time) {
	if b.term != nil {
		b.term.Ended = Stamp(now)
	}
}

// IsLoaded says that [Book.Load] has been called.
func (b *Book) IsLoaded() bool { return b.summary != nil }

// Load takes the summary that earlier terms stored, which may be the zero one.
func (b *Book) Load(s Summary) {
	s.Description, b.summary = b.description, &s
	if b.term != nil {
		if last := len(s.Terms) - 1; last >= 0 && s.Terms[last].Ended.IsZero() {
			s.Totals.LostTerms++
		}
		s.Totals.Terms++
		s.Terms = keepLast(append(s.Terms, *b.term), maxTerms)
	}
	// What became of an attempt of the calendar is for the run record to say.
	if b.cutOff = s.Running; b.cutOff != nil && !b.cutOff.IsOfTheCalendar() {
		b.cutOff.Outcome = calendar.Interrupted
		b.count(*b.cutOff)
		b.cutOff = nil
	}
}

// Summary gives what to store, once the book is loaded.
func (b *Book) Summary() Summary {
	for _, run := range b.uncounted {
		b.count(run)
	}
	b.uncounted = nil
	s := *b.summary
	if s.Running, s.Next = b.running, b.next; b.term != nil {
		s.Terms = append(slices.Clone(s.Terms[:len(s.Terms)-1]), *b.term)
	}
	return s
}

func (b *Book) count(run Run) {
	s := b.summary
	if run.IsOfTheCalendar() {
		if !s.Entered.IsBefore(run) {
			return
		}
		s.Entered = Attempt{Tick: run.Tick, Number: run.Attempt}
		if b.cutOff != nil && b.cutOff.IsSameAs(run) {
			run.Started = b.cutOff.Started
		}
	}
	if run.Trigger != 0 {
		if run.Trigger <= s.EnteredTrigger {
			return
		}
		s.EnteredTrigger = run.Trigger
	}
	if run.Outcome == calendar.NotRun && s.LastMissed != nil && s.LastMissed.IsSameAs(run) {
		return // A crash can repeat a report.
	}
	b.unlisted = keepLast(append(b.unlisted, run), MaxRuns)
	run.Output = ""
	switch run.Outcome {
	case calendar.NotRun:
		s.Totals.Missed += int64(run.Missed)
		s.LastMissed = &run
		return
	case calendar.Completed:
		s.Totals.Completed++
		s.Failures, s.LastSuccess = 0, run.Started.Add(time.Duration(run.DurationMillis)*time.Millisecond)
	case calendar.Failed:
		s.Totals.Failed++
		s.Failures++
	default:
		s.Totals.Interrupted++
	}
	s.Last = &run
}

// Unlisted has the runs that [Book.Summary] has counted, and that the history lacks.
func (b *Book) Unlisted() []Run { return slices.Clone(b.unlisted) }

// Listed says that the stored history now has those runs.
func (b *Book) Listed(runs []Run) {
	b.unlisted = slices.DeleteFunc(b.unlisted, func(run Run) bool { return slices.ContainsFunc(runs, run.IsSameAs) })
}

// Extend gives a name's history with more runs.
func (d Description) Extend(history History, runs []Run) History {
	for _, run := range runs {
		history = history.With(run)
	}
	return keepLast(history, runsKept(d.Partitions))
}

func keepLast[T Run | Term](items []T, n int) []T { return items[max(len(items)-n, 0):] }
