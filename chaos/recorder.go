package main

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/simba-go/simba/chaos/internal/history"
)

// recorder gathers the history from all who write it.
type recorder struct {
	mu     sync.Mutex
	events []history.Event
	eras   []time.Duration // when each began, but for the first
}

// beginEra declares that the terms which are born from then on come from a rebuilt store.
func (r *recorder) beginEra(at time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.eras = append(r.eras, at)
}

func (r *recorder) eraOf(e history.Event) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	era, _ := slices.BinarySearch(r.eras, e.Born)
	return era
}

func (r *recorder) record(e history.Event) {
	if e.At == 0 {
		e.At = history.Now()
	}
	e.Era = r.eraOf(e)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, e)
}

func (r *recorder) snapshot() []history.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.events)
}

func writeHistory(path string, events []history.Event) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, e := range events {
		if err := encoder.Encode(e); err != nil {
			return err
		}
	}
	return os.WriteFile(path, lines.Bytes(), 0o644)
}
