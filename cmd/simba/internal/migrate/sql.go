package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/sqlstore"
)

// sqlTarget is MySQL, PostgreSQL or SQLite.
type sqlTarget struct {
	sqlstore.Admin
	lastTokens
}

// collisions looks at every group, whatever the pattern: they share the table.
func (t sqlTarget) collisions(ctx context.Context) ([]Collision, error) {
	if isOld, err := hasTable(ctx, t.Admin, memberTable, oldMemberColumns); !isOld {
		return nil, err
	}
	collision := Collision{
		Place:   memberTable,
		Problem: "This table is 4.x's, and 5.x needs its name.",
		Fix:     "`simba migrate apply` renames it to " + parkedTable + ".",
	}
	active, err := t.Count(ctx, `SELECT COUNT(*) FROM `+memberTable+` WHERE `+memberIsActive)
	if err != nil {
		return nil, err
	}
	parked, err := hasTable(ctx, t.Admin, parkedTable, "1")
	switch {
	case active > 0:
		collision.Blocks, collision.Fix = true, "Stop the 4.x nodes of every group in "+memberTable+", so that it can be renamed."
	case parked:
		collision.Blocks, collision.Fix = true, "Rename or drop "+parkedTable+", whose name is needed for "+memberTable+"."
	}
	return []Collision{collision}, err
}

func (t sqlTarget) prepare(ctx context.Context, dryRun bool) (steps, rollback []string, err error) {
	const (
		park  = `ALTER TABLE ` + memberTable + ` RENAME TO ` + parkedTable
		spare = memberTable + `_5x`
		// Run twice, this fails rather than drop the 4.x table.
		unpark = `RENAME TABLE ` + memberTable + ` TO ` + spare + `, ` + parkedTable + ` TO ` + memberTable + `; DROP TABLE ` + spare + `;`
	)
	inTheWay, err := hasTable(ctx, t.Admin, memberTable, oldMemberColumns)
	if err != nil {
		return nil, nil, err
	}
	parked, err := hasTable(ctx, t.Admin, parkedTable, oldMemberColumns)
	if err == nil && inTheWay && !dryRun {
		_, err = t.DB().Exec(ctx, park)
	}
	if err != nil {
		return nil, nil, err
	}
	if inTheWay {
		steps = append(steps, "Rename the 4.x table "+memberTable+" to "+parkedTable+".")
	}
	if inTheWay || parked {
		rollback = []string{"Give 4.x its table back: " + unpark}
	}
	if inTheWay && dryRun {
		return append(steps, "Create the 5.x tables."), rollback, nil
	}
	missing, err := t.MissingTables(ctx)
	if err == nil && !dryRun {
		err = t.ApplySchema(ctx)
	}
	if err == nil && len(missing) > 0 {
		steps = append(steps, "Create the 5.x tables: "+strings.Join(missing, ", ")+".")
	}
	return steps, rollback, err
}

// raise overwrites a row only while it shows no session, or one that was seen to be over.
// A node that takes the name meanwhile writes another session, and keeps its token.
func (t sqlTarget) raise(ctx context.Context, records []*Record) error {
	var leases, rows []string
	for _, r := range records {
		// The dialects share no way to pass rows as a parameter. A stored name needs no escapes.
		lease := names.Stored(r.Name)
		leases, rows = append(leases, lease), append(rows, fmt.Sprintf("('%s', '', %d)", lease, r.Token))
	}
	over, err := sqlstore.Read(ctx, t.DB(), func(session *string) []any { return []any{session} },
		`SELECT RTRIM(l.session_id) FROM simba_lease l {session} WHERE l.name {in} AND (s.expires_at IS NULL OR s.expires_at <= {now})`, leases)
	if err != nil {
		return err
	}
	onConflict := ` ON CONFLICT (name) DO UPDATE SET token = excluded.token
		WHERE simba_lease.token < excluded.token AND simba_lease.session_id {in}`
	if t.Dialect() == mysqlDialect {
		onConflict = ` ON DUPLICATE KEY UPDATE token = IF(session_id {in}, GREATEST(token, VALUES(token)), token)`
	}
	_, err = t.DB().Exec(ctx, `INSERT INTO simba_lease (name, session_id, token) VALUES `+strings.Join(rows, ",")+onConflict,
		slices.Compact(append(over, "")))
	return err
}

// hasTable says whether there is a table of that name with those columns.
func hasTable(ctx context.Context, db sqlstore.Admin, name, columns string) (bool, error) {
	_, err := sqlstore.Query(ctx, db.DB(), func(*struct{}) []any { return nil }, "SELECT "+columns+" FROM "+name+" WHERE 1 = 0")
	if db.Is(err, sqlstore.MissingTable) || db.Is(err, sqlstore.MissingColumn) {
		return false, nil
	}
	return err == nil, err
}
