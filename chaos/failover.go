package main

import (
	"slices"
	"time"

	"github.com/simba-go/simba/chaos/internal/history"
	"github.com/simba-go/simba/chaos/internal/worker"
)

// failovers gives, for each election and partition whose term a fault ended, the time
// until the next term was seen: from the start of a worker's fault, or from the
// end of the store's.
func failovers(fault history.Event, terms map[string][]history.Term) (times []time.Duration) {
	for _, name := range worker.Led {
		next := slices.IndexFunc(terms[name], func(t history.Term) bool { return t.From > fault.Since })
		if next < 1 {
			continue
		}
		old, successor := terms[name][next-1], terms[name][next]
		lost := old.Promised > fault.Since
		if fault.Text == sigterm.name {
			lost = lost || old.To > fault.Since
		}
		switch {
		case !lost || old.To > fault.At:
		case fault.Worker == "":
			times = append(times, max(0, successor.From-fault.At))
		case fault.Worker == old.Worker:
			times = append(times, successor.From-fault.Since)
		}
	}
	return times
}

// alone says that no other fault was in force at any time during this one.
func alone(fault history.Event, faults []history.Event) bool {
	return !slices.ContainsFunc(faults, func(other history.Event) bool {
		return other.Since != fault.Since && other.Since < fault.At && fault.Since < other.At
	})
}

// recoveryTime is how long after calm the last election or partition began a term
// that the faults before did not end.
func recoveryTime(calm, lease time.Duration, terms map[string][]history.Term) (took time.Duration) {
	sound := func(t history.Term) bool { return t.To > calm+lease || t.To > calm && t.Promised == 0 }
	for _, name := range worker.Led {
		if i := slices.IndexFunc(terms[name], sound); i >= 0 {
			took = max(took, terms[name][i].From-calm)
		}
	}
	return took
}
