package sqlstore

import (
	"context"
	"errors"
	"sync"
)

// Admin is a store as the commands that examine and migrate it reach it.
type Admin struct{ store *Store }

// Admin shares the store's connections.
func (s *Store) Admin() Admin { return Admin{s} }

// Dialect is [Dialect.Name].
func (a Admin) Dialect() string { return a.store.dialect.Name }

// DB is for one statement, which unlike the store's own is not remembered.
func (a Admin) DB() *DB {
	db := *a.store.db
	db.expanded = new(sync.Map)
	return &db
}

// Qualify puts the schema that the store names before the tables of some SQL.
func (a Admin) Qualify(statements string) string { return a.store.dialect.Expand(statements) }

// Locate gives the zero Placement for a dialect without schemas.
func (a Admin) Locate(ctx context.Context) (Placement, error) { return a.store.db.locate(ctx) }

// Is says whether err is a fault of that kind.
func (a Admin) Is(err error, fault Fault) bool { return a.store.db.is(err, fault) }

// ApplySchema is [Store.ApplySchema].
func (a Admin) ApplySchema(ctx context.Context) error { return a.store.ApplySchema(ctx) }

// IsForeignTable says whether err is about a table that has one of our names, but other columns.
func (a Admin) IsForeignTable(err error) bool {
	return a.Is(err, MissingColumn) || errors.Is(err, errOldMemberTable)
}

// The tables that a session can do without.
var (
	StateTable  = stateTable.name
	TicketTable = ticketTable.name
)

// MissingTables only reads. A table with other columns is an error, and so is one that the
// account may not read, except for simba_ticket.
func (a Admin) MissingTables(ctx context.Context) (names []string, _ error) {
	for _, t := range allTables {
		if err := a.store.ensure(ctx, t, false); a.Is(err, MissingTable) {
			names = append(names, t.name)
		} else if err != nil && (t != ticketTable || !a.Is(err, Denied)) {
			return nil, err
		}
	}
	return names, nil
}

// Count runs a statement whose result is one number.
func (a Admin) Count(ctx context.Context, statement string) (int64, error) {
	rows, err := Query(ctx, a.DB(), oneColumn[int64], statement)
	if len(rows) == 0 {
		return 0, err
	}
	return rows[0], nil
}

// CountLeases counts the rows of simba_lease but for Simba's own.
func (a Admin) CountLeases(ctx context.Context) (int64, error) {
	return a.Count(ctx, `SELECT COUNT(*) FROM simba_lease l WHERE `+notOwn)
}
