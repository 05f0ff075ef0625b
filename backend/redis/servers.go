package redis

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// server is what one server tells about itself.
type server struct {
	// runID changes with each start. It is empty if the server hides its identity.
	runID string
	// replicationID changes with each start and each promotion, and when a first replica attaches.
	replicationID string
	// inherited says that it continues the history of another replication id, as after a promotion.
	inherited bool
	// age is the least time that it has been running.
	age time.Duration

	replica, inCluster bool
	// replicated says that it has a replica, or has had one lately.
	replicated bool
	appendOnly bool

	flushes, evicted int64
	policy           string
	memoryLimited    bool

	// via is the key by which the call was routed to it, if any.
	via        string
	durability diskSafety
}

// parseServer reads the answer of describe_server.lua.
func parseServer(pairs []string, via string) server {
	facts := make(map[string]string, len(pairs)/2)
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		facts[pairs[0]] = pairs[1]
	}
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(facts[name], 10, 64)
		return n
	}
	// The uptime counts the clock's changes of second: a server that started at 0.99 says 1
	// at 1.00. So take one off, and add the part of the current second.
	age := time.Duration(number("uptime_in_seconds")-1)*time.Second + time.Duration(number("microsecond"))*time.Microsecond
	return server{
		runID:         facts["run_id"],
		replicationID: facts["master_replid"],
		inherited:     strings.Trim(facts["master_replid2"], "0") != "",
		age:           max(age, 0),
		replica:       facts["role"] == "slave",
		inCluster:     cmp.Or(facts["redis_mode"], facts["server_mode"]) == "cluster",
		replicated:    facts["connected_slaves"] != "0" || facts["repl_backlog_active"] != "0",
		appendOnly:    facts["aof_enabled"] == "1",
		flushes:       number("flushes"),
		evicted:       number("evicted_keys"),
		policy:        facts["maxmemory_policy"],
		memoryLimited: number("maxmemory") > 0,
		via:           via,
	}
}

// findServers describes each server that holds a part of the store, once. It gives
// none if any hides its identity. Own is the marker's server, unless in a Cluster.
func (s *store) findServers(ctx context.Context, own server, noted notes) (found []server, err error) {
	began := time.Now()
	switch {
	case s.cluster:
		found, err = s.describePrimaries(ctx)
	case s.bySlot:
		found, err = s.describeShards(ctx, own, noted)
	default:
		found = []server{own}
	}
	if err != nil || slices.ContainsFunc(found, func(each server) bool { return each.runID == "" }) {
		return nil, err
	}
	// Ages are set against the time that came with the marker, so take off what has passed since.
	for i := range found {
		found[i].age = max(found[i].age-time.Since(began), 0)
	}
	slices.SortStableFunc(found, func(a, b server) int { return cmp.Compare(a.runID, b.runID) })
	found = slices.CompactFunc(found, func(a, b server) bool { return a.runID == b.runID })
	// Behind a proxy with several servers, nothing tells which of them answered CONFIG GET.
	if !s.cluster && len(found) == 1 {
		found[0].durability = s.askDurability(ctx, s.asPrimary(s.client), found[0])
	}
	return found, nil
}

func (s *store) describePrimaries(ctx context.Context) ([]server, error) {
	primaries, err := s.primaries(ctx)
	if err != nil {
		return nil, err
	}
	found, errs := make([]server, len(primaries)), make([]error, len(primaries))
	var asking sync.WaitGroup
	for i, each := range primaries {
		asking.Go(func() {
			facts, err := s.askServer(ctx, each, serverScript)
			if errors.Is(err, errOwnsNoSlot) {
				found[i].replica = true
				return
			}
			found[i], errs[i] = parseServer(facts, ""), err
			found[i].durability = s.askDurability(ctx, each, found[i])
		})
	}
	asking.Wait()
	// A driver's map of the Cluster may be out of date, or include the replicas.
	found = slices.DeleteFunc(found, func(each server) bool { return each.replica })
	if len(found) == 0 {
		return nil, driverError(errOutdatedMap)
	}
	return found, errors.Join(errs...)
}

// describeShards asks the servers behind a proxy, which cannot be listed. Each is
// known by a key that leads to it, from the first acquire that got there.
func (s *store) describeShards(ctx context.Context, own server, noted notes) ([]server, error) {
	var calls []call
	for _, key := range append(noted.routes(), s.unverifiedRoutes.keys()...) {
		if key != own.via {
			calls = append(calls, call{script: serverScript, keys: []string{key}})
		}
	}
	replies, err := s.run(ctx, local, calls...)
	found := []server{own}
	for i, reply := range replies {
		found = append(found, parseServer(reply.Values, calls[i].keys[0]))
	}
	return found, err
}

// unverifiedRoutes holds keys that led an acquire to a server which had not been verified,
// while that acquire has the marker checked.
type unverifiedRoutes struct {
	mu     sync.Mutex
	routes []string
}

func (s *unverifiedRoutes) keys() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.routes)
}

func (s *unverifiedRoutes) add(keys []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.routes = append(s.routes, keys...)
}

func (s *unverifiedRoutes) remove(keys []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range keys {
		i := slices.Index(s.routes, key)
		s.routes = slices.Delete(s.routes, i, i+1)
	}
}
