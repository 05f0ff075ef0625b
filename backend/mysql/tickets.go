package mysql

import "github.com/simba-go/simba/internal/store/sqlstore"

var tickets = sqlstore.TicketDialect{
	// With a SELECT in place of VALUES, MariaDB would lock the whole table to number the rows.
	Add:    `INSERT IGNORE INTO simba_ticket (name, id, share_limit, session_id, added_at) VALUES ?2`,
	Delete: `DELETE t FROM simba_ticket t FORCE INDEX (PRIMARY) WHERE session_id = $1 AND id IN ($2)`,
	// The tickets are written before the lease, so that even a read of uncommitted rows
	// finds every share that the token has counted.
	Share: `UPDATE (SELECT name, ` + sqlstore.TokenBeforeShares(clockToken) + ` AS base FROM simba_lease FORCE INDEX (PRIMARY)
			WHERE name = $4 AND session_id = $5 AND token <= $6 AND {admitted} AND ` + sessionIsLive + ` LIMIT 1 FOR UPDATE) was
		STRAIGHT_JOIN simba_ticket t FORCE INDEX (PRIMARY) ON t.session_id = $1 AND t.id IN ($9) AND t.token = 0
		STRAIGHT_JOIN simba_lease l FORCE INDEX (PRIMARY) ON l.name = was.name
		STRAIGHT_JOIN simba_session p FORCE INDEX (PRIMARY) ON p.session_id = $5
		SET t.token = was.base + FIELD(t.id, $9), t.holder = $5, l.token = was.base + $7, p.expires_at = GREATEST(p.expires_at, {now} + $8)
		WHERE p.expires_at > ` + current,
	Prolong: `UPDATE simba_session FORCE INDEX (PRIMARY) SET expires_at = GREATEST(expires_at, {now} + $2)
		WHERE session_id {in} AND expires_at > ` + current + ` AND @@autocommit`,
}
