package redis

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/simba-go/simba/backend"
)

// note is what the marker keeps of one [server].
type note struct {
	runID, replicationID string
	flushes, evicted     int64
	via                  string
	// durableAt is when a client last saw that a restart would lose nothing, or 0.
	durableAt int64
	// nodeID goes with durableAt in a Cluster. It tells which server a restarted one was.
	nodeID string
}

// notes is the content of [recovery.Marker.Server].
type notes []note

func parseNotes(text string) notes {
	var parsed notes
	for encoded := range strings.FieldsSeq(text) {
		fields := backend.DecodeMetadata(encoded)
		number := func(name string) int64 {
			n, _ := strconv.ParseInt(fields[name], 10, 64)
			return n
		}
		parsed = append(parsed, note{
			runID: fields["run"], replicationID: fields["replication"], flushes: number("flushes"), evicted: number("evicted"),
			via: fields["via"], durableAt: number("durable"), nodeID: fields["node"],
		})
	}
	return parsed
}

// String gives the same text for the same notes in any order.
func (all notes) String() string {
	encoded := make([]string, len(all))
	for i, n := range all {
		fields := map[string]string{
			"run": n.runID, "replication": n.replicationID, "flushes": decimal(n.flushes), "evicted": decimal(n.evicted),
			"via": n.via, "durable": decimal(n.durableAt), "node": n.nodeID,
		}
		maps.DeleteFunc(fields, func(_, value string) bool { return value == "" || value == "0" })
		encoded[i] = backend.EncodeMetadata(fields)
	}
	slices.Sort(encoded)
	return strings.Join(encoded, " ")
}

func (all notes) of(runID string) (note, bool) {
	if i := slices.IndexFunc(all, func(n note) bool { return n.runID == runID }); i >= 0 {
		return all[i], true
	}
	return note{}, false
}

// routes gives the keys that lead to the servers.
func (all notes) routes() []string {
	var keys []string
	for _, n := range all {
		if n.via != "" {
			keys = append(keys, n.via)
		}
	}
	return keys
}
