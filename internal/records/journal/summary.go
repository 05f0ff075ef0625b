package journal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"
)

// Kind is what the holders of a name do.
type Kind string

// The kinds. A daemon is any election without a schedule.
const (
	Daemon   Kind = "daemon"
	Calendar Kind = "calendar"
	Fixed    Kind = "fixed"
	Once     Kind = "once"
)

// Description is what the latest leader was told about its job.
type Description struct {
	Kind     Kind   `json:"kind"`
	Schedule string `json:"schedule,omitzero"`
	// PeriodMillis is that of a fixed delay or rate, and OffsetMillis a calendar's jitter.
	PeriodMillis  int64 `json:"periodMillis,omitzero"`
	OffsetMillis  int64 `json:"offsetMillis,omitzero"`
	TimeoutMillis int64 `json:"timeoutMillis,omitzero"`
	// Partitions is the count of the group that the name is a partition of, or 0.
	Partitions int `json:"partitions,omitzero"`
}

// Summary is how a name stands. It is stored as JSON. Its runs have no output.
type Summary struct {
	Description
	// Terms has the latest, oldest first. A lock's are left out.
	Terms []Term `json:"terms,omitempty"`

	// Running is the run in progress. It was cut off if the term that wrote it is over.
	Running *Run `json:"running,omitzero"`
	// Last is the latest run that has ended, and LastMissed the latest miss.
	Last       *Run `json:"last,omitzero"`
	LastMissed *Run `json:"lastMissed,omitzero"`
	// Next is when the leader means to start a run, be it a retry.
	Next        time.Time `json:"next,omitzero"`
	LastSuccess time.Time `json:"lastSuccess,omitzero"`
	// Failures counts the runs that have failed since one completed.
	Failures int    `json:"failures,omitzero"`
	Totals   Totals `json:"totals"`

	// Entered is the latest attempt of the calendar that has been counted, and EnteredTrigger
	// the latest trigger.
	Entered        Attempt `json:"entered,omitzero"`
	EnteredTrigger int64   `json:"enteredTrigger,omitzero"`
}

// Attempt is one at a tick.
type Attempt struct {
	Tick   time.Time `json:"tick"`
	Number int       `json:"number"`
}

// IsBefore compares the attempt with a run of the calendar.
func (a Attempt) IsBefore(run Run) bool {
	return cmp.Or(a.Tick.Compare(run.Tick), cmp.Compare(a.Number, run.Attempt)) < 0
}

// Totals count from the name's first summary on.
type Totals struct {
	Completed   int64 `json:"completed,omitzero"`
	Failed      int64 `json:"failed,omitzero"`
	Interrupted int64 `json:"interrupted,omitzero"`
	Missed      int64 `json:"missed,omitzero"`
	Terms       int64 `json:"terms,omitzero"`
	LostTerms   int64 `json:"lostTerms,omitzero"`
}

const maxTerms = 8

// Term is one tenure of a leader.
type Term struct {
	Token int64     `json:"token"`
	Host  string    `json:"host,omitzero"`
	Began time.Time `json:"began"`
	// Ended is zero unless the leader gave the term up itself. Any other that is over was lost.
	Ended time.Time `json:"ended,omitzero"`
	// Failed says that it did so because its work or its health check failed.
	Failed bool `json:"failed,omitzero"`
}

// DecodeSummary reads the stored form.
func DecodeSummary(stored []byte) (s Summary, _ error) {
	if err := json.Unmarshal(stored, &s); err != nil {
		return Summary{}, fmt.Errorf("the summary is damaged or from a later release: %w", err)
	}
	return s, nil
}

// Encode gives the stored form.
func (s Summary) Encode() ([]byte, error) { return json.Marshal(s) }
