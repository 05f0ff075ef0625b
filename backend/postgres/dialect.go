package postgres

import (
	"context"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

const (
	releaseChannel = "simba_release"

	// These conditions are always true. They set synchronous_commit for one statement.
	// A grant is flushed, and waits for a synchronous standby, whatever the server's
	// default. A release need not: if a crash undoes it, the next keep-alive lists the
	// lease, and the client releases it again. A later grant flushes the release too.
	durably = `(SELECT CASE WHEN current_setting('synchronous_commit') IN ('off', 'local')
		THEN set_config('synchronous_commit', 'on', true) ELSE '' END) IS NOT NULL`
	lazily = `(SELECT set_config('synchronous_commit', 'off', true)) IS NOT NULL`

	sessionIsLive = `EXISTS (SELECT FROM simba_session WHERE session_id = $1 AND expires_at > {now}) AND ` + durably

	clockToken = `(date_part('epoch', clock_timestamp()) * 1000000)::bigint`
	// grant is the assignments that give a row to the session $1.
	grant = `session_id = $1, token = greatest(token + 1, ` + clockToken + `)`

	// ownedLease is the lease $2, if the session $1 has it with the token $4.
	ownedLease = `SELECT name, token FROM simba_lease WHERE name = $2 AND session_id::text = $1::bpchar::text AND token = $4 FOR SHARE`
)

// unlockedRecords locks the rows that match the records in three arrays. A
// subquery hides each array's length, so that one plan serves every call.
func unlockedRecords(names, sessions, tokens string) string {
	return `WITH unlocked AS MATERIALIZED (
		SELECT l.name FROM unnest((SELECT ` + names + `::text[]), (SELECT ` + sessions + `::text[]), (SELECT ` + tokens + `::bigint[])) AS r (name, session_id, token),
		LATERAL (SELECT name FROM simba_lease WHERE name = r.name AND session_id::text = rtrim(r.session_id) AND token = r.token
			FOR NO KEY UPDATE SKIP LOCKED) l) `
}

const amongUnlocked = ` WHERE name = ANY (ARRAY(SELECT name FROM unlocked)) AND `

// loneRow picks the row of a name, if it meets a condition and is not locked. A cast
// of session_id in the condition keeps the planner off idx_lease_session.
func loneRow(name, condition string) string {
	return ` WHERE name = ` + name + ` AND ctid = (SELECT ctid FROM simba_lease WHERE name = ` + name + ` AND ` + condition +
		` FOR NO KEY UPDATE SKIP LOCKED) AND `
}

const free = `UPDATE simba_lease SET session_id = ''`

// freeOwn frees the lease $2, if the session $1 has it with the token $3, and the condition that follows holds.
var freeOwn = free + loneRow("$2", `session_id::text = $1 AND token = $3`)

func newDialect(in schema, notify bool) *sqlstore.Dialect {
	commit, announce := lazily, ""
	if notify {
		announce = ` RETURNING pg_notify('` + releaseChannel + `', name)`
		commit += announce
	}
	freeOne := freeOwn + commit
	freeMany := unlockedRecords("$2", "$3", "$4") + free + amongUnlocked + `(SELECT count(*) FROM unlocked) = $1::bigint AND ` + commit
	return &sqlstore.Dialect{
		Name:    "postgresql",
		Script:  script,
		Qualify: in.qualify,
		Locate:  in.locate,
		// Only clock_timestamp moves during a wait for a lock.
		Now:      `floor(date_part('epoch', clock_timestamp()) * 1000)::bigint`,
		InList:   `= ANY ($1)`,
		MaxBatch: 1024,
		// A plain join tempts the planner to read all of an index on session_id.
		JoinSession: `LEFT JOIN LATERAL (SELECT * FROM simba_session WHERE session_id = l.session_id OFFSET 0) s ON true`,
		// Pgpool-II heeds the comment, and other routers FOR UPDATE. That locks nothing here,
		// as it does not apply to the tables inside a WITH query.
		BeforeRead: `/*NO LOAD BALANCE*/ WITH on_primary AS (`,
		AfterRead:  `) SELECT * FROM on_primary FOR UPDATE`,

		Facts:    facts,
		Identify: new(identifier).identify,
		Admitted: admitted,
		// A restore adds the primary key last. ON CONFLICT (name) fails until then, where a bare
		// ON CONFLICT would insert duplicates that make the restore fail.
		AddMarker: `INSERT INTO simba_lease (name, session_id, token)
			SELECT name, '', 0 FROM unnest($1::text[]) AS wanted (name)
			WHERE NOT EXISTS (SELECT FROM simba_lease WHERE name = wanted.name OFFSET 0) ON CONFLICT (name) DO NOTHING`,
		// The row "written" is locked first, so two writers cannot each lock some rows and both fail.
		SetMarker: `WITH won AS MATERIALIZED (
				SELECT FROM simba_lease WHERE name = '` + sqlstore.WrittenRow + `' AND token = $1::bigint FOR NO KEY UPDATE SKIP LOCKED
			), unlocked AS MATERIALIZED (
				SELECT l.name, r.token FROM unnest($3::text[], $4::text[], $5::bigint[]) AS r (name, session_id, token),
				LATERAL (SELECT name FROM simba_lease WHERE name = r.name FOR NO KEY UPDATE SKIP LOCKED) l WHERE EXISTS (TABLE won)
			)
			UPDATE simba_lease SET token = (SELECT token FROM unlocked WHERE name = simba_lease.name)` +
			amongUnlocked + `(SELECT count(*) FROM unlocked) = $2::bigint AND ` + durably,

		AddSession: `INSERT INTO simba_session AS s (session_id, expires_at, metadata) SELECT $1, {now} + $2, $3 WHERE ` + durably + `
			ON CONFLICT (session_id) DO UPDATE SET expires_at = greatest(s.expires_at, excluded.expires_at)`,
		// A plain UPDATE tests its condition before it waits, and not again if the
		// other transaction only locked the row.
		Renew: `WITH locked AS MATERIALIZED (SELECT expires_at FROM simba_session WHERE session_id = $1 FOR UPDATE)
			UPDATE simba_session s SET expires_at = greatest(locked.expires_at, {now} + $2)
			FROM locked WHERE s.session_id = $1 AND locked.expires_at > {now} AND ` + durably,
		DeleteExpired: `DELETE FROM simba_session WHERE session_id = ANY (ARRAY(
			SELECT session_id FROM simba_session WHERE session_id {in} AND expires_at <= {now} FOR UPDATE SKIP LOCKED))`,
		Insert: `INSERT INTO simba_lease (name, session_id, token)
			SELECT name, $1, ` + clockToken + ` FROM unnest($4::text[]) AS name WHERE {admitted} AND ` + durably + ` ON CONFLICT DO NOTHING`,
		Take: unlockedRecords("$4", "$5", "$6") + `UPDATE simba_lease SET ` + grant + amongUnlocked + `{admitted} AND ` + durably,
		Free: unlockedRecords("$1", "$2", "$3") + free + amongUnlocked + commit,
		Move: `WITH holder AS MATERIALIZED (SELECT expires_at FROM simba_session WHERE session_id = $1::bpchar FOR SHARE SKIP LOCKED)
			UPDATE simba_lease SET session_id = $4::bpchar, token = token + 1` + loneRow("$2", `session_id::text = $1::bpchar::text AND token = $3`) +
			`EXISTS (SELECT FROM holder, simba_session p WHERE p.session_id = $4::bpchar AND p.expires_at >= holder.expires_at) AND ` + durably,
		Delete: unlockedRecords("$1", "$2", "$3") + `DELETE FROM simba_lease l` + amongUnlocked + lazily,
		Join: `INSERT INTO simba_member (group_name, session_id)
			SELECT name, $1 FROM unnest($2::text[]) AS name ON CONFLICT DO NOTHING`,
		SwapStates: swapStates,
		AddStates:  addStates,
		WriteState: `INSERT INTO simba_state AS st (name, slot, token, seq, value)
			SELECT name, $3, token, $5, $6 FROM (` + ownedLease + `) owned WHERE ` + sessionIsLive + `
			ON CONFLICT (name, slot) DO UPDATE SET token = excluded.token, seq = excluded.seq, value = excluded.value
			WHERE (st.token, st.seq) = (excluded.token, excluded.seq) OR $7::bigint = 1 AND (st.token, st.seq) < (excluded.token, excluded.seq)`,
		SwapState: `WITH owned AS MATERIALIZED (` + ownedLease + `)
			UPDATE simba_state SET token = $4, seq = $5, value = $6
			WHERE name = $2 AND slot = $3 AND (token = $4 AND seq = $5 OR token = $7 AND seq = $8) AND EXISTS (TABLE owned) AND ` + sessionIsLive,

		AddControl: `INSERT INTO simba_state (name, slot, token, seq, value) SELECT '` + sqlstore.ControlsName + `', $1, $2, 0, $3
			WHERE ` + durably + ` ON CONFLICT (name, slot) DO NOTHING` + announce,
		CommitControl: durably + announce,
		WholeNumber:   `bigint`,

		Tickets:   ticketDialect(notify),
		EndFences: endFences,

		TakeFree: new(taker).takeFree,
		FreeAll: func(ctx context.Context, db *sqlstore.DB, records []sqlstore.Record) (int64, error) {
			if len(records) > 1 {
				return db.Exec(ctx, freeMany, int64(len(records)), records)
			}
			return db.Exec(ctx, freeOne, records[0].Session, records[0].Name, records[0].Token)
		},
	}
}
