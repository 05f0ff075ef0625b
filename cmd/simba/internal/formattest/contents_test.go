package formattest

import (
	"slices"
	"testing"
	"time"

	"github.com/simba-go/simba"
)

// contents is what the writer of a frozen store was told by the API. It is frozen
// beside the store, as JSON.
type contents struct {
	// Free has the leases that were released, or whose holder is gone.
	Free map[string]freeLease
	// Abandoned has the partition count of each group whose members are gone.
	Abandoned map[string]int
	Jobs      map[string]lastRun
	Survivor  survivor

	// The rest came with version 2.

	// Marked says that the store's marker names its server. In a copy, that begins a recovery.
	Marked bool
	// Paused has the reason for each pause.
	Paused    map[string]string
	Drained   []string
	Histories map[string][]simba.Run
}

type freeLease struct {
	Token int64
	// Checkpoint is nil if there is none, which differs from an empty one.
	Checkpoint []byte
}

type lastRun struct {
	Tick    time.Time
	Attempt int
	Outcome string
	Host    string
}

// survivor is a node that still lives, as in a rolling upgrade.
type survivor struct {
	Session  string
	Metadata map[string]string
	Tokens   map[string]int64
	Groups   map[string]int
	// Shares came with version 2. The survivor also waits for each of these names, to have it alone.
	Shares map[string]shares
}

type shares struct {
	Limit  int
	Tokens []int64
}

// ticks is a calendar that does not depend on today's date.
type ticks []time.Time

func (c ticks) String() string { return "fixed ticks" }

func (c ticks) Next(after time.Time) time.Time {
	if i := slices.IndexFunc(c, after.Before); i >= 0 {
		return c[i]
	}
	return time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)
}

const forEver = 250 * 365 * 24 * time.Hour

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
