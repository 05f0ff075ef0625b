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

	"github.com/simba-go/simba/internal/calendar"
	"github.com/simba-go/simba/internal/printable"
)

const none = "-"

// WriteText writes the status as tables for a terminal.
func (s Status) WriteText(w io.Writer) error {
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(cells ...string) { fmt.Fprintln(table, strings.Join(cells, "\t")) }

	if len(s.Leases) == 0 {
		row("No lease is held.")
	} else {
		row("LEASE", "TOKEN", "REMAINING", "HOST", "PID", "SESSION")
	}
	for _, lease := range s.Leases {
		row(printable.Cell(lease.Name), strconv.FormatInt(lease.Token, 10), remaining(lease.RemainingMillis),
			field(lease.Metadata, "host"), field(lease.Metadata, "pid"), printable.Cell(lease.Session))
	}
	if len(s.Sessions) > 0 {
		row("\nSESSION", "REMAINING", "METADATA")
	}
	for _, session := range s.Sessions {
		row(printable.Cell(session.ID), remaining(session.RemainingMillis), pairs(session.Metadata))
	}
	if len(s.Groups) > 0 {
		row("\nGROUP", "MEMBER", "PARTITIONS", "HOLDS")
	}
	for _, group := range s.Groups {
		for _, member := range group.Members {
			row(printable.Cell(group.Name), printable.Cell(member.Session), optional(member.Partitions, strconv.Itoa), ranges(member.Held))
		}
	}
	if len(s.Jobs) > 0 {
		row("\nJOB", "LAST TICK", "ATTEMPT", "OUTCOME", "DURATION", "HOST", "NEXT TICK")
	}
	for _, job := range s.Jobs {
		row(printable.Cell(job.Name), optional(job.LastTick, timestamp), optional(job.Attempt, strconv.Itoa),
			optional(job.Outcome, func(o calendar.Outcome) string { return string(o) }),
			optional(job.DurationMillis, func(ms int64) string { return (time.Duration(ms) * time.Millisecond).String() }),
			optional(job.Host, printable.Cell), optional(job.NextTick, timestamp))
	}
	if notes := append(s.groupNotes(), s.jobNotes()...); len(notes) > 0 {
		row("\n" + strings.Join(notes, "\n"))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := text.WriteTo(w)
	return err
}

// maxPartitions is the library's limit. A record that claims more is not
// worth counting through.
const maxPartitions = 1 << 16

func (s Status) groupNotes() (notes []string) {
	held := make(map[string]bool, len(s.Leases))
	for _, lease := range s.Leases {
		held[lease.Name] = true
	}
	for _, group := range s.Groups {
		count, agreed := group.Count()
		if !agreed {
			notes = append(notes, printable.Cell(group.Name)+": the members disagree on the number of partitions")
		}
		var unowned []int
		for partition := range min(count, maxPartitions) {
			if !held[group.Name+"."+strconv.Itoa(partition)] {
				unowned = append(unowned, partition)
			}
		}
		if len(unowned) > 0 {
			notes = append(notes, printable.Cell(group.Name)+": no owner for "+ranges(unowned))
		}
	}
	return notes
}

func (s Status) jobNotes() (notes []string) {
	for _, job := range s.Jobs {
		if job.Overdue(time.Now()) {
			notes = append(notes, printable.Cell(job.Name)+": nobody has run the tick at "+timestamp(*job.NextTick))
		}
	}
	return notes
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
