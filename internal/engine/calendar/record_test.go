package calendar

import (
	"testing"
	"time"
)

const golden = `{"version":1,"schedule":"TZ=UTC 30 2 * * *","settled":"2026-01-01T02:30:00Z","nextTick":"2026-01-02T02:30:00Z",` +
	`"tick":"2026-01-01T02:30:00Z","attempt":2,"outcome":"completed","host":"web-1","ended":"2026-01-01T02:31:00.5Z",` +
	`"durationMillis":1500,"lastSuccess":"2026-01-01T02:31:00.5Z"}`

var damaged = []string{
	``, `null`, `[]`, golden[:40], `{"version":1}`,
	`{"version":2,"settled":"2026-01-01T00:00:00Z"}`,
	`{"version":1,"settled":"2026-01-01T00:00:00Z","outcome":"paused"}`,
	`{"version":1,"settled":"2026-01-01T00:00:00Z","outcome":"failed","attempt":1}`,
	`{"version":1,"settled":"2026-01-01T00:00:00Z","outcome":"failed","tick":"2026-01-01T00:00:00Z"}`,
	`{"version":1,"settled":"2026-01-01T00:00:00Z","outcome":"failed","tick":"2026-01-02T00:00:00Z","attempt":1}`,
}

func stored(t *testing.T, r Record) Record {
	t.Helper()
	value, err := r.Encode()
	if err == nil {
		r, err = Decode(value)
	}
	if err != nil {
		t.Fatalf("%s: %v", value, err)
	}
	return r
}

func TestTheStoredFormIsFixed(t *testing.T) {
	record, err := Decode([]byte(golden))
	if again, _ := record.Encode(); err != nil || string(again) != golden {
		t.Fatalf("got %s, %v", again, err)
	}
	for _, value := range damaged {
		if _, err := Decode([]byte(value)); err == nil {
			t.Errorf("%q was accepted", value)
		}
	}
}

func FuzzRecord(f *testing.F) {
	for _, value := range append(damaged, golden) {
		f.Add([]byte(value))
	}
	plan, now := Plan{Calendar: Every(24 * time.Hour), CatchUp: 24 * time.Hour, Attempts: 3}, epoch.Add(30*time.Hour)
	f.Fuzz(func(t *testing.T, value []byte) {
		old, err := Decode(value)
		if err != nil {
			return
		}
		step := plan.Decide(old, Moment{Since: now, Now: now}, "host")
		r := step.Record
		if err := r.validate(); err != nil || r.Settled.Before(old.Settled) {
			t.Fatalf("%+v follows %+v: %v", r, old, err)
		}
		if step.Run && !r.Tick.After(old.Settled) && (!r.Tick.Equal(old.Tick) || r.Attempt <= old.Attempt) {
			t.Fatalf("%+v runs after %+v", r, old)
		}
	})
}
