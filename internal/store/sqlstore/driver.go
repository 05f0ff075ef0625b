package sqlstore

import "context"

// Driver runs statements on a pool of connections.
type Driver interface {
	// Run runs and commits one statement. Without a Row function, it says what
	// that wrote.
	Run(ctx context.Context, st Statement) (Written, error)
	// Create runs the statements that make one table, while others may do the same.
	Create(ctx context.Context, statements []string) error
	// Classify sorts an error of Run or Create.
	Classify(err error) Fault
	// Capacity is the most connections that the pool opens, or 0 for no limit.
	Capacity() int
}

// Pinner is a [Driver] whose database can be replaced under its open connections, as
// a file can.
type Pinner interface {
	// Pin returns a driver for the present database alone. Once that is replaced, its
	// errors match backend.ErrSessionExpired.
	Pin(ctx context.Context) (Driver, error)
}

// Statement is SQL with parameters $1, $2 and so on. An argument is a string, an
// int64, a []byte, a []string, a []int64 or, in last place only, a []Record, a []NewTicket
// or a []StateWrite.
type Statement struct {
	SQL  string
	Args []any
	// Row, if set, is called for each row of the result.
	Row func(Row) error
	// Priority is for the wait for a connection.
	Priority Priority
	// ShortCut marks a statement of [DB.ShortCut].
	ShortCut bool
	// Resent, if not nil, is set if a write may have run more than once.
	Resent *bool
}

// Written is the outcome of a write.
type Written struct {
	Rows int64
	// MySQL has no RETURNING, so a write hands back a value, such as a token, through
	// LAST_INSERT_ID. Reports is set for such a write. Reported is 0 if no row matched.
	Reports  bool
	Reported int64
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

// Names lists the names of records.
func Names(records []Record) []string {
	names := make([]string, len(records))
	for i, record := range records {
		names[i] = record.Name
	}
	return names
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
	// Denied means that the account lacks a privilege.
	Denied
	// Unusable means that no statement can run: the login is wrong, or the database
	// is unknown or corrupt.
	Unusable
	// Busy means that the server takes no more connections for now.
	Busy
)

// needsAPerson says that trying again cannot mend the fault. A missing table is not
// among these: the next session creates it, or a restore is about to.
func (f Fault) needsAPerson() bool { return f == MissingColumn || f == Denied || f == Unusable }
