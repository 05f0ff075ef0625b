package journal

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/simba-go/simba/internal/engine/calendar"
)

// MaxRuns is how many runs the history of a job has.
const MaxRuns = 100

const (
	maxStoredBytes = 32 << 10
	// maxUnpackedBytes is more than MaxRuns take, with every byte of their texts escaped.
	maxUnpackedBytes = 2 << 20
)

// History has a name's latest runs, oldest first. It is stored as JSON, packed with gzip.
type History []Run

// runsKept is fewer for each partition of a large group, whose histories are read together.
func runsKept(partitions int) int { return min(max(4*MaxRuns/max(partitions, 1), 10), MaxRuns) }

// DecodeHistory reads the stored form, which is empty before the first run.
func DecodeHistory(stored []byte) (history History, _ error) {
	if len(stored) == 0 {
		return nil, nil
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(stored))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unpacked, maxUnpackedBytes)).Decode(&history)
	}
	if err != nil {
		return nil, fmt.Errorf("the history is damaged or from a later release: %w", err)
	}
	return history, nil
}

// With adds a run, unless the history has it.
func (h History) With(run Run) History {
	if slices.ContainsFunc(h, run.IsSameAs) {
		return h
	}
	return append(h, run)
}

// A packer takes about a megabyte.
var packers = sync.Pool{New: func() any {
	packer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	return packer
}}

// Encode gives the stored form. If that is too long, the older runs lose their output.
func (h History) Encode() ([]byte, error) {
	packer := packers.Get().(*gzip.Writer)
	defer packers.Put(packer)
	runs := slices.Clone(h)
	for withOutput := len(runs); ; withOutput = withOutput * 2 / 3 {
		for i := range len(runs) - withOutput {
			runs[i].Output = ""
		}
		var stored bytes.Buffer
		packer.Reset(&stored)
		err := errors.Join(json.NewEncoder(packer).Encode(runs), packer.Close())
		if err != nil || stored.Len() <= maxStoredBytes || withOutput == 0 {
			return stored.Bytes(), err
		}
	}
}

// WithLatest adds what only the run record or the summary shows: a run in progress, one that a crash
// has cut off, or one of an older node. goesOn is false if the term that wrote the summary is over.
func (h History) WithLatest(record calendar.Record, s Summary, goesOn bool) History {
	// An attempt that has been counted is in the history, or too old for it.
	if run := RunOf(record); record.Attempt > 0 && s.Entered.IsBefore(run) {
		if s.Running != nil && s.Running.IsSameAs(run) {
			run.Started = s.Running.Started
		}
		h = h.With(run)
	}
	if s.Running != nil && !s.Running.IsOfTheCalendar() {
		run := *s.Running
		if !goesOn {
			run.Outcome = calendar.Interrupted
		}
		h = h.With(run)
	}
	return h
}

// Newest joins the histories of a job's leases, newest first and up to [MaxRuns], and names each run.
func Newest(byName map[string]History) (runs []Run) {
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		for _, run := range slices.Backward(byName[name]) {
			run.Name = name
			runs = append(runs, run)
		}
	}
	// One name's order is certain, whatever its leaders' clocks said.
	if len(byName) > 1 {
		slices.SortStableFunc(runs, func(a, b Run) int { return cmp.Or(b.Started, b.Tick).Compare(cmp.Or(a.Started, a.Tick)) })
	}
	return runs[:min(len(runs), MaxRuns)]
}
