package migrate

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

const (
	mysqlDialect = "mysql"

	mutexTable  = "simba_mutex"
	memberTable = "simba_member"
	// parkedTable is where apply puts 4.x's memberTable.
	parkedTable = "simba_member_4x"

	oldMemberColumns = "group_name, member_id, expire_at"

	mutexIsActive  = `COALESCE(owner_id <> '' AND transition_at > {now}, FALSE)`
	memberIsActive = `COALESCE(expire_at > {now}, FALSE)`
	fencingToken   = `COALESCE(CONCAT(fencing_token), '')`
	noFencingToken = `''`
)

type mysqlSource struct{ sqlstore.Admin }

// oldTables is which of 4.x's tables exist.
type oldTables struct {
	mutexes bool
	// token reads a mutex's token as text. The column is optional.
	token   string
	members []string
}

func (s mysqlSource) tables(ctx context.Context) (t oldTables, err error) {
	if t.mutexes, err = hasTable(ctx, s.Admin, mutexTable, "mutex, owner_id, transition_at"); err != nil {
		return t, err
	}
	t.token = noFencingToken
	if fenced, err := hasTable(ctx, s.Admin, mutexTable, "fencing_token"); err != nil {
		return t, err
	} else if fenced {
		t.token = fencingToken
	}
	for _, table := range []string{memberTable, parkedTable} {
		if isOld, err := hasTable(ctx, s.Admin, table, oldMemberColumns); err != nil {
			return t, err
		} else if isOld {
			t.members = append(t.members, table)
		}
	}
	return t, nil
}

func (s mysqlSource) scan() pager {
	var next pager
	return func(ctx context.Context) ([]*Record, bool, error) {
		if next == nil {
			tables, err := s.tables(ctx)
			if err != nil {
				return nil, false, err
			}
			next = chain(s.pagers(tables)...)
		}
		return next(ctx)
	}
}

func (s mysqlSource) pagers(t oldTables) (pagers []pager) {
	if t.mutexes {
		pagers = append(pagers, s.pages(Mutex, mutexTable, "mutex", mutexIsActive+`, COALESCE(owner_id, ''), `+t.token, ""))
	}
	for _, table := range t.members {
		const columns = `MAX(` + memberIsActive + `), COALESCE(GROUP_CONCAT(IF(` + memberIsActive + `, member_id, NULL) SEPARATOR x'0a'), ''), ''`
		pagers = append(pagers, s.pages(Group, table, "group_name", columns, ` GROUP BY group_name`))
	}
	return pagers
}

// pages reads a table in the order of its key. The columns say whether a name is
// active, who on each line, and its token.
func (s mysqlSource) pages(kind Kind, table, key, columns, grouping string) pager {
	type row struct {
		name, owners, token string
		active              bool
	}
	after := ""
	return func(ctx context.Context) (records []*Record, more bool, err error) {
		rows, err := sqlstore.Query(ctx, s.DB(), func(r *row) []any { return []any{&r.name, &r.active, &r.owners, &r.token} },
			`SELECT `+key+`, `+columns+` FROM `+table+after+grouping+` ORDER BY `+key+` LIMIT `+strconv.Itoa(pageSize))
		for _, row := range rows {
			record := &Record{Kind: kind, Name: row.name, Active: row.active, storedToken: row.token, place: table}
			if row.active {
				record.Owners = strings.Split(row.owners, "\n")
			}
			records = append(records, record)
		}
		if more = len(rows) == pageSize; more {
			after = ` WHERE ` + key + ` > ` + literal(rows[pageSize-1].name)
		}
		return records, more, err
	}
}

// literal takes any text, and is compared by the collation of the column that it
// meets, which 4.x left to the database's default.
func literal(text string) string { return fmt.Sprintf("_utf8mb4 x'%x'", text) }

// remove is given a page, which is all of one table.
func (s mysqlSource) remove(ctx context.Context, records []*Record) (int, error) {
	var names, pairs []string
	for _, r := range records {
		names, pairs = append(names, literal(r.Name)), append(pairs, "("+literal(r.Name)+","+literal(r.storedToken)+")")
	}
	among := ` IN (` + strings.Join(names, ",") + `)`
	if table := records[0].place; table != mutexTable {
		return s.removeGroups(ctx, table, among, len(records))
	}
	statement := `DELETE FROM ` + mutexTable + ` WHERE mutex` + among + ` AND NOT ` + mutexIsActive
	tables, err := s.tables(ctx)
	if err != nil {
		return 0, err
	}
	if tables.token != noFencingToken {
		statement += ` AND (mutex, ` + fencingToken + `) IN (` + strings.Join(pairs, ",") + `)`
	}
	deleted, err := s.DB().Exec(ctx, statement)
	return int(deleted), err
}

// removeGroups cannot delete 5.x's members: its DELETE uses expire_at, which only 4.x's table has.
func (s mysqlSource) removeGroups(ctx context.Context, table, among string, groups int) (int, error) {
	rows := ` FROM ` + table + ` WHERE group_name` + among
	if _, err := s.DB().Exec(ctx, `DELETE`+rows+` AND NOT `+memberIsActive); err != nil {
		return 0, err
	}
	left, err := s.Count(ctx, `SELECT COUNT(DISTINCT group_name)`+rows)
	return groups - int(left), err
}

func (s mysqlSource) removeContainers(ctx context.Context, dryRun bool) (steps []string, _ error) {
	found, err := s.tables(ctx)
	if err != nil {
		return nil, err
	}
	tables := found.members
	if found.mutexes {
		tables = slices.Insert(tables, 0, mutexTable)
	}
	for _, table := range tables {
		if !dryRun {
			if err := s.dropEmpty(ctx, table); err != nil {
				return steps, err
			}
		}
		steps = append(steps, "Drop the 4.x table "+table+".")
	}
	return steps, nil
}

func (s mysqlSource) dropEmpty(ctx context.Context, table string) error {
	rows, err := s.Count(ctx, `SELECT COUNT(*) FROM `+table)
	if err != nil {
		return err
	}
	if rows > 0 {
		return fmt.Errorf("the table %s has new rows, and was kept: a 4.x node may be running", table)
	}
	_, err = s.DB().Exec(ctx, `DROP TABLE `+table)
	return err
}

func (mysqlSource) caveats() []string {
	return []string{"Case matters in a name now, though " + mutexTable + " may have ignored it. A token is carried under the spelling that is listed."}
}
