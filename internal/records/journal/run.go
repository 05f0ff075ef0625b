// Package journal has what a leader notes for operators: the summary of its name, and the
// history of its runs. Nothing is decided by either, so they are written in the background, and
// one that cannot be read is begun anew. The package has no clock or I/O.
package journal

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/simba-go/simba/internal/engine/calendar"
)

// The limits of a run's texts, in bytes.
const (
	MaxError  = 200
	MaxOutput = 2 << 10
)

// Run is one attempt, or a series of ticks that were missed. Its times are the leader's.
type Run struct {
	// Name is set by [Newest].
	Name string `json:"-"`
	// Tick is zero for a fixed delay or rate, and for work that is kept running.
	Tick    time.Time `json:"tick,omitzero"`
	Attempt int       `json:"attempt,omitzero"`
	// Trigger is the ID of the trigger that asked for it, if one did.
	Trigger int64  `json:"trigger,omitzero"`
	Host    string `json:"host,omitzero"`
	// Started is when the miss was found, for one, and zero if it is not known.
	Started        time.Time        `json:"started,omitzero"`
	DurationMillis int64            `json:"durationMillis,omitzero"`
	Outcome        calendar.Outcome `json:"outcome"`
	Error          string           `json:"error,omitzero"`
	Output         string           `json:"output,omitzero"`
	// Missed counts the ticks from FirstMissed to Tick, for [calendar.NotRun].
	Missed      int       `json:"missed,omitzero"`
	FirstMissed time.Time `json:"firstMissed,omitzero"`
}

// RunOf is the latest attempt that a run record shows.
func RunOf(r calendar.Record) Run {
	run := Run{Tick: r.Tick, Attempt: r.Attempt, Host: r.Host, Outcome: r.Outcome, DurationMillis: r.DurationMillis}
	// The end of one that was cut off by a crash is only when a successor found it.
	if r.Outcome == calendar.Completed || r.Outcome == calendar.Failed || r.DurationMillis > 0 {
		run.Started = r.Ended.Add(-time.Duration(r.DurationMillis) * time.Millisecond)
	}
	return run
}

// IsOfTheCalendar says that the run is an attempt that the run record claimed.
func (r Run) IsOfTheCalendar() bool { return r.Attempt > 0 && r.Trigger == 0 }

// IsSameAs says whether both describe one attempt, or one miss, however far each has got.
func (r Run) IsSameAs(other Run) bool {
	return r.Tick.Equal(other.Tick) && r.Attempt == other.Attempt && r.Trigger == other.Trigger && (!r.Tick.IsZero() || r.Started.Equal(other.Started))
}

// Stamp is a time as it is stored.
func Stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

// Shorten gives the first line of an error's text, up to [MaxError].
func Shorten(err error) string {
	if err == nil {
		return ""
	}
	line, _, _ := strings.Cut(err.Error(), "\n")
	if line = strings.ToValidUTF8(line, string(utf8.RuneError)); len(line) > MaxError {
		return strings.ToValidUTF8(line[:MaxError-len("…")], "") + "…"
	}
	return line
}

// Tail gives the end of a run's output, up to [MaxOutput].
func Tail(output string) string {
	return strings.ToValidUTF8(output[max(len(output)-MaxOutput, 0):], "")
}
