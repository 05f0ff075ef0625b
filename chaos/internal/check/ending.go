package check

import (
	"slices"
	"strconv"

	"github.com/simba-go/simba/chaos/internal/history"
)

// Awaited lists what has not happened yet, of all that shows a working system. Only
// events from a lease after calm count, since a term that began before the last
// fault proves nothing until it has been renewed.
func Awaited(setup Setup, calm history.Event, events []history.Event) []Violation {
	type goal struct{ name, text string }
	const valid, checkpoint, tick, lock = "had no valid term", "stored no checkpoint", "ran no tick", "got no lock"
	const share, pair = "had no shared term", "served no two waiters in order"
	awaited := map[goal]bool{}
	for text, names := range map[string][]string{
		valid: setup.Names, checkpoint: setup.Names, tick: setup.Jobs, lock: setup.Workers, share: setup.Shared, pair: setup.Ordered,
	} {
		for _, name := range names {
			awaited[goal{name, text}] = true
		}
	}
	from, deadline := calm.At+setup.Lease, calm.At+setup.Lease+setup.Patience
	for _, e := range events {
		switch {
		case e.At < from || e.At > deadline:
		case e.Kind == history.Seen && e.Since >= from:
			delete(awaited, goal{e.Name, valid})
			if e.Shared {
				delete(awaited, goal{e.Name, share})
			}
			if slices.Contains(setup.Locks, e.Name) {
				delete(awaited, goal{e.Worker, lock})
			}
		case e.Kind == history.Stored:
			delete(awaited, goal{e.Name, checkpoint})
		case e.Kind == history.Ran:
			delete(awaited, goal{e.Name, tick})
		}
	}
	// A pair needs no renewal to prove something, so it counts from the calm itself.
	for name := range OrderedPairs(slices.DeleteFunc(slices.Clone(events), func(e history.Event) bool { return e.At < calm.At || e.At > deadline })) {
		delete(awaited, goal{name, pair})
	}
	var found []Violation
	for g := range awaited {
		found = append(found, violation(Recovery, g.name, calm.At, deadline, "%s in %v", g.text, setup.Patience))
	}
	return found
}

func checkRecovery(setup Setup, events []history.Event) (found []Violation) {
	calms := history.Only(history.Calm, events)
	if len(calms) == 0 || slices.ContainsFunc(history.Only(history.Fault, events), func(f history.Event) bool { return f.At > calms[len(calms)-1].At }) {
		return []Violation{unfinished(Recovery, events, "the faults never ended")}
	}
	for _, calm := range calms {
		found = append(found, Awaited(setup, calm, events)...)
	}
	return found
}

func checkOrphans(events []history.Event) (found []Violation) {
	censuses := history.Only(history.Census, events)
	if len(censuses) == 0 {
		return []Violation{unfinished(Orphans, events, "the store was never read at the end")}
	}
	census := censuses[len(censuses)-1]
	for _, name := range census.Left {
		found = append(found, violation(Orphans, name, census.Since, census.At, "is still taken, though nobody wants it"))
	}
	return found
}

func checkWorkers(events []history.Event) (found []Violation) {
	for _, e := range history.Only(history.Failed, events) {
		found = append(found, violation(Workers, e.Worker, e.At, e.At, "%s", e.Text))
	}
	return found
}

// checkFaults keeps a run from passing because nothing happened in it.
func checkFaults(setup Setup, events []history.Event) (found []Violation) {
	injected := map[string]bool{}
	for _, f := range history.Only(history.Fault, events) {
		injected[f.Text] = true
		if f.Value == 0 && slices.Contains(setup.Lossy, f.Text) {
			found = append(found, violation(Faults, "store", f.Since, f.At, "%q lost no write", f.Text))
		}
	}
	for _, name := range setup.Faults {
		if !injected[name] {
			found = append(found, unfinished(Faults, events, strconv.Quote(name)+" was never injected"))
		}
	}
	return found
}

func unfinished(rule Rule, events []history.Event, text string) Violation {
	v := Violation{Rule: rule, Name: "run", Text: text}
	for _, e := range events {
		v.At = max(v.At, e.At)
	}
	v.Since = v.At
	return v
}
