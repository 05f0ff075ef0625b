package main

import (
	"context"
	"database/sql"
)

// dialect has the statements of one database. The fence is the update's
// "token <= ?", which the database checks under the row's lock.
//
// The update also counts writes, because MySQL does not report a row as affected
// if nothing in it changed.
type dialect struct{ ensure, update, read string }

const (
	createTable = `CREATE TABLE IF NOT EXISTS report (
		name VARCHAR(128) PRIMARY KEY, body TEXT NOT NULL, token BIGINT NOT NULL, writes BIGINT NOT NULL)`
	insertRow = `INSERT INTO report (name, body, token, writes) VALUES `
)

var (
	standard = dialect{
		ensure: insertRow + `($1, '', 0, 0) ON CONFLICT DO NOTHING`,
		update: `UPDATE report SET body = $1, token = $2, writes = writes + 1 WHERE name = $3 AND token <= $4`,
		read:   `SELECT body, token FROM report WHERE name = $1`,
	}
	// dialects are by the name of the driver.
	dialects = map[string]dialect{"sqlite": standard, "pgx": standard, "mysql": {
		ensure: insertRow + `(?, '', 0, 0) ON DUPLICATE KEY UPDATE name = name`,
		update: `UPDATE report SET body = ?, token = ?, writes = writes + 1 WHERE name = ? AND token <= ?`,
		read:   `SELECT body, token FROM report WHERE name = ?`,
	}}
)

// table is rows that each refuse a token below the highest they have seen.
type table struct {
	db *sql.DB
	dialect
}

func openTable(ctx context.Context, db *sql.DB, driver string) (table, error) {
	_, err := db.ExecContext(ctx, createTable)
	return table{db, dialects[driver]}, err
}

// Write reports false if the token is stale.
func (t table) Write(ctx context.Context, name string, token int64, body string) (bool, error) {
	if _, err := t.db.ExecContext(ctx, t.ensure, name); err != nil {
		return false, err
	}
	result, err := t.db.ExecContext(ctx, t.update, body, token, name, token)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows == 1, err
}

// Read returns a row's body, and the token that wrote it.
func (t table) Read(ctx context.Context, name string) (body string, token int64, err error) {
	err = t.db.QueryRowContext(ctx, t.read, name).Scan(&body, &token)
	return body, token, err
}
