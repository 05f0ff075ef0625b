package redis

import (
	"context"
	"maps"
	"sync"
	"time"
)

// diskSafety says whether a server would come back from a restart with every write,
// and with no replica that could have taken its place.
type diskSafety struct {
	verdict diskVerdict
	// nodeID is set with safeOnDisk in a Cluster.
	nodeID string
}

type diskVerdict int

const (
	unknownOnDisk diskVerdict = iota
	safeOnDisk
	unsafeOnDisk
)

// askAgainAfter is how long a server that was not found durable is sent no CONFIG GET.
// If it became durable meanwhile, a restart only costs a needless recovery wait.
const askAgainAfter = time.Minute

func (s *store) askDurability(ctx context.Context, client primary, of server) diskSafety {
	if !of.appendOnly || of.replicated || of.replica {
		return diskSafety{verdict: unsafeOnDisk}
	}
	if s.notDurable.has(of.runID) {
		return diskSafety{}
	}
	safety := s.readDurability(ctx, client, of)
	if safety.verdict != safeOnDisk && ctx.Err() == nil {
		s.notDurable.add(of.runID)
	}
	return safety
}

func (s *store) readDurability(ctx context.Context, client primary, of server) diskSafety {
	reader, able := client.Scripting.(ConfigReader)
	if !able {
		return diskSafety{}
	}
	config, err := reader.ReadConfig(ctx, "*appendfsync*")
	switch {
	case err != nil || config["appendfsync"] == "":
		return diskSafety{}
	case config["appendfsync"] != "always" || config["no-appendfsync-on-rewrite"] != "no":
		return diskSafety{verdict: unsafeOnDisk}
	case !of.inCluster:
		return diskSafety{verdict: safeOnDisk}
	}
	found, err := s.askServer(ctx, client, nodeIDScript)
	if err != nil || len(found) != 1 || found[0] == "" {
		return diskSafety{}
	}
	return diskSafety{safeOnDisk, found[0]}
}

// notDurable remembers the servers that were lately not found to be safe, by run id.
type notDurable struct {
	mu    sync.Mutex
	since map[string]time.Time
}

func (d *notDurable) has(runID string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.since, func(_ string, since time.Time) bool { return time.Since(since) > askAgainAfter })
	_, has := d.since[runID]
	return has
}

func (d *notDurable) add(runID string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.since == nil {
		d.since = map[string]time.Time{}
	}
	d.since[runID] = time.Now()
}
