package mysql

import (
	"context"
	"fmt"
	"slices"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

// endFences tries the tag of each connection that the account can see. See [lockAndTag].
func endFences(ctx context.Context, db *sqlstore.DB, a sqlstore.Applicant, session string) (ended int, _ error) {
	connections, err := sqlstore.Read(ctx, db, func(id *int64) []any { return []any{id} }, `SELECT id FROM information_schema.processlist`)
	if err != nil {
		return 0, err
	}
	for some := range slices.Chunk(connections, portable.MaxBatch) {
		fencers, err := findFencers(ctx, db, session, some)
		if err != nil {
			return ended, err
		}
		for _, id := range fencers {
			// On another server the id would be a stranger's. No connection has the id 0.
			switch _, err := db.Exec(ctx, `KILL CONNECTION IF(`+instance+` = $2, $1, 0)`, id, a.Instance); {
			case err == nil:
				ended++
			case number(err) == killDenied:
				return ended, fmt.Errorf("use one account for all nodes and their transactions, or let this one kill others' connections: %w", err)
			case number(err) != unknownConnection:
				return ended, err
			}
		}
	}
	return ended, nil
}

// findFencers halves a list of connections for as long as one of their tags is locked.
func findFencers(ctx context.Context, db *sqlstore.DB, session string, connections []int64) ([]int64, error) {
	const try = `SELECT token FROM simba_lease FORCE INDEX (PRIMARY) WHERE name {in} /*!80000 FOR SHARE */ /*M! LOCK IN SHARE MODE */ NOWAIT`
	tags := make([]string, len(connections))
	for i, id := range connections {
		tags[i] = fmt.Sprint(tagPrefix, session, ".", id)
	}
	_, err := sqlstore.Read(ctx, db.ShortCut(), func(token *int64) []any { return []any{token} }, try, tags)
	if n := number(err); n != lockedNoWait && n != lockWaitTimeout {
		return nil, err
	}
	if len(connections) == 1 {
		return connections, nil
	}
	half := len(connections) / 2
	first, err := findFencers(ctx, db, session, connections[:half])
	if err != nil {
		return nil, err
	}
	second, err := findFencers(ctx, db, session, connections[half:])
	return slices.Concat(first, second), err
}
