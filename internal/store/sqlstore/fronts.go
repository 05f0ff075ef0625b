package sqlstore

import (
	"context"
	"slices"
	"sort"
	"time"

	"github.com/simba-go/simba/backend"
)

// frontLength is how many waiting tickets of a name are read, unless more could be granted.
const frontLength = 100

// front is a name's lease, its shares and its first waiting tickets, read at one instant.
// A ticket counts until its session's row is gone, since until then a keep-alive may save it.
type front struct {
	// lease is nil if the name has no row.
	lease *leaseRow
	// queue has the shares, and then the tickets that wait.
	queue  []backend.Entry
	shares int
	// own has the tickets that the reader asked for, however far back they are.
	own map[int64]backend.Entry
}

// isTaken says that a session has the lease exclusively.
func (f *front) isTaken() bool {
	return f.lease != nil && f.lease.owner() != "" && f.lease.expiry.at.present && !f.lease.isShared()
}

// turns counts the waiting tickets that may be granted, which are always the first.
func (f *front) turns() int {
	if f.isTaken() {
		return 0
	}
	return sort.Search(len(f.queue)-f.shares, func(i int) bool { return !backend.Turn(f.queue, f.shares+i) })
}

func (f *front) waiting() []backend.Entry { return f.queue[f.shares:] }

// refusal is the answer for one who is behind that many waiting tickets.
func (f *front) refusal(ahead int) backend.Answer {
	answer := backend.Answer{Outcome: backend.Held}
	var remaining []time.Duration
	if f.isTaken() {
		answer.Holder = f.lease.holder()
		remaining = append(remaining, answer.Holder.Remaining)
	}
	for _, entry := range f.queue[:f.shares+ahead] {
		remaining = append(remaining, entry.Remaining)
	}
	if len(remaining) > 0 {
		answer.Holder.Remaining = slices.Min(remaining)
	}
	if answer.Holder.Remaining <= 0 { // It has expired, but its row is locked.
		return backend.Answer{Outcome: backend.Busy}
	}
	return answer
}

// refuseAcquire is the answer for one who has no ticket.
func (f *front) refuseAcquire() backend.Answer {
	answer := f.refusal(len(f.waiting()))
	if remaining := answer.Holder.Remaining; answer.Outcome == backend.Held && f.shares > 0 && f.lease != nil {
		answer.Holder = f.lease.holder()
		answer.Holder.Remaining = remaining
	}
	return answer
}

// frontReader reads fronts, and deletes what has expired in them.
type frontReader struct {
	db *DB
	// applicant and ids are set by a session that asks for those tickets.
	applicant Applicant
	ids       []int64

	// These describe the applicant as the latest read found it.
	live, admitted bool
}

// The lease comes first. Where a read can see part of a write, as under MySQL's READ
// UNCOMMITTED, it then misses no share that the lease's token has counted.
const selectFronts = leaseColumns + `SUBSTR(s.metadata, 1, 1)` + noTicket + leaseTables + ` WHERE l.name {in}
	UNION ALL ` + ticketColumns + `(SELECT * FROM simba_ticket WHERE name {in} AND token = 0 ORDER BY name, token, place LIMIT $6) t
	UNION ALL ` + selectTickets + ` WHERE t.name {in} AND t.token > 0
	UNION ALL SELECT name, session_id, token, NULL, 0, '` + askedFor + `', id, share_limit, revoked, place, 0, '', 0 FROM simba_ticket WHERE session_id = $4 AND id {in $5}
	UNION ALL ` + applicantColumns + noTicket + applicantTables

func (r *frontReader) read(ctx context.Context, names []string) (map[string]*front, error) {
	fronts := make(map[string]*front, len(names))
	for batch := range slices.Chunk(names, r.db.dialect.MaxBatch) {
		limit, purged := int64(frontLength+4*len(batch)), map[string]bool{}
		for len(batch) > 0 {
			a := r.applicant
			rows, err := Read(ctx, r.db, (*ticketRow).columns, selectFronts, batch, a.WaitUntil, a.Instance, a.Session, r.ids, limit)
			if err != nil {
				return nil, err
			}
			if changed, err := purge(ctx, r.db, rows, purged); err != nil {
				return nil, err
			} else if changed {
				continue
			}
			unread := r.sort(batch, rows, limit, fronts)
			if len(unread) == len(batch) {
				limit *= 8
			}
			batch = unread
		}
	}
	return fronts, nil
}

// askedFor stands in the metadata of a row that was read by its id. The front may have it again.
const askedFor = "asked"

func (r *ticketRow) wasAskedFor() bool { return r.metadata.String == askedFor }

// sort fills in the fronts of the names, and returns those that the limit has cut short.
func (r *frontReader) sort(names []string, rows []ticketRow, limit int64, fronts map[string]*front) (unread []string) {
	read := make(map[string]*front, len(names))
	for _, name := range names {
		read[name] = &front{own: map[int64]backend.Entry{}}
	}
	r.live, r.admitted = false, false
	last := "" // The waiting tickets were cut off in the order of their names.
	slices.SortFunc(rows, inOrder)
	for i, row := range rows {
		switch f := read[row.name]; {
		case row.name == "":
			r.live, r.admitted = row.held(), row.token.value == 1
		case f == nil:
		case row.id.value == 0:
			f.lease = &rows[i].leaseRow
		case row.wasAskedFor():
			if !row.isShare() {
				f.own[row.id.value] = row.entry()
			}
		case !row.isShare():
			limit, last = limit-1, max(last, row.name)
			if !row.isVoid() {
				f.queue = append(f.queue, row.entry())
			}
		case !row.isVoid():
			f.queue = slices.Insert(f.queue, f.shares, row.entry())
			if f.shares++; row.owner() == r.applicant.Session {
				f.own[row.id.value] = row.entry()
			}
		}
	}
	for _, name := range names {
		f := read[name]
		if waiting := len(f.waiting()); limit > 0 || name < last || isOwn(name) || waiting >= frontLength && f.turns() < waiting {
			fronts[name] = f
		} else {
			unread = append(unread, name)
		}
	}
	return unread
}

// purge deletes the expired sessions among the rows, and the tickets of those that are gone.
// It tries each session once, and says whether the rows must be read again.
func purge(ctx context.Context, db *DB, rows []ticketRow, tried map[string]bool) (bool, error) {
	var expired []string
	for _, row := range rows {
		isTicket := row.id.value != 0
		if row.name == "" || row.wasAskedFor() || row.expiry.live() || !isTicket && !row.expiry.at.valid || tried[row.owner()] {
			continue
		}
		tried[row.owner()], expired = true, append(expired, row.owner())
	}
	slices.Sort(expired)
	for sessions := range slices.Chunk(expired, db.dialect.MaxBatch) {
		if _, err := db.Exec(ctx, db.dialect.DeleteExpired, sessions); err != nil {
			return false, err
		}
		if err := deleteOrphans(ctx, db, ticketTable, ` AND session_id {in}`, sessions); err != nil {
			return false, err
		}
	}
	return len(expired) > 0, nil
}
