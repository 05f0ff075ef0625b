package sqlstore

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/clock"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/recovery"
)

// The marker is rows of simba_lease with no session, each with one number as its
// token. So it needs no table or grant of its own, and whatever deletes or restores
// the leases does the same to it. Statements name these two rows.
const (
	WrittenRow   = names.OwnPrefix + "written"
	WaitUntilRow = names.OwnPrefix + "wait-until"
)

// causes are stored as their places here.
var causes = []backend.RecoveryCause{"", backend.CauseServerChanged, backend.CauseWritesLost, backend.CauseKeysDropped, backend.CauseEmptyStart}

// storedMarker is a marker as numbers.
type storedMarker struct {
	recovery.Marker
	identity Identity
	cause    int64
}

func toStored(m recovery.Marker) *storedMarker {
	return &storedMarker{Marker: m, identity: parseIdentity(m.Server), cause: int64(slices.Index(causes, m.Cause))}
}

func (s *storedMarker) marker() recovery.Marker {
	m := s.Marker
	m.Server, m.Cause = s.identity.String(), backend.CauseWritesLost // for a cause of a later version
	if 0 <= s.cause && s.cause < int64(len(causes)) {
		m.Cause = causes[s.cause]
	}
	return m
}

// rows gives the place of each row's number. A missing row counts as 0.
func (s *storedMarker) rows() map[string]*int64 {
	const own = names.OwnPrefix
	return map[string]*int64{
		own + "created": &s.Created, WrittenRow: &s.Written,
		own + "host": &s.identity.Host, own + "timeline": &s.identity.Timeline, own + "table": &s.identity.Table, own + "boot": &s.identity.Boot,
		own + "lease": &s.Lease, own + "lease-until": &s.LeaseUntil,
		own + "cause": &s.cause, own + "lost-by": &s.LostBy, own + "wait-from": &s.WaitFrom, WaitUntilRow: &s.WaitUntil,
	}
}

var (
	markerRows = slices.Sorted(maps.Keys(new(storedMarker).rows()))
	isMarker   = `name IN ('` + strings.Join(markerRows, `', '`) + `')`
)

// notOwn is the condition that the row l is none of Simba's own records.
const notOwn = `l.name NOT LIKE '` + names.OwnPrefix + `%'`

func isOwn(name string) bool { return strings.HasPrefix(name, names.OwnPrefix) }

const (
	// Most writes skip locked rows, but an insert waits, so writing the marker has a time
	// limit. It is short for a routine update, which must not make its keep-alive late.
	replaceLimit = 5 * time.Second
	renewLimit   = 250 * time.Millisecond
	// A client that lost a race to begin a wait gives the winner up to this long to commit.
	longestYield = 100 * time.Millisecond
)

// Replace implements recovery.Source. It writes only the rows that change: on MySQL
// each grant share-locks the row of WaitUntil, so rewriting that would hold grants up.
func (m markerSource) Replace(ctx context.Context, seen recovery.Sight, next recovery.Marker) (bool, error) {
	var (
		changes []Record
		missing []string
	)
	before, after := toStored(seen.Marker).rows(), toStored(next).rows()
	for _, name := range markerRows {
		if *before[name] == *after[name] {
			continue
		}
		if changes = append(changes, Record{Name: name, Token: *after[name]}); *before[name] == 0 {
			missing = append(missing, name)
		}
	}
	db, limit := visitOf(ctx).db, replaceLimit
	if next.WaitUntil == seen.Marker.WaitUntil && next.Server == seen.Marker.Server && next.Cause == seen.Marker.Cause {
		limit = renewLimit
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if len(missing) > 0 {
		if _, err := db.Exec(ctx, db.dialect.AddMarker, missing); err != nil {
			return false, err
		}
	}
	count, err := db.Exec(ctx, db.dialect.SetMarker, seen.Marker.Written, int64(len(changes)), changes)
	if err == nil && count == 0 && next.WaitUntil != seen.Marker.WaitUntil {
		err = clock.Pause(ctx, rand.N(longestYield))
	}
	return count == int64(len(changes)), err
}
