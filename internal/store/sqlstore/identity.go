package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
)

// Identity tells a store from the one that takes its place in a promotion, a restore
// or a restart. A part that an account cannot see is 0, and is not compared, so
// accounts with different rights agree.
type Identity struct {
	// Host differs on another server, or in another file.
	Host int64
	// Timeline rises with each promotion of a server that has the same Host.
	Timeline int64
	// Table differs once simba_lease has been made anew.
	Table int64
	// Boot is when the server started, in epoch milliseconds. The marker has it only
	// if the server may lose commits in a restart.
	Boot int64
}

// Server is what a dialect knows about the server that answered a look.
type Server struct {
	Identity
	// Instance is the value for which [Dialect.Admitted] holds.
	Instance int64
	// Volatile says that a restart may lose commits.
	Volatile bool
	// IfUnmarked is set if a missing marker may have been lost, and need not mean a first use.
	IfUnmarked backend.RecoveryCause
	// PromotedBy, if set, gives a time by which the timeline had begun, or 0.
	PromotedBy func(ctx context.Context) int64
}

// ErrOtherServer is the error of a [Dialect.Identify] that did not reach the server which gave the facts.
var ErrOtherServer = errors.New("two statements in a row reached different servers; do all connections reach one primary?")

// Facts are the values of [Dialect.Facts] by their names. A null is 0.
type Facts map[string]int64

// Fingerprint turns text into a part of an [Identity].
func Fingerprint(text string) int64 {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return max(1, int64(hash.Sum64()>>1))
}

const identityFormat = "%d/%d/%d/%d"

// String is the form of [recovery.Marker.Server].
func (id Identity) String() string {
	if id == (Identity{}) {
		return ""
	}
	return fmt.Sprintf(identityFormat, id.Host, id.Timeline, id.Table, id.Boot)
}

func parseIdentity(text string) (id Identity) {
	_, _ = fmt.Sscanf(text, identityFormat, &id.Host, &id.Timeline, &id.Table, &id.Boot) // Only the empty one fails.
	return id
}

func differ(a, b int64) bool { return a != 0 && b != 0 && a != b }

// judge compares the server with the identity in the marker, and notes in seen whether
// writes may have been lost, and by when.
func (server Server) judge(ctx context.Context, seen *recovery.Sight) {
	// MySQL's boot and PostgreSQL's checkpoints are known to the second.
	const rounding = 1000
	marked, next := parseIdentity(seen.Marker.Server), server.Identity
	if !server.Volatile {
		next.Boot = 0
	}
	switch {
	case seen.Marker.Created == 0:
		if seen.Suspicion = server.IfUnmarked; seen.Suspicion == backend.CauseEmptyStart {
			seen.LostBy = server.Boot
		}
	case differ(marked.Host, server.Host), differ(marked.Table, server.Table):
		seen.Suspicion = backend.CauseServerChanged
	case differ(marked.Timeline, server.Timeline):
		seen.Suspicion = backend.CauseServerChanged
		if by := server.PromotedBy(ctx); by != 0 {
			// The old primary may have gone on renewing sessions after the promotion, so
			// allow it one more lease.
			seen.LostBy = by + rounding + seen.Marker.Lease
		}
	case differ(marked.Boot, server.Boot):
		seen.Suspicion = backend.CauseServerChanged
		if server.Timeline == marked.Timeline && server.Host == marked.Host && server.Boot > marked.Boot {
			seen.LostBy = server.Boot + rounding
		}
	default:
		// Keep the parts that this account cannot see. Keep Boot too, even if flushing has
		// been turned on since: a crash could still lose the commits from before that.
		next = Identity{
			Host: cmp.Or(next.Host, marked.Host), Timeline: cmp.Or(next.Timeline, marked.Timeline),
			Table: cmp.Or(next.Table, marked.Table), Boot: cmp.Or(next.Boot, marked.Boot),
		}
	}
	seen.Server = next.String()
}
