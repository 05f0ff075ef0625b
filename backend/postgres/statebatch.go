package postgres

import (
	"encoding/hex"
	"strconv"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

const (
	// ownedWrites has those of the writes, in the arrays $3 to $8, whose leases the session $1
	// has. It keeps these from moving. A subquery hides each array's length, as in unlockedRecords.
	ownedWrites = `WITH w AS MATERIALIZED (
		SELECT r.name, r.token, r.seq, decode(r.value, 'hex') AS value, r.old_token, r.old_seq
		FROM unnest((SELECT $3::text[]), (SELECT $4::bigint[]), (SELECT $5::bigint[]), (SELECT $6::text[]), (SELECT $7::bigint[]), (SELECT $8::bigint[]))
			AS r (name, token, seq, value, old_token, old_seq),
		LATERAL (SELECT FROM simba_lease WHERE name = r.name AND session_id::text = $1::bpchar::text AND token = r.token FOR SHARE SKIP LOCKED) l) `

	swapStates = ownedWrites + `UPDATE simba_state st SET token = w.token, seq = w.seq, value = w.value FROM w
		WHERE st.name = ANY (ARRAY(SELECT name FROM w)) AND st.slot = $2 AND st.name = w.name AND ` + sqlstore.StateFollows + ` AND ` + sessionIsLive
	addStates = ownedWrites + `INSERT INTO simba_state (name, slot, token, seq, value)
		SELECT name, $2, token, seq, value FROM w WHERE ` + sessionIsLive + ` ON CONFLICT DO NOTHING`
)

func stateArrays(writes []sqlstore.StateWrite) []any {
	numbers := func(field func(sqlstore.StateWrite) int64) string {
		return array(writes, func(w sqlstore.StateWrite) string { return strconv.FormatInt(field(w), 10) })
	}
	return []any{
		array(writes, func(w sqlstore.StateWrite) string { return w.Name }),
		numbers(func(w sqlstore.StateWrite) int64 { return w.Token }),
		numbers(func(w sqlstore.StateWrite) int64 { return w.Seq }),
		array(writes, func(w sqlstore.StateWrite) string { return hex.EncodeToString(w.Value) }),
		numbers(func(w sqlstore.StateWrite) int64 { return w.OldToken }),
		numbers(func(w sqlstore.StateWrite) int64 { return w.OldSeq }),
	}
}
