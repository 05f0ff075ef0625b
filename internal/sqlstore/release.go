package sqlstore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

const (
	// A contender's failed attempt locks a row for a moment, so a release that
	// meets a lock tries again before it answers "busy".
	freeTries = 3
	// breakInterval is how often Break tries a locked row.
	breakInterval = 50 * time.Millisecond
)

// Release implements backend.Session.
func (s *Session) Release(ctx context.Context, req backend.ReleaseRequest) (res backend.ReleaseResult, err error) {
	for leases := range slices.Chunk(req.Leases, s.store.dialect.MaxBatch) {
		records := make([]Record, len(leases))
		for i, lease := range leases {
			records[i] = Record{Name: lease.Name, Session: s.id, Token: lease.Token}
		}
		locked, err := s.store.release(ctx, records)
		if err != nil {
			return backend.ReleaseResult{}, err
		}
		for _, record := range locked {
			res.Busy = append(res.Busy, record.Name)
		}
	}
	return res, nil
}

// release frees the records, and returns those that are still held.
func (s *Store) release(ctx context.Context, records []Record) (locked []Record, err error) {
	if s.dialect.FreeAll != nil {
		if done, err := s.dialect.FreeAll(ctx, s.db, records); done || err != nil {
			return nil, err
		}
	}
	for try := 0; try < freeTries && len(records) > 0 && err == nil; try++ {
		records, err = s.free(ctx, records)
	}
	return records, err
}

// free is one try of release.
func (s *Store) free(ctx context.Context, records []Record) (locked []Record, err error) {
	count, err := s.db.Exec(ctx, s.dialect.Free, records)
	if err != nil || count == int64(len(records)) {
		return nil, err
	}
	names, given := make([]string, len(records)), make(map[Record]bool, len(records))
	for i, record := range records {
		names[i], given[record] = record.Name, true
	}
	rows, err := Query(ctx, s.db, (*leaseRow).columns, readLeases, names)
	for _, row := range rows {
		if given[row.record()] {
			locked = append(locked, row.record())
		}
	}
	return locked, err
}

// Break implements backend.Breaker. It waits for a transaction that fences the lease.
func (s *Store) Break(ctx context.Context, req backend.BreakRequest) (backend.BreakResult, error) {
	for locked := false; ; locked = true {
		rows, err := look(ctx, s.db, (*leaseRow).columns, readLeases, []string{req.Lease.Name})
		if err == nil && (len(rows) == 0 || !rows[0].held() || rows[0].token.value != req.Lease.Token) {
			return backend.BreakResult{}, nil
		}
		var count int64
		if err == nil {
			count, err = s.db.Exec(ctx, s.dialect.Free, []Record{rows[0].record()})
		}
		if err != nil && locked {
			err = fmt.Errorf("an open transaction has locked the row of %q: %w", req.Lease.Name, err)
		}
		if err != nil || count > 0 {
			return backend.BreakResult{Freed: err == nil}, err
		}
		_ = pause(ctx, breakInterval) // The next read reports an ended context.
	}
}
