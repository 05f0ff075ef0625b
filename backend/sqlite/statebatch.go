package sqlite

import (
	"encoding/hex"
	"encoding/json"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

const (
	// ownedWrites has those of the writes $3 whose leases the live session $1 has.
	ownedWrites = `(SELECT l.name, l.token, r.value ->> 'Seq' AS seq, coalesce(unhex(r.value ->> 'Value'), x'') AS value,
			r.value ->> 'OldToken' AS old_token, r.value ->> 'OldSeq' AS old_seq
		FROM json_each($3) r CROSS JOIN simba_lease l
		WHERE l.name = r.value ->> 'Name' AND +l.session_id = $1 AND l.token = r.value ->> 'Token' AND ` + sessionIsLive + `) w`

	swapStates = `UPDATE simba_state AS st SET token = w.token, seq = w.seq, value = w.value FROM ` + ownedWrites + `
		WHERE st.name = w.name AND st.slot = $2 AND ` + sqlstore.StateFollows
	addStates = `INSERT INTO simba_state (name, slot, token, seq, value)
		SELECT name, $2, token, seq, value FROM ` + ownedWrites + ` WHERE true ON CONFLICT DO NOTHING`
)

// writesAsJSON has the values in hex, since SQLite cannot decode Base64.
func writesAsJSON(writes []sqlstore.StateWrite) (string, error) {
	type row struct {
		sqlstore.StateWrite
		Value string
	}
	rows := make([]row, len(writes))
	for i, w := range writes {
		rows[i] = row{w, hex.EncodeToString(w.Value)}
	}
	text, err := json.Marshal(rows)
	return string(text), err
}
