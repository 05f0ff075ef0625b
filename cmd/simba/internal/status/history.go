package status

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/cmd/simba/internal/printable"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/records/journal"
)

// Run is an entry of a job's history. What is not known, or does not apply, is nil.
type Run struct {
	// Name is the job's or the partition's, in a history.
	Name           string           `json:"name,omitempty"`
	Tick           *time.Time       `json:"tick"`
	Attempt        *int             `json:"attempt"`
	Host           *string          `json:"host"`
	Started        *time.Time       `json:"started"`
	DurationMillis *int64           `json:"durationMillis"`
	Outcome        calendar.Outcome `json:"outcome"`
	Error          *string          `json:"error"`
	Triggered      bool             `json:"triggered,omitempty"`
	Output         string           `json:"output,omitempty"`
	// Missed counts the ticks from FirstMissed to Tick.
	Missed      int        `json:"missed,omitempty"`
	FirstMissed *time.Time `json:"firstMissed,omitempty"`
}

func runOf(r journal.Run) Run {
	run := Run{
		Name: r.Name, Tick: unlessZero(r.Tick), Attempt: unlessEmpty(r.Attempt), Host: unlessEmpty(r.Host), Started: unlessZero(r.Started), Outcome: r.Outcome,
		Error: unlessEmpty(r.Error), Triggered: r.Trigger != 0, Output: r.Output, Missed: r.Missed, FirstMissed: unlessZero(r.FirstMissed),
	}
	// A successor that finds a run cut off cannot know how long it took.
	if r.Outcome == calendar.Completed || r.Outcome == calendar.Failed || r.DurationMillis > 0 {
		run.DurationMillis = &r.DurationMillis
	}
	if r.Outcome == calendar.NotRun {
		run.Started, run.Host = nil, nil
	}
	return run
}

func unlessEmpty[T int | string](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

// Why is the error's text, or what a miss stands for.
func (r Run) Why() string {
	var parts []string
	if r.Missed > 1 {
		parts = append(parts, fmt.Sprintf("%d ticks from %s on", r.Missed, timestamp(*r.FirstMissed)))
	}
	if r.Error != nil {
		parts = append(parts, printable.Line(*r.Error))
	}
	return strings.Join(parts, "; ")
}

// History is the latest runs of a job, or of a group's partitions together, newest first.
type History []Run

// ReadHistory reports false if the store has no record of such a job, election or group.
func ReadHistory(ctx context.Context, store backend.Lister, name string) (_ History, known bool, _ error) {
	l, err := list(ctx, store, name)
	if err != nil {
		return nil, false, err
	}
	res, err := listSlot(ctx, store, name, names.HistorySlot)
	if err != nil {
		return nil, false, err
	}
	stored, histories := byText(textsOf(name), res.States), map[string]journal.History{}
	leases := slices.AppendSeq(slices.Collect(maps.Keys(l.States)), maps.Keys(l.summaries))
	for _, lease := range slices.DeleteFunc(leases, func(lease string) bool { return !belongsTo(lease, name) }) {
		history, err := journal.DecodeHistory(stored[lease].Value)
		if err != nil {
			return nil, true, fmt.Errorf("%q: %w", lease, err)
		}
		record, _ := calendar.Decode(l.States[lease].Value)
		if l.isCutOff(lease, names.RunSlot) {
			record.Outcome = calendar.Interrupted
		}
		histories[lease] = history.WithLatest(record, l.summaries[lease].Summary, !l.isCutOff(lease, names.SummarySlot))
	}
	history := History{}
	for _, run := range journal.Newest(histories) {
		history = append(history, runOf(run))
	}
	return history, len(histories)+len(l.standing[name])+len(l.counts[name]) > 0 || l.controlOf(name).Version != 0, nil
}

// WriteText writes the history of a name as a table, with any output below it.
func (h History) WriteText(w io.Writer, name string) error {
	return writeTables(w, func(row func(cells ...string)) {
		if len(h) == 0 {
			row("No run is recorded.")
			return
		}
		first := 1 // Only a group's runs need their names.
		if slices.ContainsFunc(h, func(r Run) bool { return r.Name != name }) {
			first = 0
		}
		row([]string{"PARTITION", "TICK", "ATTEMPT", "HOST", "STARTED", "DURATION", "OUTCOME", "ERROR"}[first:]...)
		for _, r := range h {
			attempt := optional(r.Attempt, strconv.Itoa)
			if r.Triggered {
				attempt = "triggered"
			}
			row([]string{printable.Cell(r.Name), optional(r.Tick, timestamp), attempt, optional(r.Host, printable.Cell),
				optional(r.Started, timestamp), optional(r.DurationMillis, exactly), printable.Cell(string(r.Outcome)), cmp.Or(r.Why(), none)}[first:]...)
		}
		if at := slices.IndexFunc(h, func(r Run) bool { return r.Output != "" }); at >= 0 {
			row("\nThe output of the run at " + optional(h[at].Started, timestamp) + " ends in:")
			for line := range strings.Lines(h[at].Output) {
				row("  " + printable.Line(strings.TrimSuffix(line, "\n")))
			}
		}
	})
}
