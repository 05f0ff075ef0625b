package control

import (
	"fmt"
	"maps"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
)

// MetadataKey is in the metadata of each node that obeys controls. Its value is [Marker].
const MetadataKey = "controls"

const markerFormat = "1-%d-%d"

// Marker is the version of the controls, and then a node's lease and renew interval in milliseconds.
func Marker(lease, renew time.Duration) string {
	return fmt.Sprintf(markerFormat, lease.Milliseconds(), renew.Milliseconds())
}

// IsObeyedBy says whether the node with that metadata obeys controls.
func IsObeyedBy(metadata map[string]string) bool { return metadata[MetadataKey] != "" }

// UsersMetadata leaves out what Simba has added for itself.
func UsersMetadata(metadata map[string]string) map[string]string {
	metadata = maps.Clone(metadata)
	delete(metadata, MetadataKey)
	return metadata
}

// HeldSince is when a holder's term began, or zero if that is not known.
func HeldSince(holder backend.Holder) time.Time {
	if began, known := names.TimeOfToken(holder.Token); holder.Since.IsZero() && known && IsObeyedBy(holder.Metadata) {
		return began
	}
	return holder.Since
}

// IsLate says that a session has missed a renewal, by a fifth of its interval or more. That cannot be known of an older node.
func IsLate(session backend.SessionInfo, now time.Time) bool {
	var leaseMillis, renewMillis int64
	if _, err := fmt.Sscanf(session.Metadata[MetadataKey], markerFormat, &leaseMillis, &renewMillis); err != nil {
		return false
	}
	const leastSlack = 500 * time.Millisecond
	lease, renew := time.Duration(leaseMillis)*time.Millisecond, time.Duration(renewMillis)*time.Millisecond
	limit := renew + max(renew/5, leastSlack)
	if session.Remaining > 0 {
		return lease-session.Remaining > limit
	}
	return !session.Renewed.IsZero() && now.Sub(session.Renewed) > limit
}
