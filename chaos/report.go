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
	fmt.Fprintln(out, title)
	err = r.execute(ctx)
	events := r.snapshot()
	if len(events) == 0 && o.out == "" {
		return false, errors.Join(err, os.RemoveAll(r.dir))
	}
	if err := errors.Join(err, writeHistory(filepath.Join(r.dir, "history.jsonl"), events)); err != nil {
		return false, fmt.Errorf("%w\nthe history and the logs are in %s", err, r.dir)
	}

	violations := check.Judge(r.setup, events)
	r.printFaults(out, events)
	printWork(out, events)
	if r.servers.caveat != "" {
		fmt.Fprintf(out, "\n%s\n", r.servers.caveat)
	}
	r.printViolations(out, "Excused", violations, true)
	passed = r.printViolations(out, "Violations", violations, false) == 0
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
	for _, f := range faults {
		times := failovers(f, terms)
		counts[f.Text]++
		all[f.Text] = append(all[f.Text], times...)
		if alone(f, faults) {
			lone[f.Text] = append(lone[f.Text], times...)
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\nFaults\t%d\tFailovers: median, longest (number)\tWith no other fault\n", len(faults))
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(table, "  %s\t%d\t%s\t%s\n", name, counts[name], spread(all[name]), spread(lone[name]))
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
	var seen, lost int
	for _, terms := range history.Terms(events) {
		for _, t := range terms {
			if seen++; t.Promised != 0 {
				lost++
			}
		}
	}
	count := map[history.Kind]int{}
	for _, e := range events {
		count[e.Kind]++
	}
	fmt.Fprintf(out, "\nTerms        %d seen, %d of them lost\n", seen, lost)
	fmt.Fprintf(out, "Ticks        %d attempts\n", count[history.Ran])
	fmt.Fprintf(out, "Checkpoints  %d acknowledged of %d, %d read back\n", count[history.Stored], count[history.Offered], count[history.Loaded])
	fmt.Fprintf(out, "Counters     %d increments, %d stale calls fenced off\n", count[history.Counted], count[history.Fenced])
}

func (r *run) printViolations(out io.Writer, heading string, violations []check.Violation, excused bool) (total int) {
	var lines, tally string
	byRule := map[check.Rule]int{}
	for _, v := range violations {
		if v.Excused != excused {
			continue
		}
		byRule[v.Rule]++
		if total++; total <= mostListed {
			lines += fmt.Sprintf("  %7.2f s  %s: %s: %s\n", (v.At - r.began).Seconds(), v.Rule, v.Name, v.Text)
		}
	}
	for _, rule := range slices.Sorted(maps.Keys(byRule)) {
		tally += fmt.Sprintf(", %s %d", rule, byRule[rule])
	}
	if total > mostListed {
		lines += fmt.Sprintf("  and %d more\n", total-mostListed)
	}
	if total > 0 || !excused {
		fmt.Fprintf(out, "\n%s: %d%s\n%s", heading, total, tally, lines)
	}
	return total
}
