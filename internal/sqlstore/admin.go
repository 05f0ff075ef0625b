package sqlstore

import (
	"context"
	"fmt"
	"regexp"
	"strings"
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

// Is says whether err is a fault of that kind.
func (a Admin) Is(err error, fault Fault) bool { return a.store.db.is(err, fault) }

// ApplySchema is [Store.ApplySchema].
func (a Admin) ApplySchema(ctx context.Context) error { return a.store.ApplySchema(ctx) }

// Has says whether there is a table of that name with those columns.
func (a Admin) Has(ctx context.Context, name, columns string) (bool, error) {
	err := a.store.probe(ctx, table{name, columns})
	if a.Is(err, MissingTable) || a.Is(err, MissingColumn) {
		return false, nil
	}
	return err == nil, err
}

// HasOldMembers says whether the table of that name has the columns of 4.x's simba_member.
func (a Admin) HasOldMembers(ctx context.Context, name string) (bool, error) {
	return a.Has(ctx, name, oldMemberTable.columns)
}

// StateTable is the one table that a session can do without.
var StateTable = stateTable.name

// MissingTables only reads. A table with other columns is an error.
func (a Admin) MissingTables(ctx context.Context) (names []string, _ error) {
	for _, t := range allTables {
		if err := a.store.ensure(ctx, t, false); a.Is(err, MissingTable) {
			names = append(names, t.name)
		} else if err != nil {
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

// Standing is a row of simba_lease.
type Standing struct {
	Record
	Held   bool
	Damage error
}

// Standings reads the rows of those names that have one.
func (a Admin) Standings(ctx context.Context, names []string) ([]Standing, error) {
	rows, err := lookUp(ctx, a.store.db, (*leaseRow).columns, readLeases, names)
	standings := make([]Standing, len(rows))
	for i, row := range rows {
		standings[i] = Standing{Record{row.name, row.owner(), row.token.value}, row.held(), row.damage()}
	}
	return standings, err
}

// The dialects share no way to pass rows as a parameter.
var needsNoEscapes = regexp.MustCompile(`^[\w.:-]+$`)

// RaiseTokens makes each name's last token at least that of its record. A record
// gives the session that was seen in the row, which must be over, or none. A row
// that has any other session by now is left alone.
func (a Admin) RaiseTokens(ctx context.Context, records []Record) error {
	var values []string
	over := map[string]bool{"": true}
	sessions := []string{""}
	for _, r := range records {
		if !needsNoEscapes.MatchString(r.Name) {
			return fmt.Errorf("%q is not a lease's name", r.Name)
		}
		values = append(values, fmt.Sprintf("('%s', '', %d)", r.Name, r.Token))
		if !over[r.Session] {
			over[r.Session], sessions = true, append(sessions, r.Session)
		}
	}
	if len(values) == 0 {
		return nil
	}
	onConflict := ` ON CONFLICT (name) DO UPDATE SET token = excluded.token
		WHERE simba_lease.token < excluded.token AND simba_lease.session_id {in}`
	if a.Dialect() == "mysql" {
		onConflict = ` ON DUPLICATE KEY UPDATE token = IF(session_id {in}, GREATEST(token, VALUES(token)), token)`
	}
	_, err := a.DB().Exec(ctx, `INSERT INTO simba_lease (name, session_id, token) VALUES `+strings.Join(values, ",")+onConflict, sessions)
	return err
}
