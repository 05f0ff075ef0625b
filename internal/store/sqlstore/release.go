package sqlstore

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/simba-go/simba/backend"
)

// A contender's failed attempt locks a row for a moment, so a release that meets a
// lock tries again before it answers "busy".
const freeTries = 3

// releaseFindings is what kept a release from simply freeing its leases, by name.
type releaseFindings struct {
	// gone has the leases that the session lacked before this call wrote to them.
	gone   map[string]bool
	locked map[string]bool
	last   backend.LastTokens
}

// Release implements backend.Session.
func (s *Session) Release(ctx context.Context, req backend.ReleaseRequest) (res backend.ReleaseResult, err error) {
	for leases := range slices.Chunk(req.Leases, s.store.dialect.MaxBatch) {
		byTicket := s.grants.beginRelease(leases)
		records := make([]Record, len(leases))
		for i, lease := range leases {
			records[i] = Record{Name: lease.Name, Session: s.id, Token: lease.Token}
		}
		found, err := s.release(ctx, records, byTicket)
		if errors.Is(err, backend.ErrSessionExpired) {
			found = allGone(Names(records)) // The database was replaced: see [Pinner].
		} else if err != nil {
			return backend.ReleaseResult{}, err
		}
		res.Busy = slices.AppendSeq(res.Busy, maps.Keys(found.locked))
		for _, name := range s.grants.endRelease(leases, found) {
			if res.Lost = append(res.Lost, name); res.LastTokens == nil {
				res.LastTokens = backend.LastTokens{}
			}
			if token, known := found.last[name]; known {
				res.LastTokens[name] = token
			}
		}
	}
	s.sweepIfDue() // Names that are used once could pile up between two keep-alives.
	return res, nil
}

func (s *Session) release(ctx context.Context, records []Record, byTicket []string) (releaseFindings, error) {
	db := *s.db
	db.resent = new(bool)
	if len(records) == 1 && len(byTicket) == 1 {
		if freed, err := s.handOver(ctx, &db, records[0]); freed || err != nil {
			return releaseFindings{}, err
		}
	}
	defer s.store.wakeNext(ctx, s.db, byTicket)
	switch freed, err := s.store.dialect.FreeAll(ctx, &db, records); {
	case err != nil || freed == int64(len(records)):
		return releaseFindings{}, err
	case freed > 0:
		return findMissing(ctx, &db, Names(records), len(records)-int(freed))
	default:
		return releaseOneByOne(ctx, &db, records)
	}
}

// findMissing finds the names that a short cut skipped because they had no row. If it
// finds another number of them, a sweep or a grant came between, and it reports none.
func findMissing(ctx context.Context, db *DB, names []string, passedOver int) (releaseFindings, error) {
	rows, err := Read(ctx, db, (*leaseRow).columns, readLeases, names)
	if err != nil || len(names)-len(rows) != passedOver || *db.resent {
		return releaseFindings{}, err
	}
	found := allGone(names)
	found.last = lastTokens(names, rows)
	for _, row := range rows {
		delete(found.gone, row.name)
	}
	return found, nil
}

func allGone(names []string) releaseFindings {
	gone := make(map[string]bool, len(names))
	for _, name := range names {
		gone[name] = true
	}
	return releaseFindings{gone: gone}
}

// releaseOneByOne is the long way of a release: read, then free what is still the
// session's or is reserved for it.
func releaseOneByOne(ctx context.Context, db *DB, records []Record) (releaseFindings, error) {
	found := releaseFindings{gone: map[string]bool{}, locked: map[string]bool{}, last: backend.LastTokens{}}
	var placeholders []string
	for try, freed := 0, int64(0); len(records) > 0; try++ {
		names := Names(records)
		rows, err := Read(ctx, db, (*leaseRow).columns, readLeases, names)
		if err != nil {
			return found, err
		}
		maps.Copy(found.last, lastTokens(names, rows))
		// A row that is no longer ours was lost only if we cannot have freed it ourselves.
		records = found.sort(records, rows, freed == 0 && !*db.resent)
		for _, record := range records {
			if isPlaceholder(record) {
				placeholders = append(placeholders, record.Session)
			}
		}
		if len(records) == 0 || try == freeTries {
			break
		}
		if freed, err = db.Exec(ctx, db.dialect.Free, records); err != nil {
			return found, err
		}
		if freed == int64(len(records)) {
			records = nil
		}
	}
	for _, record := range records {
		found.locked[record.Name] = true
		placeholders = slices.DeleteFunc(placeholders, func(id string) bool { return id == record.Session })
	}
	dropPlaceholders(ctx, db, placeholders...)
	return found, nil
}

// sort returns the records that are left to free, as the rows have them now.
func (f releaseFindings) sort(records []Record, rows []leaseRow, untouched bool) (left []Record) {
	stored := make(map[Record]bool, len(rows))
	for _, row := range rows {
		stored[row.record()] = true
	}
	for _, record := range records {
		switch reserved := reservation(record); {
		case stored[record]:
			left = append(left, record)
		case stored[reserved]:
			left, f.gone[record.Name] = append(left, reserved), true
		case untouched:
			f.gone[record.Name] = true
		}
	}
	return left
}
