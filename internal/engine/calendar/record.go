package calendar

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/simba-go/simba/backend"
)

const recordVersion = 1

// Outcome is how the latest attempt stands.
type Outcome string

// The outcomes. An attempt is Running from its claim until its end is recorded.
const (
	Running     Outcome = "running"
	Completed   Outcome = "completed"
	Failed      Outcome = "failed"
	Interrupted Outcome = "interrupted"
)

// Record is what a job has done so far. It is stored as JSON.
type Record struct {
	Version int `json:"version"`
	// Schedule describes the calendar of whoever wrote the record.
	Schedule string `json:"schedule"`
	// Settled is the time up to which every tick was claimed or given up.
	Settled  time.Time `json:"settled"`
	NextTick time.Time `json:"nextTick,omitzero"`

	// The rest is about the latest claim, and is empty before the first.
	Tick           time.Time `json:"tick,omitzero"`
	Attempt        int       `json:"attempt,omitzero"`
	Outcome        Outcome   `json:"outcome,omitzero"`
	Host           string    `json:"host,omitzero"`
	Ended          time.Time `json:"ended,omitzero"`
	DurationMillis int64     `json:"durationMillis,omitzero"`
	LastSuccess    time.Time `json:"lastSuccess,omitzero"`
}

// Encode returns the stored form.
func (r Record) Encode() ([]byte, error) {
	r.Version = recordVersion
	return json.Marshal(r)
}

// Decode reads the stored form. It refuses what it does not fully understand,
// because a guess could run a tick twice.
func Decode(stored []byte) (Record, error) {
	var r Record
	err := json.Unmarshal(stored, &r)
	if err == nil {
		err = r.validate()
	}
	if err != nil {
		return Record{}, backend.Refused(fmt.Errorf("the run record is damaged or from a later release: %w", err))
	}
	return r, nil
}

func (r Record) validate() error {
	claimed := r.Outcome == Running || r.Outcome == Completed || r.Outcome == Failed || r.Outcome == Interrupted
	switch {
	case r.Version != recordVersion:
		return fmt.Errorf("it has version %d, not %d", r.Version, recordVersion)
	case r.Settled.IsZero() || r.Tick.After(r.Settled):
		return errors.New("its settled time is missing or before its tick")
	case !claimed && r.Outcome != "":
		return fmt.Errorf("it has the outcome %q", r.Outcome)
	case claimed == r.Tick.IsZero() || claimed != (r.Attempt > 0):
		return errors.New("its tick, attempt and outcome do not go together")
	}
	return nil
}
