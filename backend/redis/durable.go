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
	if verdict, remembered := s.notDurable.verdictOn(of.runID); remembered {
		return diskSafety{verdict: verdict}
	}
	safety := s.readDurability(ctx, client, of)
	if ctx.Err() == nil {
		s.notDurable.learn(of.runID, safety.verdict)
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

// notDurable remembers the servers that were lately not found to be safe, by run id. It keeps
// the verdict too, since the write that tells the marker of it may have to be tried again.
type notDurable struct {
	mu       sync.Mutex
	findings map[string]diskFinding
	// hasRead says that this account once could read a configuration. A failure is then taken for
	// a passing one: to stop asking would leave the marker's note of a durable server unchecked.
	hasRead bool
}

type diskFinding struct {
	verdict diskVerdict
	at      time.Time
}

func (d *notDurable) verdictOn(runID string) (_ diskVerdict, remembered bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.findings, func(_ string, f diskFinding) bool { return time.Since(f.at) > askAgainAfter })
	found, remembered := d.findings[runID]
	return found.verdict, remembered
}

func (d *notDurable) learn(runID string, verdict diskVerdict) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hasRead = d.hasRead || verdict != unknownOnDisk
	if verdict == safeOnDisk || verdict == unknownOnDisk && d.hasRead {
		return
	}
	if d.findings == nil {
		d.findings = map[string]diskFinding{}
	}
	d.findings[runID] = diskFinding{verdict, time.Now()}
}
