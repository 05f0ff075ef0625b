package sqlstore

import (
	"context"
	"slices"
	"strings"

	"github.com/simba-go/simba/backend"
)

const selectMembers = `SELECT l.session_id, l.group_name, s.expires_at, {now} FROM simba_member l {session}`

// look is [Query] for callers with no session, to whom a missing table is an empty one.
func look[T any](ctx context.Context, db *DB, columns func(*T) []any, statement string, args ...any) ([]T, error) {
	rows, err := Query(ctx, db, columns, statement, args...)
	if db.is(err, MissingTable) {
		return nil, nil
	}
	return rows, err
}

// lookUp is [look] for a statement that takes a list of any length.
func lookUp[T any](ctx context.Context, db *DB, columns func(*T) []any, statement string, keys []string) (all []T, err error) {
	for batch := range slices.Chunk(keys, db.dialect.MaxBatch) {
		rows, err := look(ctx, db, columns, statement, batch)
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}

// Holders implements backend.Backend.
func (s *Store) Holders(ctx context.Context, req backend.HoldersRequest) (backend.HoldersResult, error) {
	statement := readLeases
	if req.Metadata {
		statement = readDescribed
	}
	rows, err := lookUp(ctx, s.db, (*leaseRow).columns, statement, req.Names)
	return holders(rows, req.Metadata), err
}

func holders(rows []leaseRow, withMetadata bool) backend.HoldersResult {
	res := backend.HoldersResult{Holders: map[string]backend.Holder{}, Damaged: map[string]error{}}
	for _, row := range rows {
		if err := row.damage(); err != nil {
			res.Damaged[row.name] = err
		} else if row.held() {
			holder := row.holder()
			if withMetadata {
				holder.Metadata = backend.DecodeMetadata(row.metadata.String)
			}
			res.Holders[row.name] = holder
		}
	}
	return res
}

// Members implements backend.Backend.
func (s *Store) Members(ctx context.Context, req backend.MembersRequest) (backend.MembersResult, error) {
	rows, err := lookUp(ctx, s.db, (*memberRow).columns, selectMembers+` WHERE l.group_name {in}`, req.Groups)
	return backend.MembersResult{Members: members(rows)}, s.explainMembers(ctx, err)
}

func (s *Store) explainMembers(ctx context.Context, err error) error {
	if s.db.is(err, MissingColumn) && s.probe(ctx, oldMemberTable) == nil {
		return errOldMemberTable
	}
	return err
}

func members(rows []memberRow) map[string][]backend.Member {
	groups := map[string][]backend.Member{}
	for _, row := range rows {
		if group := row.text.String; row.expiry.live() {
			groups[group] = append(groups[group], backend.Member{Session: row.session, Remaining: row.expiry.remaining()})
		}
	}
	return groups
}

// List implements backend.Lister. It compares prefixes itself, because LIKE
// differs among the dialects in case and in escapes.
func (s *Store) List(ctx context.Context, req backend.ListRequest) (res backend.ListResult, err error) {
	unwanted := func(name string) bool { return !strings.HasPrefix(name, req.Prefix) }

	// Released rows are kept for ever, so they are left out by a range of the index.
	leases, err := look(ctx, s.db, (*leaseRow).columns, leaseColumns+`''`+leaseTables+` WHERE l.session_id > ''`)
	if err != nil {
		return res, err
	}
	held := holders(slices.DeleteFunc(leases, func(row leaseRow) bool { return unwanted(row.name) }), false)
	res.Holders, res.Damaged = held.Holders, held.Damaged

	memberships, err := look(ctx, s.db, (*memberRow).columns, selectMembers)
	if err != nil {
		return res, s.explainMembers(ctx, err)
	}
	res.Members = members(slices.DeleteFunc(memberships, func(row memberRow) bool { return unwanted(row.text.String) }))

	if res.Sessions, err = s.liveSessions(ctx); err != nil {
		return res, err
	}
	return res, s.listStates(ctx, req, &res)
}

func (s *Store) liveSessions(ctx context.Context) (map[string]backend.SessionInfo, error) {
	rows, err := look(ctx, s.db, (*memberRow).columns, `SELECT session_id, metadata, expires_at, {now} FROM simba_session`)
	sessions := map[string]backend.SessionInfo{}
	for _, row := range rows {
		if row.expiry.live() {
			sessions[row.session] = backend.SessionInfo{Remaining: row.expiry.remaining(), Metadata: backend.DecodeMetadata(row.text.String)}
		}
	}
	return sessions, err
}
