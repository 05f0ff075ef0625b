package postgres

import (
	"context"

	"github.com/simba-go/simba/internal/sqlstore"
)

const (
	releaseChannel = "simba_release"

	// Both are true, and are there for their effect on the statement's commit. A
	// grant is flushed whatever the server's default. A release need not be: one
	// that a crash undoes is found by the next keep-alive, and a later grant
	// flushes it.
	durably = `(SELECT CASE current_setting('synchronous_commit')
		WHEN 'off' THEN set_config('synchronous_commit', 'on', true) ELSE '' END) IS NOT NULL`
	lazily = `(SELECT set_config('synchronous_commit', 'off', true)) IS NOT NULL`

	sessionIsLive = `EXISTS (SELECT FROM simba_session WHERE session_id = $1 AND expires_at > {now}) AND ` + durably
)

// unlockedRecords locks the rows that match the records in three arrays. A
// subquery hides each array's length, so that one plan serves every call.
func unlockedRecords(names, sessions, tokens string) string {
	return `WITH unlocked AS (
		SELECT l.name FROM unnest((SELECT ` + names + `::text[]), (SELECT ` + sessions + `::text[]), (SELECT ` + tokens + `::bigint[])) AS r (name, session_id, token),
		LATERAL (SELECT name FROM simba_lease WHERE name = r.name AND session_id::text = rtrim(r.session_id) AND token = r.token
			FOR NO KEY UPDATE SKIP LOCKED) l) `
}

const amongUnlocked = ` WHERE name = ANY (ARRAY(SELECT name FROM unlocked)) AND `

// The row of the name $2, if it meets a condition between the two and is not
// locked. The cast in each condition keeps the planner off idx_lease_session.
const (
	loneRow    = ` WHERE name = $2 AND ctid = (SELECT ctid FROM simba_lease WHERE name = $2 AND `
	ifUnlocked = ` FOR NO KEY UPDATE SKIP LOCKED) AND `
)

func newDialect(notify bool) *sqlstore.Dialect {
	const free = `UPDATE simba_lease SET session_id = ''`
	commit := lazily
	if notify {
		commit += ` RETURNING pg_notify('` + releaseChannel + `', name)`
	}
	freeOne := free + loneRow + `session_id::text = $1 AND token = $3` + ifUnlocked + commit
	return &sqlstore.Dialect{
		Name:   "postgresql",
		Script: script,
		// Only clock_timestamp moves during a wait for a lock.
		Now:      `floor(date_part('epoch', clock_timestamp()) * 1000)::bigint`,
		InList:   `= ANY ($1)`,
		MaxBatch: 1024,
		// A plain join tempts the planner to read all of an index on session_id.
		JoinSession: `LEFT JOIN LATERAL (SELECT * FROM simba_session WHERE session_id = l.session_id OFFSET 0) s ON true`,

		// A plain UPDATE tests its condition before it waits, and not again if the
		// other transaction only locked the row.
		Renew: `WITH locked AS MATERIALIZED (SELECT expires_at FROM simba_session WHERE session_id = $1 FOR UPDATE)
			UPDATE simba_session s SET expires_at = greatest(locked.expires_at, {now} + $2)
			FROM locked WHERE s.session_id = $1 AND locked.expires_at > {now} AND ` + durably,
		Bury: `DELETE FROM simba_session WHERE session_id = ANY (ARRAY(
			SELECT session_id FROM simba_session WHERE session_id {in} AND expires_at <= {now} FOR UPDATE SKIP LOCKED))`,
		Insert: `INSERT INTO simba_lease (name, session_id, token)
			SELECT name, $1, 1 FROM unnest($2::text[]) AS name WHERE ` + durably + ` ON CONFLICT DO NOTHING`,
		Claim: unlockedRecords("$2", "$3", "$4") + `UPDATE simba_lease SET session_id = $1, token = token + 1` + amongUnlocked + durably,
		Free:  unlockedRecords("$1", "$2", "$3") + free + amongUnlocked + commit,
		Join: `INSERT INTO simba_member (group_name, session_id)
			SELECT name, $1 FROM unnest($2::text[]) AS name ON CONFLICT DO NOTHING`,
		WriteState: `INSERT INTO simba_state AS st (name, slot, token, seq, value)
			SELECT name, $3, token, $5, $6 FROM (
				SELECT name, token FROM simba_lease WHERE name = $2 AND session_id::text = $1::bpchar::text AND token = $4 FOR SHARE) owned
			WHERE ` + sessionIsLive + `
			ON CONFLICT (name, slot) DO UPDATE SET token = excluded.token, seq = excluded.seq, value = excluded.value
			WHERE (st.token, st.seq) <= (excluded.token, excluded.seq)`,

		TakeFree: new(taker).takeFree,
		FreeAll: func(ctx context.Context, db *sqlstore.DB, records []sqlstore.Record) (bool, error) {
			if len(records) > 1 {
				return false, nil
			}
			count, err := db.Exec(ctx, freeOne, records[0].Session, records[0].Name, records[0].Token)
			return count == 1, err
		},
	}
}
