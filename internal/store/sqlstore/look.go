package sqlstore

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
)

// markerSource implements recovery.Source.
type markerSource struct {
	// selectSight reads the marker, the clock and the dialect's facts at one instant.
	selectSight string
}

// The kinds of an entry.
const (
	groupEntry = iota
	leaseEntry
	reservedEntry
	markerEntry
	factEntry
)

// entry is a row of a statement that reads several things at once.
type entry struct {
	kind, number integer
	name         string
}

func (e *entry) columns() []any { return []any{&e.kind, &e.number, &e.name} }

// NowFact is among the [Facts] of every dialect. It is [Dialect.Now].
const NowFact = "now"

func newMarkerSource(dialect *Dialect) markerSource {
	statement := fmt.Sprintf(`SELECT %d, token, name FROM simba_lease WHERE %s`, markerEntry, isMarker)
	facts := map[string]string{NowFact: "{now}", flagFact: countFlag}
	maps.Copy(facts, dialect.Facts)
	for _, name := range slices.Sorted(maps.Keys(facts)) {
		statement += fmt.Sprintf(` UNION ALL SELECT %d, %s, '%s'`, factEntry, facts[name], name)
	}
	return markerSource{statement}
}

// visit tells Look and Replace which session they work for. They are called by the
// recovery.Keeper, which all sessions of a store share, so it travels in the context.
type visit struct {
	db *DB
	// holder, if set, is a session whose holdings are read in the same round trip.
	holder   string
	holdings holdings
}

type visitKey struct{}

func (v *visit) in(ctx context.Context) context.Context { return context.WithValue(ctx, visitKey{}, v) }

func visitOf(ctx context.Context) *visit { return ctx.Value(visitKey{}).(*visit) }

// Look implements recovery.Source.
func (m markerSource) Look(ctx context.Context) (_ recovery.Sight, err error) {
	var entries []entry
	v := visitOf(ctx)
	if v.holder == "" {
		entries, err = Read(ctx, v.db, (*entry).columns, m.selectSight)
	} else {
		entries, err = readHoldings(ctx, v.db, v.holder, m.selectSight)
	}
	if err != nil {
		return recovery.Sight{}, err
	}
	v.holdings = holdingsAmong(entries)
	stored, facts := new(storedMarker), Facts{}
	places := stored.rows()
	for _, e := range entries {
		if place := places[e.name]; e.kind.value == markerEntry && place != nil {
			*place = e.number.value
		} else if e.kind.value == factEntry {
			facts[e.name] = e.number.value
		}
	}
	v.db.freshness.flagUp.Store(facts[flagFact] > 0)
	server, err := v.db.dialect.Identify(ctx, v.db, facts, stored.identity)
	if err != nil {
		return recovery.Sight{}, err
	}
	seen := recovery.Sight{Marker: stored.marker(), Now: facts[NowFact], Instance: strconv.FormatInt(server.Instance, 10)}
	server.judge(ctx, &seen)
	return seen, nil
}

// peek says how the latest recovery stands, and writes nothing.
func (s *Store) peek(ctx context.Context) (recovered backend.Recovery, err error) {
	db, err := s.db.pin(ctx)
	if err == nil {
		recovered, err = s.keeper.Peek((&visit{db: db}).in(ctx))
	}
	if s.db.is(err, MissingTable) {
		return backend.Recovery{}, nil
	}
	return recovered, err
}
