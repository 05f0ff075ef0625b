package testserver

import (
	"context"
	"database/sql"
	"errors"
	"strings"
)

// copyDatabase gives the replica the primary's tables as they were at one position of its log.
func (p MySQLPair) copyDatabase(ctx context.Context) (position []string, _ error) {
	from, fromErr := connectMySQL(p.Primary)
	to, toErr := connectMySQL(p.Replica)
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	defer from.Close()
	defer to.Close()
	from.SetMaxOpenConns(1) // The lock and the snapshot belong to a connection.
	_, lockErr := from.ExecContext(ctx, "FLUSH TABLES WITH READ LOCK")
	_, snapshotErr := from.ExecContext(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT")
	position, positionErr := p.position(ctx)
	_, unlockErr := from.ExecContext(ctx, "UNLOCK TABLES")
	tables, err := readAll[string](ctx, from, "SHOW TABLES")
	err = errors.Join(lockErr, snapshotErr, positionErr, unlockErr, err)
	for i := 0; i < len(tables) && err == nil; i++ {
		err = copyTable(ctx, from, to, tables[i][0])
	}
	return position, err
}

func copyTable(ctx context.Context, from, to *sql.DB, table string) error {
	definition, definitionErr := readAll[string](ctx, from, "SHOW CREATE TABLE "+table)
	rows, err := readAll[any](ctx, from, "SELECT * FROM "+table)
	if err := errors.Join(definitionErr, err); err != nil {
		return err
	}
	_, err = to.ExecContext(ctx, definition[0][1])
	for i := 0; i < len(rows) && err == nil; i++ {
		_, err = to.ExecContext(ctx, "INSERT INTO "+table+" VALUES (?"+strings.Repeat(", ?", len(rows[i])-1)+")", rows[i]...)
	}
	return err
}

func readAll[T any](ctx context.Context, db *sql.DB, query string) (all [][]T, _ error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	for err == nil && rows.Next() {
		row, places := make([]T, len(columns)), make([]any, len(columns))
		for i := range row {
			places[i] = &row[i]
		}
		all, err = append(all, row), rows.Scan(places...)
	}
	return all, errors.Join(err, rows.Err())
}
