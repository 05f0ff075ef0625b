package sqlstore

import (
	"context"
	"fmt"
	"slices"

	"github.com/simba-go/simba/backend"
)

var selectHoldings = fmt.Sprintf(`SELECT %d, token, name FROM simba_lease WHERE session_id = $1
	UNION ALL SELECT %d, token, name FROM simba_lease WHERE session_id BETWEEN $2 AND $3
	UNION ALL SELECT %d, 0, group_name FROM simba_member WHERE session_id = $1`, leaseEntry, reservedEntry, groupEntry)

// holdings is what the store has of one session.
type holdings struct {
	leases []backend.Lease
	// reserved has the leases that placeholders have taken, as the session had them.
	reserved []backend.Lease
	groups   []string
}

// readHoldings reads a session's entries, after those of the statement before, if any.
func readHoldings(ctx context.Context, db *DB, session, before string) ([]entry, error) {
	if before != "" {
		before += ` UNION ALL `
	}
	lowest, highest := placeholdersOf(session)
	return Read(ctx, db, (*entry).columns, before+selectHoldings, session, lowest, highest)
}

func holdingsAmong(entries []entry) (held holdings) {
	for _, e := range entries {
		switch token := e.number.value; {
		case e.kind.value == groupEntry:
			held.groups = append(held.groups, e.name)
		case !e.number.valid || token <= 0:
		case e.kind.value == leaseEntry:
			held.leases = append(held.leases, backend.Lease{Name: e.name, Token: token})
		case e.kind.value == reservedEntry:
			held.reserved = append(held.reserved, backend.Lease{Name: e.name, Token: token - 1})
		}
	}
	return held
}

// without returns those of the names that are not held.
func (h holdings) without(names []string) []string {
	held := make(map[string]bool, len(h.leases))
	for _, lease := range h.leases {
		held[lease.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return held[name] })
}
