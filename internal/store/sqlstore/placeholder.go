package sqlstore

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/simba-go/simba/backend"
)

// reservation is the row that a break with Reserve makes of a held one. It belongs to
// a placeholder: a session with no client, which keeps the name from others while the
// old holder may still be working. The token rises, so that the old term's fences fail.
//
// The first half of the placeholder's id is a hash of the holder's id, so the holder can
// find its reservations. The second is a hash of name and token: see isPlaceholder.
func reservation(held Record) Record {
	next := Record{Name: held.Name, Token: held.Token + 1}
	next.Session = halfID(strings.TrimRight(held.Session, " ")) + placeholderMark(next)
	return next
}

// placeholdersOf gives the bounds of the ids under which a session's leases are reserved.
func placeholdersOf(holder string) (lowest, highest string) {
	half := halfID(holder)
	return half + strings.Repeat("0", len(half)), half + strings.Repeat("f", len(half))
}

func isPlaceholder(r Record) bool { return strings.HasSuffix(r.Session, placeholderMark(r)) }

func placeholderMark(r Record) string { return halfID(fmt.Sprintf("%s@%d", r.Name, r.Token)) }

func halfID(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

func placeholderMetadata(held Record) string {
	return backend.EncodeMetadata(map[string]string{
		"reserved":   held.Name,
		"taken-from": strings.TrimRight(held.Session, " "),
		"note":       "released by force; kept until the old holder lets go or its lease runs out",
	})
}

// dropPlaceholders deletes sessions that no longer reserve anything. If it fails, they expire.
func dropPlaceholders(ctx context.Context, db *DB, ids ...string) {
	if len(ids) > 0 {
		_, _ = db.Exec(ctx, `DELETE FROM simba_session WHERE session_id {in}`, ids)
	}
}
