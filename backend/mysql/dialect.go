package mysql

import "github.com/simba-go/simba/internal/sqlstore"

const (
	// started is the time at which the statement began, in no time zone.
	started = `(TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(6)) DIV 1000)`
	// current adds the time spent since, such as waiting for a lock. It is only ever
	// used to refuse, so a change of zone in mid-statement cannot extend anything.
	current = `((TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(6))
		+ GREATEST(0, TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6)))) DIV 1000)`

	sessionIsLive = `EXISTS (SELECT 1 FROM simba_session WHERE session_id = $1 AND expires_at > {now}) AND @@autocommit`

	// Only a SELECT can skip locked rows, and its LIMIT keeps it from being merged
	// into the write. Forcing the primary key keeps locks off other rows and gaps.
	skipLocked     = ` LIMIT 1000000 FOR UPDATE SKIP LOCKED) unlocked STRAIGHT_JOIN `
	updateUnlocked = `UPDATE (SELECT name FROM simba_lease FORCE INDEX (PRIMARY) WHERE `
	setLease       = skipLocked + `simba_lease l FORCE INDEX (PRIMARY) ON l.name = unlocked.name SET `

	// A write that calls reportValue is counted by the value that it reports, since
	// the rows "affected" by a write that changes nothing depend on clientFoundRows.
	reportValue = `LAST_INSERT_ID`

	notOlder = `(simba_state.token, simba_state.seq) <= ($4, $5)`
)

// portable works on both kinds of server. Whatever grants or extends also tests @@autocommit, in case the application
// has turned it off since the pool last looked.
var portable = sqlstore.Dialect{
	Name:   "mysql",
	Script: script,
	Now:    started,
	InList: `IN ($1)`,
	// MariaDB turns a list of 1,000 into a join, which may scan and lock the table.
	MaxBatch: 512,

	Renew: `UPDATE simba_session FORCE INDEX (PRIMARY) SET expires_at = ` + reportValue + `(GREATEST(expires_at, {now} + $2))
		WHERE session_id = $1 AND expires_at > ` + current + ` AND @@autocommit`,
	Bury: `DELETE s FROM (SELECT session_id FROM simba_session FORCE INDEX (PRIMARY) WHERE session_id {in} AND expires_at <= {now}` +
		skipLocked + `simba_session s FORCE INDEX (PRIMARY) ON s.session_id = unlocked.session_id`,
	Insert: `INSERT IGNORE INTO simba_lease (name, session_id, token) SELECT name, $1, 1 FROM (#2) wanted WHERE @@autocommit`,
	Claim:  updateUnlocked + `$2` + setLease + `l.session_id = $1, l.token = l.token + 1 WHERE @@autocommit`,
	Free:   updateUnlocked + `$1` + setLease + `l.session_id = ''`,
	Join:   `INSERT IGNORE INTO simba_member (group_name, session_id) SELECT name, $1 FROM (#2) wanted WHERE @@autocommit`,
	// No assignment tests a column that an earlier one has set.
	WriteState: `INSERT INTO simba_state (name, slot, token, seq, value)
		SELECT l.name, $3, ` + reportValue + `(l.token), $5, $6 FROM simba_lease l FORCE INDEX (PRIMARY)
		WHERE l.name = $2 AND l.session_id = $1 AND l.token = $4 AND ` + sessionIsLive + ` LOCK IN SHARE MODE
		ON DUPLICATE KEY UPDATE
			simba_state.value = IF(` + notOlder + `, VALUES(value), simba_state.value),
			simba_state.seq = IF(` + notOlder + `, $5, simba_state.seq + ` + reportValue + `(simba_state.seq & 0)),
			simba_state.token = GREATEST(simba_state.token, $4)`,
}

func newDialect() *sqlstore.Dialect {
	dialect, short := portable, new(shortCuts)
	dialect.TakeFree, dialect.FreeAll = short.takeFree, short.freeAll
	return &dialect
}
