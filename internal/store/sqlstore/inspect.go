package sqlstore

import (
	"context"
	"errors"
	"slices"
	"time"
)

// inspection is what a session finds of some names.
type inspection struct {
	leases map[string]*leaseRow
	// queued has the names with a ticket, live or not, or with a placeholder of shares.
	queued map[string]bool
}

const (
	// These read the session $4 as a lease with no name, whose token is 1 if its pass holds.
	applicantColumns = `SELECT '', session_id, CASE WHEN {admitted} THEN 1 ELSE 0 END, expires_at, {now}, ''`
	applicantTables  = ` FROM simba_session WHERE session_id = $4`

	// hasTickets stands in a row's metadata, of which a lease has only one character.
	hasTickets    = "tickets"
	inspectLeases = readLeases + ` UNION ALL ` + applicantColumns + applicantTables
	inspectQueues = inspectLeases + ` UNION ALL SELECT name, '', 0, 0, 0, '` + hasTickets + `' FROM simba_ticket WHERE name {in} GROUP BY name`
)

// inspectAfterExpiry is inspect with tickets, after deleting the expired sessions that it finds.
func (s *Session) inspectAfterExpiry(ctx context.Context, applicant Applicant, names []string) (inspection, error) {
	rows, err := s.inspectWithTickets(ctx, applicant, names)
	var expired []string
	for _, row := range rows.leases {
		if row.expiry.at.valid && !row.expiry.live() {
			expired = append(expired, row.session.String)
		}
	}
	if len(expired) == 0 || err != nil {
		return rows, err
	}
	slices.Sort(expired)
	if _, err := s.db.Exec(ctx, s.store.dialect.DeleteExpired, slices.Compact(expired)); err != nil {
		return inspection{}, err
	}
	return s.inspectWithTickets(ctx, applicant, names)
}

func (s *Session) inspectWithTickets(ctx context.Context, a Applicant, names []string) (rows inspection, err error) {
	err = s.store.withTickets(func() (err error) {
		rows, err = s.inspectBy(ctx, inspectQueues, a, append(slices.Clip(names), WaitUntilRow))
		s.db.noteFlag(rows.leases[WaitUntilRow])
		return err
	})
	if errors.Is(err, errors.ErrUnsupported) {
		return s.inspect(ctx, a, names)
	}
	return rows, err
}

// inspect reads the rows of the names, and fails if this session is over. It returns
// them with errStalePass if the pass no longer holds.
func (s *Session) inspect(ctx context.Context, a Applicant, names []string) (inspection, error) {
	return s.inspectBy(ctx, inspectLeases, a, names)
}

func (s *Session) inspectBy(ctx context.Context, statement string, a Applicant, names []string) (inspection, error) {
	rows, err := Read(ctx, s.db, (*leaseRow).columns, statement, names, a.WaitUntil, a.Instance, s.id)
	if err != nil {
		return inspection{}, err
	}
	found := inspection{leases: make(map[string]*leaseRow, len(rows)), queued: map[string]bool{}}
	live, admitted := false, false
	for i, row := range rows {
		switch {
		case row.name == "":
			live, admitted = row.held(), row.token.value == 1
		case row.metadata.String == hasTickets:
			found.queued[row.name] = true
		default:
			if found.leases[row.name] = &rows[i]; row.isShared() {
				found.queued[row.name] = true
			}
		}
	}
	if err = s.checkStanding(ctx, live, admitted); err != nil && !errors.Is(err, errStalePass) {
		return inspection{}, err
	}
	return found, err
}

// checkStanding judges what a read has found of this session and its pass.
func (s *Session) checkStanding(ctx context.Context, live, admitted bool) error {
	if !live || s.over.Load() {
		if err := s.renew(ctx, s.db); err != nil {
			return err
		}
	}
	// MySQL's short cut hides a missing table. That may have been a restore, which
	// {admitted} cannot notice there, so the marker must be read again.
	if !admitted || s.store.dialect.LongestTrust > 0 && !s.db.freshness.checkedAfter(time.Time{}) {
		return errStalePass
	}
	return nil
}
