package mysql

import (
	"time"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

const (
	// clockToken is the time at which the statement began, in no time zone.
	clockToken = `TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(6))`
	started    = `(` + clockToken + ` DIV 1000)`
	// current adds the time spent since, such as waiting for a lock. It uses local
	// times, which jump when summer time begins. That is safe: it only decides whether a
	// session has expired, and never sets an expiry.
	current = `((` + clockToken + ` + GREATEST(0, TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6)))) DIV 1000)`

	sessionIsLive = `EXISTS (SELECT 1 FROM simba_session WHERE session_id = $1 AND expires_at > {now}) AND @@autocommit`

	// Only a SELECT can skip locked rows, and its LIMIT keeps it from being merged
	// into the write. Forcing the primary key keeps locks off other rows and gaps.
	skipLocked     = ` LIMIT 1000000 FOR UPDATE SKIP LOCKED) unlocked STRAIGHT_JOIN `
	updateUnlocked = `UPDATE (SELECT name FROM simba_lease FORCE INDEX (PRIMARY) WHERE `
	setLease       = skipLocked + `simba_lease l FORCE INDEX (PRIMARY) ON l.name = unlocked.name SET `

	// A write that calls reportValue is counted by the value that it reports, since
	// the rows "affected" by a write that changes nothing depend on clientFoundRows.
	reportValue = `LAST_INSERT_ID`

	reportClock = reportValue + `(` + clockToken + `)`

	// isOwned picks the lease $2, if the session $1 has it with the token $4.
	isOwned = `simba_lease l FORCE INDEX (PRIMARY) WHERE l.name = $2 AND l.session_id = $1 AND l.token = $4`
	follows = `((simba_state.token, simba_state.seq) = ($4, $5) OR $7 = 1 AND (simba_state.token, simba_state.seq) < ($4, $5))`
)

// portable works on MySQL and MariaDB. Whatever grants or extends also tests @@autocommit: had the application
// just turned that off, the write would report success and never commit.
var portable = sqlstore.Dialect{
	Name:   "mysql",
	Script: script,
	Now:    started,
	InList: `IN ($1)`,
	// MariaDB turns a list of 1,000 into a join, which may scan and lock the table.
	MaxBatch: 512,
	// ProxySQL's rules look at the first word and for FOR UPDATE, and MaxScale for
	// LAST_INSERT_ID or its hint. The zone is for MariaDB, which gives a table's
	// create_time as a local time, and so ambiguously when the clocks go back.
	BeforeRead: `/*M! SET STATEMENT time_zone = '+00:00' FOR */ WITH on_primary AS (SELECT LAST_INSERT_ID() FOR UPDATE) `,
	AfterRead:  ` /* maxscale route to master */`,

	AddControl: `INSERT IGNORE INTO simba_state (name, slot, token, seq, value)
		SELECT '` + sqlstore.ControlsName + `', $1, $2, 0, $3 FROM DUAL WHERE @@autocommit`,
	CommitControl: `@@autocommit`,
	WholeNumber:   `SIGNED`,

	Tickets: tickets,

	Facts:    facts,
	Admitted: admitted,
	// Only create_time shows a restore, and it is too slow to read in every grant.
	LongestTrust: 100 * time.Millisecond,
	AddMarker:    `INSERT IGNORE INTO simba_lease (name, session_id, token) SELECT name, '', 0 FROM (#1) wanted`,
	// Only the row "written" is skipped if locked. Every grant share-locks "wait-until",
	// so on a busy store a write that skipped that row too would never succeed.
	SetMarker: updateUnlocked + `name = '` + sqlstore.WrittenRow + `' AND token = $1` + skipLocked + `(#3) wanted
		STRAIGHT_JOIN simba_lease l FORCE INDEX (PRIMARY) ON l.name = wanted.name SET l.token = wanted.token WHERE @@autocommit`,

	AddSession: `INSERT INTO simba_session (session_id, expires_at, metadata) VALUES ($1, {now} + $2, $3)
		ON DUPLICATE KEY UPDATE expires_at = GREATEST(expires_at, {now} + $2)`,
	Renew: `UPDATE simba_session FORCE INDEX (PRIMARY) SET expires_at = ` + reportValue + `(GREATEST(expires_at, {now} + $2))
		WHERE session_id = $1 AND expires_at > ` + current + ` AND @@autocommit`,
	DeleteExpired: `DELETE s FROM (SELECT session_id FROM simba_session FORCE INDEX (PRIMARY) WHERE session_id {in} AND expires_at <= {now}` +
		skipLocked + `simba_session s FORCE INDEX (PRIMARY) ON s.session_id = unlocked.session_id`,
	Insert: `INSERT IGNORE INTO simba_lease (name, session_id, token)
		SELECT name, $1, ` + reportClock + ` FROM (#4) wanted WHERE {admitted} AND @@autocommit`,
	Take: updateUnlocked + `$4 AND {admitted}` + setLease + `l.session_id = $1, l.token = GREATEST(l.token + 1, ` + reportClock + `) WHERE @@autocommit`,
	Free: updateUnlocked + `$1` + setLease + `l.session_id = ''`,
	Move: updateUnlocked + isOurs + setLease + `l.session_id = $4, l.token = l.token + 1 WHERE EXISTS (SELECT 1 FROM simba_session holder, simba_session p
		WHERE holder.session_id = $1 AND p.session_id = $4 AND p.expires_at >= holder.expires_at LOCK IN SHARE MODE)`,
	Delete: `DELETE l FROM (SELECT name FROM simba_lease FORCE INDEX (PRIMARY) WHERE $1` +
		skipLocked + `simba_lease l FORCE INDEX (PRIMARY) ON l.name = unlocked.name WHERE TRUE`,
	Join: `INSERT IGNORE INTO simba_member (group_name, session_id) SELECT name, $1 FROM (#2) wanted WHERE @@autocommit`,
	// Assignments run in order and see earlier results, so token is set last and value first.
	SwapStates: swapStates,
	AddStates:  addStates,
	WriteState: `INSERT INTO simba_state (name, slot, token, seq, value)
		SELECT l.name, $3, ` + reportValue + `(l.token), $5, $6 FROM ` + isOwned + ` AND ` + sessionIsLive + ` LOCK IN SHARE MODE
		ON DUPLICATE KEY UPDATE
			simba_state.value = IF(` + follows + `, VALUES(value), simba_state.value),
			simba_state.seq = IF(` + follows + `, $5, simba_state.seq + ` + reportValue + `(simba_state.seq & 0)),
			simba_state.token = IF($7 = 1, GREATEST(simba_state.token, $4), simba_state.token)`,
	SwapState: `UPDATE simba_state FORCE INDEX (PRIMARY) SET token = ` + reportValue + `($4), seq = $5, value = $6
		WHERE name = $2 AND slot = $3 AND (token, seq) IN (($4, $5), ($7, $8))
		AND EXISTS (SELECT 1 FROM ` + isOwned + ` LOCK IN SHARE MODE) AND ` + sessionIsLive,
}

func newDialect() *sqlstore.Dialect {
	dialect, short := portable, new(shortCuts)
	dialect.TakeFree, dialect.FreeAll, dialect.Identify = short.takeFree, short.freeAll, new(identifier).identify
	dialect.EndFences = endFences
	return &dialect
}
