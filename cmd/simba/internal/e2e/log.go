//go:build unix

package e2e

import (
	"encoding/json"
	"strings"
	"time"
)

// Record is a line of a log in JSON.
type Record struct {
	Level, Msg, Name, Stream, Address string
	// First and Tick are the ends of a run of missed ticks. Tick alone is one that
	// was interrupted.
	First, Tick time.Time
}

// Log returns the records so far of a process that has --log-format json: those
// whose message holds the text. Any other line on standard error ends the test.
func (p *Process) Log(text string) (records []Record) {
	p.t.Helper()
	for line := range strings.Lines(p.Stderr()) {
		if !strings.HasSuffix(line, "\n") {
			break
		}
		var record Record
		if err := json.Unmarshal([]byte(line), &record); err != nil || record.Level == "" {
			p.t.Fatalf("%v wrote a line that is no record: %s", p, line)
		}
		if strings.Contains(record.Msg, text) {
			records = append(records, record)
		}
	}
	return records
}

// AwaitRecord waits for the first record whose message holds the text.
func (p *Process) AwaitRecord(text string) Record {
	p.t.Helper()
	Await(p.t, "the record "+text, func() bool { return len(p.Log(text)) > 0 })
	return p.Log(text)[0]
}
