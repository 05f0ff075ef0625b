package redis

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // Redis names a script by its SHA-1.
	"embed"
	"encoding/hex"
	"strings"
	"sync"

	"github.com/simba-go/simba/internal/store/layout"
)

//go:embed lua/*.lua
var luaFiles embed.FS

// A script is one or more files of the lua directory, joined. The last file's header
// describes the whole call, and names what comes from the files before it.
//
// A script answers an array of strings, as a rule one for each key. An answer
// that begins with '!' says what is wrong with that key, and an empty array says
// that the session is over. A lone answer may come without the array, which costs
// the server a buffer of its own. Every script is safe to run twice.
type script struct {
	source, digest func() string
	// piece is the most keys that one call takes, which bounds the time for
	// which it holds the server.
	piece int
}

const (
	smallRecords  = 500
	queuedRecords = 100
	largeRecords  = 32
)

var (
	openScript    = newScript(1, "open")
	touchScript   = newScript(1, "touch")
	endScript     = newScript(1, "end")
	sessionScript = newScript(1, "session")
	scanScript    = newScript(1, "now", "scan")

	readMarkerScript    = newScript(1, "now", "decimal", "info", "describe_server", "read_marker")
	replaceMarkerScript = newScript(1, "replace_marker")
	waitUntilScript     = newScript(1, "wait_until")
	serverScript        = newScript(1, "info", "describe_server", "server")
	runIDScript         = newScript(1, "info", "run_id")
	nodeIDScript        = newScript(1, "node_id")

	sweepBeginScript  = newScript(1, "now", "decimal", "sweep_begin")
	sweepScanScript   = newScript(1, "stale", "sweep_scan")
	sweepDeleteScript = newScript(smallRecords/2, "stale", "now", "decimal", "queue", "sweep_delete")
	sweepSaveScript   = newScript(1, "now", "decimal", "sweep_save")

	acquireScript       = newScript(smallRecords, "admit_together", "clock", "filler", "grant_free", "decimal", "record", "grant", "queue", "acquire")
	acquireBySlotScript = newScript(1, "info", "admit_by_slot", "clock", "filler", "grant_free", "decimal", "record", "grant", "queue", "acquire")
	renewLeasesScript   = newScript(smallRecords, "own", "live", "now", "decimal", "record", "renew_leases")
	releaseScript       = newScript(smallRecords, "own", "free", "release", "now", "decimal", "queue", "tickets", "wake", "release_queued")
	holdersScript       = newScript(smallRecords, "now", "decimal", "record", "holders", "queue", "list_queues")
	breakScript         = newScript(1, "now", "decimal", "record", "free", "queue", "tickets", "wake", "remove", "break")
	listLeasesScript    = newScript(1, "now", "decimal", "record", "filler", "list_leases")
	enrolLeasesScript   = newScript(1, "now", "decimal", "enrol_leases")
	forgetLeasesScript  = newScript(1, "now", "decimal", "forget_leases")

	enqueueScript       = newScript(queuedRecords, "admit_together", "clock", "decimal", "record", "grant", "queue", "tickets", "enqueue")
	enqueueBySlotScript = newScript(1, "info", "admit_by_slot", "clock", "decimal", "record", "grant", "queue", "tickets", "enqueue")
	renewTicketsScript  = newScript(queuedRecords, "own", "live", "now", "decimal", "record", "queue", "tickets", "renew_tickets")
	dequeueScript       = newScript(queuedRecords, "own", "free", "now", "decimal", "record", "queue", "tickets", "wake", "remove", "dequeue")

	joinScript         = newScript(smallRecords/2, "own", "live", "now", "decimal", "member", "join")
	renewGroupsScript  = newScript(smallRecords/2, "own", "live", "now", "decimal", "member", "renew_groups")
	leaveScript        = newScript(smallRecords, "own", "leave")
	membersScript      = newScript(largeRecords, "now", "decimal", "members")
	listGroupsScript   = newScript(1, "now", "decimal", "list_groups")
	enrolGroupsScript  = newScript(1, "enrol_groups")
	forgetGroupsScript = newScript(1, "forget_groups")

	readStateScript  = newScript(largeRecords, "now", "decimal", "read_state")
	writeStateScript = newScript(1, "own", "live", "now", "decimal", "record", "write_state")

	readControlsScript = newScript(1, "now", "decimal", "read_controls")
	writeControlScript = newScript(1, "now", "decimal", "write_control")
	deleteStateScript  = newScript(1, "own", "live", "now", "decimal", "record", "delete_state")
)

// newScript does no work until the script is needed, since a short program runs few of them.
func newScript(piece int, files ...string) *script {
	source := sync.OnceValue(func() string { return joinLua(files) })
	digest := sync.OnceValue(func() string {
		sum := sha1.Sum([]byte(source())) //nolint:gosec // See the import.
		return hex.EncodeToString(sum[:])
	})
	return &script{source: source, digest: digest, piece: piece}
}

// joinLua joins files of the lua directory, without their comments.
func joinLua(files []string) string {
	var source []byte
	for _, file := range files {
		part, err := luaFiles.ReadFile("lua/" + file + ".lua")
		if err != nil {
			panic(err)
		}
		// The server hashes and keeps the whole source, and has no use for comments.
		for line := range bytes.Lines(part) {
			if !bytes.HasPrefix(bytes.TrimSpace(line), []byte("--")) {
				source = append(source, line...)
			}
		}
	}
	return string(source)
}

// keyspace is the common beginning of one kind of key.
type keyspace string

const (
	leaseKeys   keyspace = layout.RedisLease
	groupKeys   keyspace = layout.RedisGroup
	sessionKeys keyspace = layout.RedisSession

	metadataField = "meta:"
	stateField    = "state:"

	// placeholderPrefix and the id of the holder that a break took a lease from make the
	// id under which the name stays reserved. The scripts know it too.
	placeholderPrefix = "reserved:"
	// sharedHolder is the session of a lease that stands for shares. The scripts know it too.
	sharedHolder = "shared"
)

func (k keyspace) key(name string) string { return string(k) + name + "}" }

func (k keyspace) keys(names []string) []string {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = k.key(name)
	}
	return keys
}

func (k keyspace) name(key string) (string, bool) {
	rest, begins := strings.CutPrefix(key, string(k))
	name, ends := strings.CutSuffix(rest, "}")
	return name, begins && ends
}
