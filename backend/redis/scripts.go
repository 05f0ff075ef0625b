package redis

import (
	"crypto/sha1" //nolint:gosec // Redis names a script by its SHA-1.
	"embed"
	"encoding/hex"
	"strings"

	"github.com/simba-go/simba/internal/layout"
)

//go:embed lua/*.lua
var luaFiles embed.FS

// A script answers an array of strings, as a rule one for each key. An answer
// that begins with '!' says what is wrong with that key, and an empty array says
// that the session is over. A lone answer may come without the array, which costs
// the server a buffer of its own. Every script is safe to run twice.
type script struct {
	source, digest string
	// piece is the most keys that one call takes, which bounds the time for
	// which it holds the server.
	piece int
}

const (
	smallRecords = 500
	largeRecords = 32
)

var (
	openScript    = newScript(1, "open")
	touchScript   = newScript(1, "touch")
	endScript     = newScript(1, "end")
	sessionScript = newScript(1, "session")
	scanScript    = newScript(1, "scan")

	acquireScript      = newScript(smallRecords, "own", "live", "now", "grant_free", "decimal", "record", "acquire")
	renewLeasesScript  = newScript(smallRecords, "own", "live", "now", "decimal", "record", "renew_leases")
	releaseScript      = newScript(smallRecords, "own", "free", "release")
	holdersScript      = newScript(smallRecords, "now", "decimal", "record", "holders")
	breakScript        = newScript(1, "now", "decimal", "record", "free", "break")
	listLeasesScript   = newScript(1, "now", "decimal", "record", "list_leases")
	enrolLeasesScript  = newScript(1, "now", "decimal", "enrol_leases")
	forgetLeasesScript = newScript(1, "now", "decimal", "forget_leases")

	joinScript         = newScript(smallRecords/2, "own", "live", "now", "decimal", "member", "join")
	renewGroupsScript  = newScript(smallRecords/2, "own", "live", "now", "decimal", "member", "renew_groups")
	leaveScript        = newScript(smallRecords, "own", "leave")
	membersScript      = newScript(largeRecords, "now", "decimal", "members")
	listGroupsScript   = newScript(1, "now", "decimal", "list_groups")
	enrolGroupsScript  = newScript(1, "enrol_groups")
	forgetGroupsScript = newScript(1, "forget_groups")

	readStateScript  = newScript(largeRecords, "now", "decimal", "read_state")
	writeStateScript = newScript(1, "own", "live", "now", "decimal", "record", "write_state")
)

// newScript joins files of the lua directory.
func newScript(piece int, files ...string) *script {
	var source []byte
	for _, file := range files {
		part, err := luaFiles.ReadFile("lua/" + file + ".lua")
		if err != nil {
			panic(err)
		}
		source = append(source, part...)
	}
	digest := sha1.Sum(source) //nolint:gosec // See the import.
	return &script{source: string(source), digest: hex.EncodeToString(digest[:]), piece: piece}
}

// keyspace is the common beginning of one kind of key.
type keyspace string

const (
	leaseKeys   keyspace = layout.RedisLease
	groupKeys   keyspace = layout.RedisGroup
	sessionKeys keyspace = layout.RedisSession

	metadataField = "meta:"
	stateField    = "state:"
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
