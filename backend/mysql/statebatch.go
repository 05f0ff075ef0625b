package mysql

import (
	"fmt"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

const (
	// ownedWrites joins the writes $3 to the leases that the session $1 has with their tokens.
	ownedWrites = `(#3) w STRAIGHT_JOIN simba_lease l FORCE INDEX (PRIMARY)
		ON l.name = CONVERT(w.name USING ascii) COLLATE ascii_bin AND l.session_id = $1 AND l.token = w.token`
	// Each server reads only its own comment.
	shareUnlocked = ` LIMIT 1000000 /*!80000 FOR SHARE */ /*M! LOCK IN SHARE MODE */ SKIP LOCKED`

	// The values are a table of their own, so that they are not copied through the count.
	swapStates = `UPDATE (SELECT l.name, w.place, w.token, w.seq, COUNT(*) OVER () AS found FROM ` + ownedWrites + `
			STRAIGHT_JOIN simba_state st FORCE INDEX (PRIMARY) ON st.name = l.name AND st.slot = $2
			WHERE ` + sqlstore.StateFollows + shareUnlocked + `) allowed
		STRAIGHT_JOIN (~3) v ON v.place = allowed.place
		STRAIGHT_JOIN simba_state target FORCE INDEX (PRIMARY) ON target.name = allowed.name AND target.slot = $2
		SET target.token = allowed.token, target.seq = allowed.seq + (` + reportValue + `(allowed.found) & 0), target.value = v.value
		WHERE ` + sessionIsLive
	addStates = `INSERT INTO simba_state (name, slot, token, seq, value)
		SELECT l.name, $2, w.token, w.seq, v.value FROM ` + ownedWrites + `
		STRAIGHT_JOIN (~3) v ON v.place = w.place WHERE ` + sessionIsLive + shareUnlocked + `
		ON DUPLICATE KEY UPDATE simba_state.seq = simba_state.seq`
)

// appendStamps writes a table of all but the values.
func appendStamps(text []byte, writes []sqlstore.StateWrite) []byte {
	return appendWrites(text, writes, func(text []byte, w sqlstore.StateWrite) []byte {
		return fmt.Appendf(appendString(text, w.Name), " AS name, %d AS token, %d AS seq, %d AS old_token, %d AS old_seq", w.Token, w.Seq, w.OldToken, w.OldSeq)
	})
}

func appendValues(text []byte, writes []sqlstore.StateWrite) []byte {
	return appendWrites(text, writes, func(text []byte, w sqlstore.StateWrite) []byte {
		// Without _binary, MariaDB gives the column too short a type for a value near 64 KiB.
		return append(appendHex(append(text, "_binary "...), w.Value), " AS value"...)
	})
}

func appendWrites(text []byte, writes []sqlstore.StateWrite, appendColumns func([]byte, sqlstore.StateWrite) []byte) []byte {
	for place, w := range writes {
		if place > 0 {
			text = append(text, " UNION ALL "...)
		}
		text = appendColumns(fmt.Appendf(text, "SELECT %d AS place, ", place), w)
	}
	return text
}
