package sqlite

import "github.com/simba-go/simba/internal/store/sqlstore"

// areShared picks the tickets $9 of the session $1.
const areShared = `session_id = $1 AND id IN (SELECT value FROM json_each($9))`

var tickets = sqlstore.TicketDialect{
	Add: `INSERT INTO simba_ticket (name, session_id, id, share_limit, added_at)
		SELECT value ->> 'Name', $1, value ->> 'ID', value ->> 'Limit', {now} FROM json_each($2) WHERE true ON CONFLICT DO NOTHING`,
	Delete: `DELETE FROM simba_ticket WHERE session_id = $1 AND id {in $2}`,
	Share: `UPDATE simba_ticket SET holder = $5,
			token = (SELECT ` + sqlstore.TokenBeforeShares(clockToken) + ` FROM simba_lease WHERE name = $4)
				+ (SELECT key + 1 FROM json_each($9) WHERE value = simba_ticket.id)
		WHERE ` + areShared + ` AND token = 0 AND {admitted} AND ` + sessionIsLive + `
		AND EXISTS (SELECT 1 FROM simba_lease l, simba_session p
			WHERE l.name = $4 AND l.session_id = $5 AND l.token <= $6 AND p.session_id = $5 AND p.expires_at > {now})` + then + `
		UPDATE simba_lease SET token = (SELECT max(token) FROM simba_ticket WHERE ` + areShared + `) WHERE name = $4 AND session_id = $5
		AND token < (SELECT max(token) FROM simba_ticket WHERE ` + areShared + `)` + then + `
		UPDATE simba_session SET expires_at = max(expires_at, {now} + $8) WHERE session_id = $5 AND expires_at > {now}
		AND EXISTS (SELECT 1 FROM simba_ticket WHERE ` + areShared + ` AND holder = $5)`,
	Prolong: `UPDATE simba_session SET expires_at = max(expires_at, {now} + $2) WHERE session_id {in} AND expires_at > {now}`,
}
