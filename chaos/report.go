package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/simba-go/simba/chaos/internal/check"
	"github.com/simba-go/simba/chaos/internal/history"
	"github.com/simba-go/simba/chaos/internal/timeline"
)

const mostListed = 20

func runAndReport(ctx context.Context, o options, out io.Writer) (passed bool, err error) {
	r := &run{options: o, dir: o.out}
	if o.out == "" {
		r.dir, err = os.MkdirTemp("", "simba-chaos-")
	} else {
		err = os.MkdirAll(o.out, 0o755)
	}
	if err != nil {
		return false, err
	}
	title := fmt.Sprintf("%s, seed %d, %v of faults, %d workers, lease %v", o.store, o.seed, o.duration, o.workers, o.lease)
	if o.params != "" {
		title += ", " + o.params
	}
	fmt.Fprintln(out, title)
	err = r.execute(ctx)
	events := r.snapshot()
	if len(events) == 0 && o.out == "" {
		return false, errors.Join(err, os.RemoveAll(r.dir))
	}
	// A run that broke off is judged too, since a breach may be the reason.
	violations := check.Judge(r.setup, events)
	r.printFaults(out, events)
	printWork(out, events)
	r.printViolations(out, violations)
	if err := errors.Join(err, writeHistory(filepath.Join(r.dir, "history.jsonl"), events)); err != nil {
		return false, fmt.Errorf("%w\nthe history and the logs are in %s", err, r.dir)
	}
	passed = len(violations) == 0
	if passed && o.out == "" {
		fmt.Fprintf(out, "\nPASS %s\n", title)
		return true, os.RemoveAll(r.dir)
	}
	picture := filepath.Join(r.dir, "timeline.svg")
	verdict := map[bool]string{true: "PASS", false: "FAIL"}[passed]
	fmt.Fprintf(out, "\n%s %s\nThe timeline is %s, beside the history and the logs.\n", verdict, title, picture)
	return passed, os.WriteFile(picture, timeline.Draw(title, r.began, r.setup, events, violations), 0o644)
}

func (r *run) printFaults(out io.Writer, events []history.Event) {
	faults, terms := history.Only(history.Fault, events), history.Terms(events)
	counts, all, lone := map[string]int{}, map[string][]time.Duration{}, map[string][]time.Duration{}
	lost := map[string]int64{}
	for _, f := range faults {
		lost[f.Text] += f.Value
		times := failovers(f, terms)
		counts[f.Text]++
		all[f.Text] = append(all[f.Text], times...)
		if alone(f, faults) {
			lone[f.Text] = append(lone[f.Text], times...)
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\nFaults\t%d\tCheckpoints lost\tFailovers: median, longest (number)\tWith no other fault\n", len(faults))
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(table, "  %s\t%d\t%d\t%s\t%s\n", name, counts[name], lost[name], spread(all[name]), spread(lone[name]))
	}
	table.Flush()
	var recoveries []time.Duration
	for _, calm := range history.Only(history.Calm, events)[1:] {
		if len(check.Awaited(r.setup, calm, events)) == 0 {
			recoveries = append(recoveries, recoveryTime(calm.At, r.lease, terms))
		}
	}
	fmt.Fprintf(out, "From the last fault to an owner for every election and partition: %s\n", spread(recoveries))
}

func spread(times []time.Duration) string {
	if len(times) == 0 {
		return "-"
	}
	slices.Sort(times)
	return fmt.Sprintf("%.2f s, %.2f s (%d)", times[len(times)/2].Seconds(), slices.Max(times).Seconds(), len(times))
}

func printWork(out io.Writer, events []history.Event) {
	var seen, lost, shared, pairs int
	for _, terms := range history.Terms(events) {
		for _, t := range terms {
			if seen++; t.Promised != 0 {
				lost++
			}
			if t.Shared {
				shared++
			}
		}
	}
	for _, ofName := range check.OrderedPairs(events) {
		pairs += ofName
	}
	count := map[history.Kind]int{}
	for _, e := range events {
		count[e.Kind]++
	}
	fmt.Fprintf(out, "\nTerms        %d seen, %d of them lost\n", seen, lost)
	fmt.Fprintf(out, "Queues       %d shared terms, %d pairs of waiters served in order\n", shared, pairs)
	moves := check.Moves(events)
	fmt.Fprintf(out, "Moves        %d handovers, %d drains, %d changes of a count\n", moves[history.Handover], moves[history.Drain], moves[history.Resize])
	fmt.Fprintf(out, "Ticks        %d attempts\n", count[history.Ran])
	fmt.Fprintf(out, "Checkpoints  %d acknowledged of %d, %d read back\n", count[history.Stored], count[history.Offered], count[history.Loaded])
	fmt.Fprintf(out, "Counters     %d increments, %d stale calls fenced off\n", count[history.Counted], count[history.Fenced])
}

func (r *run) printViolations(out io.Writer, violations []check.Violation) {
	byRule := map[check.Rule]int{}
	for _, v := range violations {
		byRule[v.Rule]++
	}
	fmt.Fprintf(out, "\nViolations: %d", len(violations))
	for _, rule := range slices.Sorted(maps.Keys(byRule)) {
		fmt.Fprintf(out, ", %s %d", rule, byRule[rule])
	}
	fmt.Fprintln(out)
	for _, v := range violations[:min(len(violations), mostListed)] {
		fmt.Fprintf(out, "  %7.2f s  %s: %s: %s\n", (v.At - r.began).Seconds(), v.Rule, v.Name, v.Text)
	}
	if len(violations) > mostListed {
		fmt.Fprintf(out, "  and %d more\n", len(violations)-mostListed)
	}
}
