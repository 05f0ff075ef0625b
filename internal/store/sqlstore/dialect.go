package sqlstore

import (
	"cmp"
	"context"
	"strings"
	"time"
)

// Dialect holds what differs from one SQL to another. Its statements may use {now}.
type Dialect struct {
	// Name is the dialect as "simba schema" knows it.
	Name string
	// Script creates the tables. A blank line parts one table from the next.
	Script string
	// Qualify, if set, puts the schema that the user named before the tables of a statement.
	Qualify func(statement string) string
	// Locate, if set, finds the schemas that have Simba's tables.
	Locate func(ctx context.Context, db *DB) (Placement, error)
	// Now is the store's clock in whole UTC epoch milliseconds, rounded down.
	Now string
	// InList follows a column, and tests whether it is in the list $1.
	InList string
	// JoinSession, if set, replaces the plain left join that gives a row l its session s.
	JoinSession string
	// MaxBatch is the most names in one statement.
	MaxBatch int
	// BeforeRead and AfterRead surround a SELECT, so that a router which sends plain
	// ones to a replica sends this one to the primary. They lock nothing, and need no privilege.
	BeforeRead, AfterRead string

	// Facts are whole numbers about the server, as SQL by their names. They are read
	// with the marker at each keep-alive, so no account may be refused one.
	Facts map[string]string
	// Identify says what server gave the facts. It may run more statements. marked is
	// the identity in the marker: a part that is 0 there is not compared.
	Identify func(ctx context.Context, db *DB, facts Facts, marked Identity) (Server, error)
	// Admitted is the condition that the marker's WaitUntil is $2, and the server's
	// Instance is $3. Every statement that grants must test it.
	Admitted string
	// LongestTrust, if set, makes an acquire read the marker first unless it was read
	// that recently. It is for a dialect whose Admitted cannot notice a restored table.
	LongestTrust time.Duration
	// AddMarker gives those of the names $1 that have no row one with the token 0.
	AddMarker string
	// SetMarker gives each of the $2 records $3 its token, durably, if [WrittenRow] has
	// the token $1 and is not locked. Otherwise it writes nothing.
	SetMarker string

	// AddSession durably gives the session $1 a row, with the metadata $3, that lasts
	// at least $2 ms more.
	AddSession string
	// Renew makes the session $1 last at least $2 ms more, if it is live once its
	// row is locked. Its count is positive if so.
	Renew string
	// DeleteExpired deletes those of the sessions $1 that have expired and are not locked.
	DeleteExpired string
	// Insert gives an [Applicant] those of the names $4 that have no row. Their token
	// is the store's clock in microseconds, which it may report.
	Insert string
	// Take gives an [Applicant] each record of $4 that is unchanged and not locked. The
	// token rises by one, or to the clock if that is more, which it may report likewise.
	Take string
	// Free empties the session of each record of $1 that is unchanged and not locked.
	Free string
	// Move durably gives the lease $2, if the session $1 has it with the token $3 and it is
	// not locked, to the session $4 with the next token. That session must last as long
	// as $1, whose row stays locked against keep-alives until the move has committed.
	Move string
	// Delete deletes each record of $1 that is unchanged, is not locked, and meets the
	// condition that follows the statement, in which its row is l.
	Delete string
	// Join adds the session $1 to those of the groups $2 that it is not in.
	Join string
	// WriteState takes session, name, slot, token, sequence and value. It fills an empty
	// slot, repeats a write, or if $7 is 1 replaces any lower stamp. It keeps the lease
	// from moving until it commits. Its count is positive if it was accepted.
	WriteState string
	// SwapState is WriteState for a slot that has the stamp $7 and $8, or the new one.
	SwapState string
	// SwapStates makes those of the writes $3, of the session $1 to the slot $2, whose slots are
	// filled and that meet [StateFollows]. It skips a lease that is locked, and counts the writes.
	SwapStates string
	// AddStates likewise makes those whose slots are empty. Its count means nothing.
	AddStates string

	// AddControl durably gives the control $1 the version $2 and the value $3, unless it has a row.
	AddControl string
	// CommitControl ends a write of a control's row. It is a condition that makes the write durable, and
	// what announces it.
	CommitControl string
	// WholeNumber is the type to which a sum is cast.
	WholeNumber string

	Tickets TicketDialect

	// EndFences, if set, closes the connections whose open transactions have a [Fence] of a
	// term of that session, and counts them.
	EndFences func(ctx context.Context, db *DB, a Applicant, session string) (int, error)

	// TakeFree is the short cut of an acquire. In at most one statement, if the
	// applicant is live and admitted, it grants any of the names that are new or released. It
	// sets their places in tokens, and leaves the rest to the long way. That includes what
	// the applicant's [Heed] forbids.
	TakeFree func(ctx context.Context, db *DB, a Applicant, names []string, tokens []int64) error
	// FreeAll is the short cut of a release. It does the work of Free for all of one
	// session's records or for none, and counts them; it may skip names that have no
	// row. If it freed only some, a later read could not tell those from lost leases.
	FreeAll func(ctx context.Context, db *DB, records []Record) (int64, error)
}

// TicketDialect has the statements that write to simba_ticket.
type TicketDialect struct {
	// Add appends those of the tickets $2 that the session $1 does not have, in their order.
	Add string
	// Delete deletes the tickets $2 of the session $1 that meet the condition that follows it.
	Delete string
	// Share grants an [Applicant] its $7 waiting tickets $9, if the live placeholder $5 has the
	// lease $4 with a token of at most $6. In one durable write, the tickets get the tokens after
	// [TokenBeforeShares], the lease gets the last, and the placeholder lasts at least $8 ms more.
	// It waits for locks, so that readers do not turn each other away.
	Share string
	// Prolong is Renew for the sessions $1. Its count means nothing.
	Prolong string

	// TakeTurn, if set, gives an [Applicant] the released lease $4 in exchange for its ticket
	// $5, if that is the first to wait. It returns the token.
	TakeTurn string
	// Wake, if set, sends a hint for each record of $1, whose token is a ticket's id. For a
	// record with no session, it announces a release.
	Wake string
	// HandOver, if set, frees the lease $2 if the session $1 has it with the token $3, and wakes
	// the first live ticket. It then returns that one's share_limit, or -1.
	HandOver string
}

// Expand replaces {now}, {in}, {in $2}, {in $5}, {session} and {admitted} in a statement, and qualifies its tables.
func (d *Dialect) Expand(statement string) string {
	session := cmp.Or(d.JoinSession, `LEFT JOIN simba_session s ON s.session_id = l.session_id`)
	in := func(list string) string { return strings.ReplaceAll(d.InList, "$1", list) }
	statement = strings.NewReplacer("{now}", d.Now, "{in}", d.InList, "{in $2}", in("$2"), "{in $5}", in("$5"),
		"{session}", session, "{admitted}", d.Admitted).Replace(statement)
	if d.Qualify == nil {
		return statement
	}
	return d.Qualify(statement)
}

// TokenCanRise is the condition that keeps TakeFree from a damaged row.
const TokenCanRise = `token BETWEEN 0 AND 9223372036854775806`

// TakeOne is TakeFree for a statement that takes the applicant and one name, and
// returns the token if it granted it.
func TakeOne(ctx context.Context, db *DB, statement string, a Applicant, name string, token *int64) error {
	granted, err := Query(ctx, db, oneColumn[int64], statement, a.Session, a.WaitUntil, a.Instance, name)
	if len(granted) > 0 {
		*token = granted[0]
	}
	return err
}

// TakeByName is TakeFree for a statement that takes the applicant and the names,
// and returns names with the tokens that it granted.
func TakeByName(ctx context.Context, db *DB, statement string, a Applicant, names []string, tokens []int64) error {
	grants, err := Query(ctx, db, func(r *Record) []any { return []any{&r.Name, &r.Token} }, statement, a.Session, a.WaitUntil, a.Instance, names)
	granted := make(map[string]int64, len(grants))
	for _, grant := range grants {
		granted[grant.Name] = grant.Token
	}
	for i, name := range names {
		tokens[i] = granted[name]
	}
	return err
}
