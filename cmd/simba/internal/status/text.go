package status

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/printable"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/records/journal"
)

const none = "-"

// WriteText writes the status as tables for a terminal.
func (s Status) WriteText(w io.Writer) error { return writeTables(w, s.writeAll) }

func writeTables(w io.Writer, write func(row func(cells ...string))) error {
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	write(func(cells ...string) { fmt.Fprintln(table, strings.Join(cells, "\t")) })
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := text.WriteTo(w)
	return err
}

func (s Status) writeAll(row func(cells ...string)) {

	if s.Recovery != nil {
		row("Recovering: " + s.Recovery.Explain() + ".\n")
	}
	s.writeHolders(row)
	s.writeWaiters(row)
	s.writeElections(row)
	if len(s.Sessions) > 0 {
		row("\nSESSION", "REMAINING", "METADATA")
	}
	for _, session := range s.Sessions {
		row(printable.Cell(session.ID), remaining(session.RemainingMillis)+lateMark(session.Late), pairs(session.Metadata))
	}
	if len(s.Groups) > 0 {
		row("\nGROUP", "MEMBER", "PARTITIONS", "HOLDS")
	}
	for _, group := range s.Groups {
		for _, member := range group.Members {
			row(printable.Cell(group.Name), printable.Cell(member.Session), optional(member.Partitions, strconv.Itoa), ranges(member.Held))
		}
		for _, member := range group.Waiting {
			row(printable.Cell(group.Name), printable.Cell(member.Session), optional(member.Partitions, strconv.Itoa), ranges(member.Held)+" (stays out)")
		}
	}
	s.writeJobs(row)
	if notes := s.notes(); len(notes) > 0 {
		row("\n" + strings.Join(notes, "\n"))
	}
}

// writeJobs shows a fixed delay or rate's start and next run in the place of ticks.
func (s Status) writeJobs(row func(cells ...string)) {
	if len(s.Jobs) > 0 {
		row("\nJOB", "LAST TICK", "ATTEMPT", "OUTCOME", "DURATION", "HOST", "NEXT TICK")
	}
	for _, job := range s.Jobs {
		if run := cmp.Or(job.Running, job.LastRun); job.Kind == journal.Fixed && run != nil {
			job.LastTick, job.Outcome, job.DurationMillis, job.Host, job.NextTick = run.Started, &run.Outcome, run.DurationMillis, run.Host, job.NextRun
		}
		row(printable.Cell(job.Name), optional(job.LastTick, timestamp), optional(job.Attempt, strconv.Itoa),
			optional(job.Outcome, func(o calendar.Outcome) string { return printable.Cell(string(o)) }),
			optional(job.DurationMillis, exactly), optional(job.Host, printable.Cell), optional(job.NextTick, timestamp))
	}
}

func (s Status) writeElections(row func(cells ...string)) {
	if len(s.Elections) > 0 {
		row("\nELECTION", "LEADER", "STANDBYS")
	}
	for _, e := range s.Elections {
		var standbys []string
		for _, standby := range e.Standbys {
			standbys = append(standbys, standby.describe())
		}
		row(printable.Cell(e.Name), optional(e.Leader, Node.describe), cmp.Or(strings.Join(standbys, ", "), none))
	}
}

func (n Node) describe() string {
	text := printable.Cell(cmp.Or(n.Host, n.Session))
	if n.PID != "" {
		text += " pid " + printable.Cell(n.PID)
	}
	if n.Drained {
		text += " (drained)"
	}
	return text + lateMark(n.Late)
}

func lateMark(late bool) string {
	if late {
		return " (missed a renewal)"
	}
	return ""
}

// notes are what has been asked of jobs and hosts, and then the troubles that have no other place.
func (s Status) notes() (notes []string) {
	said := map[string]bool{}
	for _, job := range s.Jobs {
		if p := job.Pause; p != nil && !said[job.Operated] {
			note := printable.Cell(job.Operated) + ": paused since " + timestamp(p.Since.Truncate(time.Second))
			if p.Until != nil {
				note += ", until " + timestamp(p.Until.Truncate(time.Second))
			}
			if p.Reason != "" {
				note += ": " + printable.Line(p.Reason)
			}
			said[job.Operated], notes = true, append(notes, note)
		}
	}
	for _, host := range s.DrainedHosts {
		notes = append(notes, "the host "+printable.Cell(host.Host)+" is drained since "+timestamp(host.Since.Truncate(time.Second)))
	}
	for _, t := range s.Troubles {
		if t.Kind != Recovering && t.Kind != Damaged {
			notes = append(notes, t.String())
		}
	}
	return notes
}

func exactly(millis int64) string { return (time.Duration(millis) * time.Millisecond).String() }

func (s Status) writeHolders(row func(cells ...string)) {
	if !slices.ContainsFunc(s.Leases, func(l Lease) bool { return len(l.Holders) > 0 }) {
		row("No lease is held.")
		return
	}
	// Most stores have no shared holder, and do without the last column.
	columns := 7
	if slices.ContainsFunc(s.Leases, func(l Lease) bool { return len(l.Holders) > 0 && l.Holders[0].Shared }) {
		columns++
	}
	row([]string{"LEASE", "TOKEN", "REMAINING", "HOST", "PID", "SESSION", "SINCE", "MODE"}[:columns]...)
	for _, lease := range s.Leases {
		for _, h := range lease.Holders {
			row([]string{printable.Cell(lease.Name), strconv.FormatInt(h.Token, 10), remaining(h.RemainingMillis) + lateMark(h.Late),
				field(h.Metadata, "host"), field(h.Metadata, "pid"), printable.Cell(h.Session), optional(h.Since, func(t time.Time) string { return timestamp(t.Truncate(time.Second)) }), h.Describe()}[:columns]...)
		}
	}
}

func (s Status) writeWaiters(row func(cells ...string)) {
	if slices.ContainsFunc(s.Leases, func(l Lease) bool { return len(l.Waiters) > 0 }) {
		row("\nWAITING FOR", "PLACE", "WAITED", "HOST", "PID", "SESSION", "MODE")
	}
	for _, lease := range s.Leases {
		for i, w := range lease.Waiters {
			row(printable.Cell(lease.Name), strconv.Itoa(i+1), remaining(&w.WaitedMillis),
				field(w.Metadata, "host"), field(w.Metadata, "pid"), printable.Cell(w.Session), w.Describe())
		}
	}
}

func field(metadata map[string]string, key string) string {
	if value, ok := metadata[key]; ok {
		return printable.Cell(value)
	}
	return none
}

func pairs(metadata map[string]string) string {
	var all []string
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		all = append(all, printable.Cell(key)+"="+printable.Cell(metadata[key]))
	}
	return cmp.Or(strings.Join(all, " "), none)
}

func remaining(millis *int64) string {
	if millis == nil {
		return none
	}
	return (time.Duration(*millis) * time.Millisecond).Round(100 * time.Millisecond).String()
}

func optional[T any](value *T, format func(T) string) string {
	if value == nil {
		return none
	}
	return format(*value)
}

func timestamp(t time.Time) string { return t.Format(time.RFC3339Nano) }

// ranges writes sorted numbers as in "0-2,5".
func ranges(numbers []int) string {
	var runs []string
	for first := 0; first < len(numbers); {
		last := first
		for last+1 < len(numbers) && numbers[last+1] == numbers[last]+1 {
			last++
		}
		run := strconv.Itoa(numbers[first])
		if last > first {
			run += "-" + strconv.Itoa(numbers[last])
		}
		runs, first = append(runs, run), last+1
	}
	return cmp.Or(strings.Join(runs, ","), none)
}
