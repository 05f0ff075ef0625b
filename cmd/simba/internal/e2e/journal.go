//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Entry is a line of the probes' journal.
type Entry struct {
	// Event is "start", "exit", "overlap", or a signal's text, as in "terminated".
	Event string
	Name  string
	At    time.Time
	// PID is the probe's id, Guard its parent's, and Node its simba's [Process.Node].
	PID, Guard, Node int
	Token            int64
	Partition        int
	// Tick and Attempt are zero unless the run is on a calendar schedule.
	Tick    time.Time
	Attempt int
}

// Probe is "--" and the probe's command line, with the given flags of package probe.
func (s *Site) Probe(flags ...string) []string {
	return append([]string{"--", filepath.Join(binDir, "probe"), "-dir", s.Dir}, flags...)
}

// StartProbe starts simba with space-separated arguments, and the probe as its command.
func (s *Site) StartProbe(args string, probeFlags ...string) *Process {
	s.t.Helper()
	return s.Start(append(strings.Fields(args), s.Probe(probeFlags...)...)...)
}

// Journal returns the entries so far, in order: those of the given events, or all.
func (s *Site) Journal(events ...string) (entries []Entry) {
	text, _ := os.ReadFile(s.Path("journal"))
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var entry Entry
		if decoder.Decode(&entry) != nil {
			return entries
		}
		if len(events) == 0 || slices.Contains(events, entry.Event) {
			entries = append(entries, entry)
		}
	}
}

// AwaitEntry waits for the nth entry of an event, counted from 1.
func (s *Site) AwaitEntry(event string, n int) Entry {
	s.t.Helper()
	Await(s.t, event+" number "+strconv.Itoa(n), func() bool { return len(s.Journal(event)) >= n })
	return s.Journal(event)[n-1]
}

// WantEvents checks the whole journal.
func (s *Site) WantEvents(want ...string) {
	s.t.Helper()
	var got []string
	for _, entry := range s.Journal() {
		got = append(got, entry.Event)
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("the journal has %q, want %q", got, want)
	}
}

// NodeOf is the simba whose probe wrote an entry.
func (s *Site) NodeOf(entry Entry) *Process { return s.processes[entry.Node] }

// AwaitGone waits until a probe and its child have ended, reaped or not. It is
// for a name without partitions, of which no other probe is about to start.
func (s *Site) AwaitGone(entry Entry) {
	s.t.Helper()
	lock, err := os.Open(s.Path(entry.Name + "..flock"))
	if err != nil {
		s.t.Fatal(err)
	}
	defer lock.Close()
	Await(s.t, "the probe's end", func() bool { return syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil })
	// A process that is being forked may share the descriptor for a moment.
	_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_UN)
}
