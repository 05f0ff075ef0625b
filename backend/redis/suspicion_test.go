package redis

import (
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
)

// These cases take a real server too long to reach.
func TestVerdicts(t *testing.T) {
	const now, minute = int64(1e12), int64(60_000)
	durable := diskSafety{verdict: safeOnDisk}
	for name, c := range map[string]struct {
		settings   settings
		noted      notes
		servers    []server
		suspicion  backend.RecoveryCause
		lostBefore time.Duration
		want       notes
	}{
		"an account without CONFIG drops a stale note": {
			noted: notes{{runID: "a", durableAt: now - 3*minute}}, servers: []server{{runID: "a"}}, want: notes{{runID: "a"}},
		},
		"so does one without INFO": {noted: notes{{runID: "a", durableAt: now - 3*minute}}, want: notes{{runID: "a"}}},
		"one with CONFIG renews it in good time": {
			noted: notes{{runID: "a", durableAt: now - minute}}, servers: []server{{runID: "a", durability: durable}},
			want: notes{{runID: "a", durableAt: now}},
		},
		"an old note holds if nobody has used the store since": {
			noted: notes{{runID: "a", durableAt: now - 600*minute}}, servers: []server{{runID: "b", appendOnly: true, age: time.Minute}},
			want: notes{{runID: "b"}},
		},
		"a durable server came back from a snapshot": {
			noted: notes{{runID: "a", durableAt: now}}, servers: []server{{runID: "b", age: time.Minute}},
			suspicion: backend.CauseServerChanged, lostBefore: time.Minute, want: notes{{runID: "b"}},
		},
		"a server older than the marker's last renewal was promoted, though the trace has faded": {
			noted: notes{{runID: "a", durableAt: now}}, servers: []server{{runID: "b", appendOnly: true, age: 100 * time.Hour}},
			suspicion: backend.CauseServerChanged, want: notes{{runID: "b"}},
		},
		"another node took a durable one's place": {
			noted:     notes{{runID: "a", durableAt: now, nodeID: "x"}},
			servers:   []server{{runID: "b", appendOnly: true, durability: diskSafety{safeOnDisk, "y"}}},
			suspicion: backend.CauseServerChanged, want: notes{{runID: "b", durableAt: now, nodeID: "y"}},
		},
		"a shard was added": {noted: notes{{runID: "a"}}, servers: []server{{runID: "a"}, {runID: "b"}}, want: notes{{runID: "a"}, {runID: "b"}}},
		"the counters were reset": {
			noted: notes{{runID: "a", flushes: 2, evicted: 9}}, servers: []server{{runID: "a"}}, want: notes{{runID: "a"}},
		},
		"keys with a TTL are being evicted": {
			noted: notes{{runID: "a"}}, servers: []server{{runID: "a", evicted: 9, policy: "volatile-lru"}}, want: notes{{runID: "a"}},
		},
		"eviction is allowed, and goes on": {
			settings: settings{allowEviction: true}, noted: notes{{runID: "a", evicted: 1}},
			servers: []server{{runID: "a", evicted: 9, policy: "allkeys-lru"}}, want: notes{{runID: "a", evicted: 1}},
		},
		"a proxy hides a Cluster's other primaries": {
			settings: settings{bySlot: true}, noted: notes{{runID: "a"}, {runID: "b"}},
			servers: []server{{runID: "a", inCluster: true, via: markerKey}}, want: notes{{runID: "a", via: markerKey}, {runID: "b"}},
		},
	} {
		// It was last renewed ten hours ago.
		marker := recovery.Marker{Created: 1, Written: 5000, Lease: minute, LeaseUntil: now - 598*minute}
		got := comparison{settings: c.settings, marker: marker, now: now, noted: parseNotes(c.noted.String()), servers: c.servers}.verdict()
		if got.suspicion != c.suspicion || got.lostBefore != c.lostBefore || got.notes.String() != c.want.String() {
			t.Errorf("%s: got %q, %v ago, and the notes %s", name, got.suspicion, got.lostBefore, got.notes)
		}
	}
}
