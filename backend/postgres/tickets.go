package postgres

import "github.com/simba-go/simba/internal/store/sqlstore"

// turnChannel is followed by a session's id. A payload there is a ticket's id, a space and its name.
const turnChannel = "simba_turn_"

func ticketDialect(notify bool) sqlstore.TicketDialect {
	d := sqlstore.TicketDialect{
		// A waiting ticket need not survive a crash. A deleted one that comes back is listed
		// by the next keep-alive, and deleted again.
		Add: `INSERT INTO simba_ticket (name, session_id, id, share_limit, added_at)
			SELECT name, $1, id, share_limit, {now} FROM unnest((SELECT $2::text[]), (SELECT $3::bigint[]), (SELECT $4::bigint[])) AS t (name, id, share_limit)
			WHERE ` + lazily + ` ON CONFLICT (session_id, id) DO NOTHING`,
		Delete: `DELETE FROM simba_ticket WHERE session_id = $1 AND id = ANY ((SELECT $2::bigint[])::bigint[]) AND ` + lazily,
		Share: `WITH placeholder AS MATERIALIZED (
				SELECT expires_at FROM simba_session WHERE session_id = $5::bpchar FOR UPDATE
			), counted AS (
				UPDATE simba_lease SET token = ` + sqlstore.TokenBeforeShares(clockToken) + ` + $7::bigint
				WHERE name = $4 AND session_id::text = $5::bpchar::text AND token <= $6
				AND EXISTS (SELECT FROM placeholder WHERE expires_at > {now}) AND ` + mayTake + ` RETURNING token
			), prolonged AS (
				UPDATE simba_session SET expires_at = greatest(expires_at, {now} + $8) WHERE session_id = $5::bpchar AND EXISTS (TABLE counted)
			)
			UPDATE simba_ticket SET token = (TABLE counted) - $7::bigint + array_position($9::bigint[], id), holder = $5::bpchar
			WHERE session_id = $1 AND id = ANY ($9::bigint[]) AND token = 0 AND EXISTS (TABLE counted)`,
		Prolong: `WITH locked AS MATERIALIZED (SELECT session_id, expires_at FROM simba_session WHERE session_id {in} ORDER BY session_id FOR UPDATE)
			UPDATE simba_session SET expires_at = greatest(expires_at, {now} + $2)
			WHERE session_id = ANY (ARRAY(SELECT session_id FROM locked WHERE expires_at > {now})) AND ` + durably,
		TakeTurn: `WITH taken AS (
				UPDATE simba_lease SET ` + grant + loneRow("$4", isFree+` AND (SELECT session_id = $1 AND id = $5 FROM simba_ticket
					WHERE name = $4 AND token = 0 ORDER BY place LIMIT 1)`) + mayTake + ` RETURNING token
			), used AS (
				DELETE FROM simba_ticket WHERE session_id = $1 AND id = $5 AND EXISTS (TABLE taken)
			)
			TABLE taken`,
	}
	if notify {
		d.Wake = `SELECT count(CASE session_id WHEN '' THEN pg_notify('` + releaseChannel + `', name)
				ELSE pg_notify('` + turnChannel + `' || session_id, id || ' ' || name) END)
			FROM unnest($1::text[], $2::text[], $3::bigint[]) AS t (name, session_id, id) WHERE ` + lazily
		d.HandOver = freeOwn + lazily + ` RETURNING CASE WHEN pg_notify('` + releaseChannel + `', name) IS NOT NULL THEN coalesce((
			SELECT share_limit FROM (
				SELECT name, session_id, id, share_limit FROM simba_ticket t WHERE name = $2 AND token = 0
				AND (SELECT expires_at FROM simba_session WHERE session_id = t.session_id) > {now} ORDER BY place LIMIT 1
			) next WHERE pg_notify('` + turnChannel + `' || session_id, id || ' ' || name) IS NOT NULL), -1) END`
	}
	return d
}
