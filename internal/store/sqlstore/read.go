package sqlstore

import (
	"context"
	"slices"
	"strings"

	"github.com/simba-go/simba/backend"
)

const (
	selectMembers  = `SELECT l.session_id, l.group_name, s.expires_at, {now} FROM simba_member l {session}`
	selectSessions = `SELECT session_id, metadata, expires_at, {now} FROM simba_session`
)

// look is [Read] for callers with no session, to whom a missing table is an empty one.
func look[T any](ctx context.Context, db *DB, columns func(*T) []any, statement string, args ...any) ([]T, error) {
	rows, err := Read(ctx, db, columns, statement, args...)
	if db.is(err, MissingTable) {
		return nil, db.refuseIfElsewhere(ctx)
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
	res := holders(rows, req.Metadata)
	if req.LastTokens && err == nil {
		res.LastTokens = lastTokens(req.Names, rows)
	}
	if req.Queues && err == nil {
		res.Queues, err = s.readQueues(ctx, req)
	}
	return res, err
}

func (s *Store) readQueues(ctx context.Context, req backend.HoldersRequest) (map[string][]backend.Entry, error) {
	var (
		tickets []ticketRow
		owners  []string
	)
	for names := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(req.Names))), s.dialect.MaxBatch) {
		rows, err := s.lookAtTickets(ctx, selectTickets+` WHERE t.name {in}`, names)
		if err != nil {
			return nil, err
		}
		tickets = append(tickets, rows...)
	}
	queues := liveQueues(tickets)
	if !req.Metadata {
		return queues, nil
	}
	for _, ticket := range tickets {
		owners = append(owners, ticket.owner())
	}
	slices.Sort(owners)
	rows, err := lookUp(ctx, s.db, (*memberRow).columns, selectSessions+` WHERE session_id {in}`, slices.Compact(owners))
	sessions := liveSessions(rows)
	for _, queue := range queues {
		for i := range queue {
			queue[i].Metadata = sessions[queue[i].Session].Metadata
		}
	}
	return queues, err
}

// lookAtTickets finds none in a table that is out of reach.
func (s *Store) lookAtTickets(ctx context.Context, statement string, args ...any) ([]ticketRow, error) {
	rows, err := Read(ctx, s.db, (*ticketRow).columns, statement, args...)
	if s.lacksTable(err) {
		return nil, nil
	}
	return rows, err
}

// lastTokens covers those of the names whose rows, which may be among others, are not damaged.
func lastTokens(names []string, rows []leaseRow) backend.LastTokens {
	tokens := make(backend.LastTokens, len(names))
	for _, name := range names {
		tokens[name] = 0
	}
	for _, row := range rows {
		if _, wanted := tokens[row.name]; wanted && row.damage() == nil {
			tokens[row.name] = row.token.value
		} else {
			delete(tokens, row.name)
		}
	}
	return tokens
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
	res := backend.MembersResult{Members: members(rows)}
	if err != nil || !req.Sessions {
		return res, s.explainMembers(ctx, err)
	}
	rows, err = lookUp(ctx, s.db, (*memberRow).columns, selectSessions+` WHERE session_id {in}`, res.SessionIDs())
	res.Sessions = liveSessions(rows)
	return res, err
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

	// Released rows may be many, so they are left out by a range of the index.
	leases, err := look(ctx, s.db, (*leaseRow).columns, selectLeases+` WHERE l.session_id > $1`, "")
	if err != nil {
		return res, err
	}
	held := holders(slices.DeleteFunc(leases, func(row leaseRow) bool { return unwanted(row.name) || isOwn(row.name) }), false)
	res.Holders, res.Damaged = held.Holders, held.Damaged

	memberships, err := look(ctx, s.db, (*memberRow).columns, selectMembers)
	if err != nil {
		return res, s.explainMembers(ctx, err)
	}
	res.Members = members(slices.DeleteFunc(memberships, func(row memberRow) bool { return unwanted(row.text.String) }))

	tickets, err := s.lookAtTickets(ctx, selectTickets)
	if err != nil {
		return res, err
	}
	res.Queues = liveQueues(slices.DeleteFunc(tickets, func(row ticketRow) bool { return unwanted(row.name) }))

	sessions, err := look(ctx, s.db, (*memberRow).columns, selectSessions)
	if err != nil {
		return res, err
	}
	res.Sessions = liveSessions(sessions)
	if res.Recovery, err = s.peek(ctx); err != nil {
		return res, err
	}
	if req.Controls {
		if err := s.listControls(ctx, &res); err != nil {
			return res, err
		}
	}
	return res, s.listStates(ctx, req, &res)
}

func liveSessions(rows []memberRow) map[string]backend.SessionInfo {
	sessions := map[string]backend.SessionInfo{}
	for _, row := range rows {
		if row.expiry.live() && !standsForShares(row.session) {
			sessions[row.session] = backend.SessionInfo{Remaining: row.expiry.remaining(), Metadata: backend.DecodeMetadata(row.text.String)}
		}
	}
	return sessions
}
