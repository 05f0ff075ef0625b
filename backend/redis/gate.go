package redis

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/simba-go/simba/internal/store/recovery"
)

// instanceOf writes the servers for [recovery.Pass.Instance], as admit_by_slot.lua reads them.
func (s *store) instanceOf(servers []server) string {
	var text strings.Builder
	for _, each := range servers {
		evicted := decimal(each.evicted)
		if strings.HasPrefix(each.policy, "volatile-") || s.allowEviction && each.evicted > 0 {
			evicted = anyEvictions // Further evictions begin no recovery: see [comparison.evictedSince].
		}
		text.WriteString(" " + each.replicationID + "/" + decimal(each.flushes) + "/" + evicted + "/" + each.runID)
	}
	return text.String()
}

const anyEvictions = "*"

// soleServer reads the instance of a store that has one server.
func soleServer(pass recovery.Pass) (replicationID, evicted, runID string) {
	if parts := strings.SplitN(strings.TrimPrefix(pass.Instance, " "), "/", 4); len(parts) == 4 {
		return parts[0], parts[2], parts[3]
	}
	return "", anyEvictions, ""
}

// gatedCalls builds the calls that grant something only if the store is still as the pass
// describes it. Routed by slot a script cannot read the marker, so this reads it first, and
// reports false if it has changed.
func (s *session) gatedCalls(ctx context.Context, req grantRequest, pass recovery.Pass) ([]call, bool, error) {
	waitUntil := decimal(pass.WaitUntil)
	if s.store.bySlot {
		found, err := s.admit(ctx, s.leases, req.leases, call{script: waitUntilScript, keys: []string{markerKey}})
		if err != nil || found[0] != waitUntil {
			return nil, false, err
		}
		return s.store.cut(req.bySlot, req.keys, nil, []string{s.id, s.lease, pass.Instance}, req.perKey), true, nil
	}
	if _, err := s.admit(ctx, s.leases, req.keys); err != nil {
		return nil, false, err
	}
	line, evicted, _ := soleServer(pass)
	if line != "" {
		line = "master_replid:" + line
	}
	return s.store.cut(req.together, req.keys, s.acquireKeys, []string{s.id, s.lease, waitUntil, line, evicted}, req.perKey), true, nil
}

// outdatedServers gives a key for each server that found the pass out of date.
func outdatedServers(calls []call, replies []Reply) []string {
	var byServer map[string]string
	for i, reply := range replies {
		if len(reply.Values) == 1 && strings.HasPrefix(reply.Values[0], "?") {
			if byServer == nil {
				byServer = map[string]string{}
			}
			byServer[reply.Values[0]] = calls[i].keys[0]
		}
	}
	if byServer == nil {
		return nil
	}
	return slices.Collect(maps.Values(byServer))
}

// renewPass looks at the marker again, and at the servers that the keys lead to.
func (s *session) renewPass(ctx context.Context, keys []string) error {
	s.store.unverifiedRoutes.add(keys)
	defer s.store.unverifiedRoutes.remove(keys)
	_, err := s.store.keeper.Check(ctx, s.client, nil)
	return err
}
