package sqlite

import (
	"context"
	"encoding/json"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

const (
	sessionIsLive = `EXISTS (SELECT 1 FROM simba_session WHERE session_id = $1 AND expires_at > {now})`
	selectPass    = `SELECT 1 FROM simba_lease WHERE name = '` + sqlstore.WaitUntilRow + `' AND token = $2`
	recordFields  = `SELECT value ->> 'Name', value ->> 'Session', value ->> 'Token'`

	// The clock has whole milliseconds.
	clockToken = `{now} * 1000`
	// grant is the assignments that give a row to the session $1.
	grant = `session_id = $1, token = max(token + 1, ` + clockToken + `)`

	// isOwned picks the lease $2, if the live session $1 has it with the token $4.
	isOwned = `simba_lease WHERE name = $2 AND session_id = $1 AND token = $4 AND ` + sessionIsLive
)

// isAmong is the condition that a row is one of the records in a parameter.
func isAmong(records string) string {
	return `(name, +session_id, token) IN (` + recordFields + ` FROM json_each(` + records + `))`
}

// A write has the whole file to itself, and reads the clock once it has it.
var dialect = sqlstore.Dialect{
	Name:     "sqlite",
	Script:   script,
	Now:      `CAST(round(unixepoch('subsec') * 1000) AS INTEGER)`,
	InList:   `IN (SELECT value FROM json_each($1))`,
	MaxBatch: 1024,

	// No statement can tell its file from another, so the driver does: see pinned.
	Identify:  identify,
	Admitted:  `EXISTS (` + selectPass + `)`,
	AddMarker: `INSERT INTO simba_lease (name, session_id, token) SELECT value, '', 0 FROM json_each($1) WHERE true ON CONFLICT DO NOTHING`,
	// A token that is no whole number was read as 0.
	SetMarker: `UPDATE simba_lease SET token = wanted.value ->> 'Token' FROM json_each($3) wanted
		WHERE name = wanted.value ->> 'Name'
		AND $1 = (SELECT iif(typeof(token) = 'integer', token, 0) FROM simba_lease WHERE name = '` + sqlstore.WrittenRow + `')`,

	AddSession: `INSERT INTO simba_session (session_id, expires_at, metadata) VALUES ($1, {now} + $2, $3)
		ON CONFLICT (session_id) DO UPDATE SET expires_at = max(expires_at, excluded.expires_at)`,
	Renew:         `UPDATE simba_session SET expires_at = max(expires_at, {now} + $2) WHERE session_id = $1 AND expires_at > {now}`,
	DeleteExpired: `DELETE FROM simba_session WHERE session_id {in} AND expires_at <= {now}`,
	Insert: `INSERT INTO simba_lease (name, session_id, token)
		SELECT value, $1, ` + clockToken + ` FROM json_each($4) WHERE {admitted} ON CONFLICT DO NOTHING`,
	Take: `UPDATE simba_lease SET ` + grant + ` WHERE ` + isAmong("$4") + ` AND {admitted}`,
	Free: `UPDATE simba_lease SET session_id = '' WHERE ` + isAmong("$1"),
	Move: `UPDATE simba_lease SET session_id = $4, token = token + 1 WHERE name = $2 AND session_id = $1 AND token = $3
		AND (SELECT expires_at FROM simba_session WHERE session_id = $4) >= (SELECT expires_at FROM simba_session WHERE session_id = $1)`,
	Delete: `DELETE FROM simba_lease AS l WHERE ` + isAmong("$1"),
	Join: `INSERT INTO simba_member (group_name, session_id)
		SELECT value, $1 FROM json_each($2) WHERE true ON CONFLICT DO NOTHING`,
	SwapStates: swapStates,
	AddStates:  addStates,
	WriteState: `INSERT INTO simba_state (name, slot, token, seq, value)
		SELECT name, $3, token, $5, coalesce($6, x'') FROM ` + isOwned + `
		ON CONFLICT (name, slot) DO UPDATE SET token = excluded.token, seq = excluded.seq, value = excluded.value
		WHERE (token, seq) = (excluded.token, excluded.seq) OR $7 = 1 AND (token, seq) < (excluded.token, excluded.seq)`,
	SwapState: `UPDATE simba_state SET token = $4, seq = $5, value = coalesce($6, x'')
		WHERE name = $2 AND slot = $3 AND (token = $4 AND seq = $5 OR token = $7 AND seq = $8) AND EXISTS (SELECT 1 FROM ` + isOwned + `)`,

	AddControl:    `INSERT INTO simba_state (name, slot, token, seq, value) VALUES ('` + sqlstore.ControlsName + `', $1, $2, 0, $3) ON CONFLICT DO NOTHING`,
	CommitControl: `true`,
	WholeNumber:   `INTEGER`,

	Tickets:  tickets,
	TakeFree: takeFree,
	FreeAll:  freeAll,
}

// takes has the statements of the short cut of an acquire. SQLite parses a statement each
// time, and one for a lone name does without JSON.
type takes struct{ one, many string }

var takesByHeed = [...]takes{
	sqlstore.HeedNothing: newTakes(func(string) string { return `{admitted}` }),
	sqlstore.HeedFlag:    newTakes(func(string) string { return `EXISTS (` + selectPass + ` AND session_id = '')` }),
	sqlstore.HeedTickets: newTakes(func(name string) string {
		return `{admitted} AND NOT EXISTS (SELECT 1 FROM simba_ticket WHERE name = ` + name + `)`
	}),
}

// newTakes is given the condition on which a live session is granted a free name.
func newTakes(allowed func(name string) string) takes {
	const (
		insert = `INSERT INTO simba_lease (name, session_id, token) SELECT `
		upsert = ` AND ` + sessionIsLive + `
			ON CONFLICT (name) DO UPDATE SET session_id = $1, token = max(token + 1, excluded.token)
			WHERE session_id = '' AND typeof(token) = 'integer' AND ` + sqlstore.TokenCanRise
	)
	return takes{
		one:  insert + `$4, $1, ` + clockToken + ` WHERE ` + allowed("$4") + upsert + ` RETURNING token`,
		many: insert + `value, $1, ` + clockToken + ` FROM json_each($4) WHERE ` + allowed("value") + upsert + ` RETURNING name, token`,
	}
}

func takeFree(ctx context.Context, db *sqlstore.DB, a sqlstore.Applicant, names []string, tokens []int64) error {
	if len(names) > 1 {
		return sqlstore.TakeByName(ctx, db, takesByHeed[a.Heed].many, a, names, tokens)
	}
	return sqlstore.TakeOne(ctx, db, takesByHeed[a.Heed].one, a, names[0], &tokens[0])
}

func freeAll(ctx context.Context, db *sqlstore.DB, records []sqlstore.Record) (int64, error) {
	const (
		free    = `UPDATE simba_lease SET session_id = '' WHERE `
		freeOne = free + `name = $2 AND session_id = $1 AND token = $3`
		// $2 is an object of tokens by name, which is quicker to read than a list of records.
		freeMany = free + `name IN (SELECT key FROM json_each($2)) AND $3 = (SELECT count(*)
			FROM json_each($2) r CROSS JOIN simba_lease l ON l.name = r.key AND l.token = r.value AND +l.session_id = $1)`
	)
	first := records[0]
	if len(records) == 1 {
		return db.Exec(ctx, freeOne, first.Session, first.Name, first.Token)
	}
	tokens := make(map[string]int64, len(records))
	for _, record := range records {
		tokens[record.Name] = record.Token
	}
	object, err := json.Marshal(tokens)
	if err != nil {
		return 0, err
	}
	return db.Exec(ctx, freeMany, first.Session, string(object), int64(len(records)))
}
