package redis

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
)

// A client that can read the configuration renews the marker's note of a durable
// server. One that cannot leaves the note alone until it is stale, and then drops it.
const (
	durableRenewal = 30 * time.Second
	durableStale   = 2 * time.Minute
)

// comparison compares the servers as they are now with the marker's notes of them.
type comparison struct {
	settings
	cluster bool
	marker  recovery.Marker
	now     int64
	noted   notes
	servers []server
}

// verdict is what a comparison finds.
type verdict struct {
	// notes are what the marker should hold from now on.
	notes     notes
	suspicion backend.RecoveryCause
	// lostBefore is the least time that has passed since the suspected loss.
	lostBefore time.Duration
}

// suspect adds a possible loss. The latest one decides.
func (v *verdict) suspect(cause backend.RecoveryCause, ago time.Duration) {
	if v.suspicion == "" || ago < v.lostBefore {
		v.suspicion, v.lostBefore = cause, ago
	}
}

func (c comparison) verdict() (v verdict) {
	var newcomers []server
	for _, current := range c.servers {
		old, known := c.noted.of(current.runID)
		v.notes = append(v.notes, c.updated(old, known, current))
		switch {
		case len(c.noted) == 0:
			c.judgeUnmarked(&v, current)
		case !known:
			newcomers = append(newcomers, current)
		case current.replicationID != old.replicationID && current.inherited:
			v.suspect(backend.CauseServerChanged, 0) // It was demoted, and promoted again.
		case c.flushedSince(old, current) || c.evictedSince(old, current):
			v.suspect(backend.CauseKeysDropped, 0)
		}
	}
	var missing notes
	for _, old := range c.noted {
		if _, present := v.notes.of(old.runID); present {
			continue
		}
		if c.outOfSight(old) {
			v.notes = append(v.notes, c.withoutStaleDurability(old))
		} else {
			missing = append(missing, old)
		}
	}
	c.judgeMissing(&v, missing, newcomers)
	return v
}

// judgeUnmarked is for a store that has no marker, or one from clients that cannot see the servers.
func (c comparison) judgeUnmarked(v *verdict, current server) {
	switch {
	case c.marker.Cause != "":
	case current.flushes > 0 || current.evicted > 0:
		v.suspicion, v.lostBefore = backend.CauseKeysDropped, 0
	default:
		v.suspect(backend.CauseEmptyStart, current.age)
	}
}

// judgeMissing is for servers that are gone. Newcomers alone are no loss: the store has grown.
func (c comparison) judgeMissing(v *verdict, missing notes, newcomers []server) {
	for _, old := range missing {
		restartedWhole := func(current server) bool {
			return old.durableAt != 0 && c.restarted(current) && current.appendOnly && current.durability.verdict != unsafeOnDisk &&
				current.durability.nodeID == old.nodeID
		}
		switch {
		case slices.ContainsFunc(newcomers, restartedWhole):
		case len(newcomers) < len(missing) || slices.ContainsFunc(newcomers, func(s server) bool { return !c.restarted(s) }):
			v.suspect(backend.CauseServerChanged, 0)
		default:
			for _, current := range newcomers {
				v.suspect(backend.CauseServerChanged, current.age)
			}
		}
	}
}

// restarted tells a server that was started anew from a replica that was promoted. A server
// forgets in time that it was promoted, but its uptime shows that it ran before the marker
// was last renewed.
func (c comparison) restarted(current server) bool {
	return !current.inherited && !current.replica && c.now-current.age.Milliseconds() >= c.marker.RenewedAt()
}

// outOfSight says that this client cannot tell what became of a server: its account may
// not ask, or it reaches a Cluster through a proxy and no key is known to lead there.
func (c comparison) outOfSight(old note) bool {
	return len(c.servers) == 0 || c.bySlot && !c.cluster && c.servers[0].inCluster && old.via == ""
}

// flushedSince says that the server was flushed. On the marker's own server the count is
// ignored: the marker is still there, so another database was flushed. A count that has
// fallen to 0 comes from CONFIG RESETSTAT.
func (c comparison) flushedSince(old note, current server) bool {
	return current.via != markerKey && current.flushes > 0 && current.flushes != old.flushes
}

// evictedSince says that leases may have been evicted, which have no TTL. Where that risk
// is accepted only the first time counts, or a busy cache would never grant anything.
func (c comparison) evictedSince(old note, current server) bool {
	return current.evicted > 0 && current.evicted != old.evicted &&
		!strings.HasPrefix(current.policy, "volatile-") && (!c.allowEviction || old.evicted == 0)
}

func (c comparison) updated(old note, known bool, current server) note {
	n := c.withoutStaleDurability(old)
	n.runID, n.replicationID, n.flushes, n.via = current.runID, current.replicationID, current.flushes, cmp.Or(current.via, old.via)
	// Evictions that do not count must not make every keep-alive write the marker.
	if !known || current.evicted == 0 || c.evictedSince(old, current) {
		n.evicted = current.evicted
	}
	switch safety := current.durability; {
	case safety.verdict == unsafeOnDisk:
		n.durableAt, n.nodeID = 0, ""
	case safety.verdict == safeOnDisk && c.now-n.durableAt > durableRenewal.Milliseconds():
		n.durableAt, n.nodeID = c.now, safety.nodeID
	}
	return n
}

func (c comparison) withoutStaleDurability(n note) note {
	if c.now-n.durableAt > durableStale.Milliseconds() {
		n.durableAt, n.nodeID = 0, ""
	}
	return n
}
