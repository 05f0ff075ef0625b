package redis

import (
	"cmp"
	"context"
	"strconv"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/layout"
	"github.com/simba-go/simba/internal/store/recovery"
)

const markerKey = layout.RedisMarker

// markerSource implements [recovery.Source].
type markerSource struct {
	*store
	// reader is set for a listing. It begins no recovery, so it need not ask the Sentinels.
	reader bool
}

func (m markerSource) Look(ctx context.Context) (recovery.Sight, error) {
	// Read the marker before the servers. The other way round, another client could write
	// newer facts in between, and the difference would look like a change of server.
	seen, own, err := m.readMarker(ctx, !m.cluster)
	if err != nil {
		return seen, err
	}
	noted := parseNotes(seen.Marker.Server)
	servers, err := m.findServers(ctx, own, noted)
	if err != nil {
		return seen, err
	}
	m.lastServers.Store(&servers)
	verdict := comparison{m.settings, m.cluster, seen.Marker, seen.Now, noted, servers}.verdict()
	seen.Server, seen.Instance, seen.Suspicion = verdict.notes.String(), m.instanceOf(servers), verdict.suspicion
	if seen.Suspicion == "" {
		return seen, nil
	}
	if !m.reader {
		if seen.Now, err = m.startOfWait(ctx, own, seen.Suspicion); err != nil {
			return seen, err
		}
	}
	if verdict.lostBefore > 0 {
		seen.LostBy = seen.Now - verdict.lostBefore.Milliseconds()
	}
	return seen, nil
}

// startOfWait reads the clock again, after all else. The wait must not begin before
// the evidence was found, nor while the Sentinels still vouch for an old primary.
func (m markerSource) startOfWait(ctx context.Context, own server, cause backend.RecoveryCause) (int64, error) {
	vouchAge, err := m.vouch(ctx, own.runID, maxVouchAge)
	if err != nil {
		return 0, err
	}
	again, _, err := m.readMarker(ctx, false)
	if vouchAge > 0 && cause == backend.CauseServerChanged {
		// The Sentinels that could not be asked may not have heard of the new primary yet.
		again.Now += maxVouchAge.Milliseconds()
	}
	return again.Now, err
}

// markerFields are the fields of the marker's hash: the two texts, then [numbersOf].
var markerFields = []string{"servers", "cause", "created", "written", "lease", "lease-until", "lost-by", "wait-from", "wait-until"}

func numbersOf(m *recovery.Marker) []*int64 {
	return []*int64{&m.Created, &m.Written, &m.Lease, &m.LeaseUntil, &m.LostBy, &m.WaitFrom, &m.WaitUntil}
}

// readMarker gives the marker and the time, and if asked, describes the server that has them.
func (s *store) readMarker(ctx context.Context, describe bool) (seen recovery.Sight, own server, err error) {
	args := append([]string{""}, markerFields...)
	if describe {
		args[0] = "describe"
	}
	reply := s.sendWithPiggyback(ctx, call{readMarkerScript, []string{markerKey}, args})
	if err := firstError([]Reply{reply}); err != nil {
		return seen, own, err
	}
	values := reply.Values
	if len(values) == 1 {
		return seen, own, cmp.Or(damage(markerKey, values[0]), errBadReply)
	}
	if len(values) <= len(markerFields) {
		return seen, own, errBadReply
	}
	if seen.Now, err = strconv.ParseInt(values[0], 10, 64); err != nil {
		return seen, own, errBadReply
	}
	seen.Marker.Server, seen.Marker.Cause = values[1], backend.RecoveryCause(values[2])
	for i, number := range numbersOf(&seen.Marker) {
		if *number, err = strconv.ParseInt(cmp.Or(values[3+i], "0"), 10, 64); err != nil {
			return seen, own, damage(markerKey, "!its field "+markerFields[2+i]+" is not a whole number")
		}
	}
	return seen, parseServer(values[1+len(markerFields):], markerKey), nil
}

func (m markerSource) Replace(ctx context.Context, seen recovery.Sight, next recovery.Marker) (bool, error) {
	args := []string{decimal(seen.Marker.Written), markerFields[0], next.Server, markerFields[1], string(next.Cause)}
	for i, number := range numbersOf(&next) {
		args = append(args, markerFields[2+i], decimal(*number))
	}
	replies, err := m.run(ctx, replicated, call{replaceMarkerScript, []string{markerKey}, args})
	if err != nil {
		return false, err
	}
	found, err := answers(replies, 1)
	return err == nil && found[0] == "1", err
}

// A piggyback is the calls of a keep-alive. They leave in one pipeline with the first
// look at the marker, which saves a round trip. It travels in the context because the
// [recovery.Keeper] decides when to look.
type piggyback struct {
	calls   []call
	replies []Reply
}

type piggybackKey struct{}

func (c *piggyback) along(ctx context.Context) context.Context {
	return context.WithValue(ctx, piggybackKey{}, c)
}

func (s *store) sendWithPiggyback(ctx context.Context, look call) Reply {
	c, _ := ctx.Value(piggybackKey{}).(*piggyback)
	if c == nil || c.replies != nil {
		return s.send(ctx, s.client, local, []call{look})[0]
	}
	replies := s.send(ctx, s.client, replicatedAndIdentified, append([]call{look}, c.calls...))
	c.replies = replies[1:]
	return replies[0]
}
