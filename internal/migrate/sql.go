package migrate

import (
	"context"
	"strings"

	"github.com/simba-go/simba/internal/sqlstore"
)

// sqlTarget is MySQL, PostgreSQL or SQLite.
type sqlTarget struct{ sqlstore.Admin }

// collisions looks at every group, whatever the pattern: they share the table.
func (t sqlTarget) collisions(ctx context.Context) ([]Collision, error) {
	if isOld, err := t.HasOldMembers(ctx, memberTable); !isOld {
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
	parked, err := t.Has(ctx, parkedTable, "1")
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
	inTheWay, err := t.HasOldMembers(ctx, memberTable)
	if err != nil {
		return nil, nil, err
	}
	parked, err := t.HasOldMembers(ctx, parkedTable)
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

func (t sqlTarget) judge(ctx context.Context, records []*Record) error {
	return judgeBy(records, func(names []string) (map[string]standing, error) {
		rows, err := t.Standings(ctx, names)
		standings := make(map[string]standing, len(rows))
		for _, row := range rows {
			standings[row.Name] = standing{token: row.Token, held: row.Held, session: row.Session, damage: row.Damage}
		}
		return standings, err
	})
}

func (t sqlTarget) raise(ctx context.Context, records []*Record) error {
	rows := make([]sqlstore.Record, len(records))
	for i, r := range records {
		rows[i] = sqlstore.Record{Name: r.Name, Session: r.lastSession, Token: r.Token}
	}
	return t.RaiseTokens(ctx, rows)
}
