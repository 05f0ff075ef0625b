package main

import (
	"slices"
	"testing"
	"time"

	"github.com/simba-go/simba/chaos/internal/history"
	"github.com/simba-go/simba/chaos/internal/worker"
)

func TestFailoverTimes(t *testing.T) {
	successor := history.Term{Worker: "w2", From: 25, To: 90}
	for name, c := range map[string]struct {
		fault, victim string
		old           history.Term
		want          []time.Duration
	}{
		"a crash counts from its start":         {"SIGKILL", "w1", history.Term{To: 9, Promised: 20}, []time.Duration{15}},
		"so does a clean stop":                  {"SIGTERM", "w1", history.Term{To: 11}, []time.Duration{15}},
		"a store's fault counts from its end":   {"server kill", "", history.Term{To: 18, Promised: 19}, []time.Duration{5}},
		"another worker's fault does not count": {"SIGKILL", "w3", history.Term{To: 9, Promised: 20}, nil},
		"nor does a step-down meanwhile":        {"delay", "w1", history.Term{To: 11}, nil},
		"nor a term that was lost before":       {"SIGKILL", "w1", history.Term{To: 5, Promised: 8}, nil},
		"nor one that outlived the fault":       {"SIGSTOP", "w1", history.Term{To: 21, Promised: 24}, nil},
	} {
		c.old.Worker = "w1"
		fault := history.Event{Text: c.fault, Worker: c.victim, Since: 10, At: 20}
		if got := failovers(fault, map[string][]history.Term{worker.Led[0]: {c.old, successor}}); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
