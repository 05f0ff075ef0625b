package sqlite

import (
	"context"

	"github.com/simba-go/simba/internal/sqlstore"
)

const (
	sessionIsLive = `EXISTS (SELECT 1 FROM simba_session WHERE session_id = $1 AND expires_at > {now})`
	recordFields  = `SELECT value ->> 'Name', value ->> 'Session', value ->> 'Token'`
)

// A write has the whole file to itself, and reads the clock once it has it.
var dialect = sqlstore.Dialect{
	Name:     "sqlite",
	Script:   script,
	Now:      `CAST(round(unixepoch('subsec') * 1000) AS INTEGER)`,
	InList:   `IN (SELECT value FROM json_each($1))`,
	MaxBatch: 1024,

	Renew: `UPDATE simba_session SET expires_at = max(expires_at, {now} + $2) WHERE session_id = $1 AND expires_at > {now}`,
	Bury:  `DELETE FROM simba_session WHERE session_id {in} AND expires_at <= {now}`,
	Insert: `INSERT INTO simba_lease (name, session_id, token)
		SELECT value, $1, 1 FROM json_each($2) WHERE true ON CONFLICT DO NOTHING`,
	Claim: `UPDATE simba_lease SET session_id = $1, token = token + 1
		WHERE (name, +session_id, token) IN (` + recordFields + ` FROM json_each($2))`,
	Free: `UPDATE simba_lease SET session_id = ''
		WHERE (name, +session_id, token) IN (` + recordFields + ` FROM json_each($1))`,
	Join: `INSERT INTO simba_member (group_name, session_id)
		SELECT value, $1 FROM json_each($2) WHERE true ON CONFLICT DO NOTHING`,
	WriteState: `INSERT INTO simba_state (name, slot, token, seq, value)
		SELECT name, $3, token, $5, coalesce($6, x'') FROM simba_lease
		WHERE name = $2 AND session_id = $1 AND token = $4 AND ` + sessionIsLive + `
		ON CONFLICT (name, slot) DO UPDATE SET token = excluded.token, seq = excluded.seq, value = excluded.value
		WHERE (token, seq) <= (excluded.token, excluded.seq)`,

	TakeFree: takeFree,
}

func takeFree(ctx context.Context, db *sqlstore.DB, session string, names []string, tokens []int64) error {
	const statement = `INSERT INTO simba_lease (name, session_id, token)
		SELECT value, $1, 1 FROM json_each($2) WHERE ` + sessionIsLive + `
		ON CONFLICT (name) DO UPDATE SET session_id = $1, token = token + 1
		WHERE session_id = '' AND typeof(token) = 'integer' AND ` + sqlstore.TokenCanRise + `
		RETURNING name, token`
	return sqlstore.TakeByName(ctx, db, statement, session, names, tokens)
}
