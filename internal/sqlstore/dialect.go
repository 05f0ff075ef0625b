package sqlstore

import (
	"cmp"
	"context"
	"strings"
)

// Driver runs statements on a pool of connections.
type Driver interface {
	// Run runs and commits one statement. Without a Row function, it returns the
	// number of rows written.
	Run(ctx context.Context, st Statement) (int64, error)
	// Create runs the statements that make one table, while others may do the same.
	Create(ctx context.Context, statements []string) error
	// Classify sorts an error of Run or Create.
	Classify(err error) Fault
	// Capacity is the most connections that the pool opens, or 0 for no limit.
	Capacity() int
}

// Statement is SQL with parameters $1, $2 and so on. An argument is a string, an
// int64, a []byte, a []string or, in last place only, a []Record.
type Statement struct {
	SQL  string
	Args []any
	// Row, if set, is called for each row of the result.
	Row func(Row) error
	// ShortCut marks a statement of [DB.ShortCut].
	ShortCut bool
}

// Row is a row of a result.
type Row interface {
	Scan(dest ...any) error
}

// Record is a row of simba_lease, as a write expects to find it.
type Record struct {
	Name    string
	Session string
	Token   int64
}

// Fault classifies an error.
type Fault int

// The kinds of error that change what the store does next.
const (
	OtherFault Fault = iota
	// Conflict means that the statement did nothing, and may succeed if repeated.
	Conflict
	MissingTable
	MissingColumn
	Denied
)

// Dialect holds what differs from one SQL to another. Its statements may use {now}.
type Dialect struct {
	// Name is the dialect as "simba schema" knows it.
	Name string
	// Script creates the tables. A blank line parts one table from the next.
	Script string
	// Now is the store's clock in whole UTC epoch milliseconds, rounded down.
	Now string
	// InList follows a column, and tests whether it is in the list $1.
	InList string
	// JoinSession, if set, replaces the plain left join that gives a row l its session s.
	JoinSession string
	// MaxBatch is the most names in one statement.
	MaxBatch int

	// Renew makes the session $1 last at least $2 ms more, if it is live once its
	// row is locked. Its count is positive if so.
	Renew string
	// Bury deletes those of the sessions $1 that have expired and are not locked.
	Bury string
	// Insert gives the session $1 those of the names $2 that have no row, with token 1.
	Insert string
	// Claim gives the session $1 the next token of each record of $2 that is
	// unchanged and not locked.
	Claim string
	// Free empties the session of each record of $1 that is unchanged and not locked.
	Free string
	// Join adds the session $1 to those of the groups $2 that it is not in.
	Join string
	// WriteState takes session, name, slot, token, sequence and value. It keeps the
	// lease from moving until it commits. Its count is positive if it was accepted.
	WriteState string

	// TakeFree is the short cut of an acquire. In at most one statement, if the
	// session is live, it grants any of the names that are new or released. It
	// sets their places in tokens, and leaves the rest to the long way.
	TakeFree func(ctx context.Context, db *DB, session string, names []string, tokens []int64) error
	// FreeAll, if set, is the short cut of a release. It does the work of Free for
	// any of the records, or for none, and says whether it did for all.
	FreeAll func(ctx context.Context, db *DB, records []Record) (bool, error)
}

// Expand replaces {now}, {in} and {session} in a statement.
func (d *Dialect) Expand(statement string) string {
	session := cmp.Or(d.JoinSession, `LEFT JOIN simba_session s ON s.session_id = l.session_id`)
	return strings.NewReplacer("{now}", d.Now, "{in}", d.InList, "{session}", session).Replace(statement)
}

// TokenCanRise is the condition that keeps TakeFree from a damaged row.
const TokenCanRise = `token BETWEEN 0 AND 9223372036854775806`

// TakeByName is TakeFree for a statement that takes the session and the names,
// and returns names with the tokens that it granted.
func TakeByName(ctx context.Context, db *DB, statement, session string, names []string, tokens []int64) error {
	grants, err := Query(ctx, db, func(r *Record) []any { return []any{&r.Name, &r.Token} }, statement, session, names)
	granted := make(map[string]int64, len(grants))
	for _, grant := range grants {
		granted[grant.Name] = grant.Token
	}
	for i, name := range names {
		tokens[i] = granted[name]
	}
	return err
}
