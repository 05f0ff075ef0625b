package postgres

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

// schema is the name given to [WithSchema]. If it is empty, the search path decides.
type schema string

func (s schema) validate() error {
	const longest = 63 // The server would cut a longer name short.
	if len(s) > longest || strings.ContainsRune(string(s), 0) {
		return fmt.Errorf("the schema is %q: its name must have at most %d bytes, and no NUL", s, longest)
	}
	return nil
}

const anyTable = `simba_(?:session|lease|member|state|ticket)`

// mention matches a table's name in each way that a statement may have it, and any other string.
var mention = regexp.MustCompile(`to_regclass\('` + anyTable + `'\)|'` + anyTable + `'::regclass|'[^']*'|--.*|\b` + anyTable + `\b\.?`)

var stringEscaper = strings.NewReplacer(`\`, `\\`, `'`, `''`)

// qualify puts the schema before the tables of a statement.
func (s schema) qualify(statement string) string {
	if s == "" {
		return statement
	}
	prefix := pgx.Identifier{string(s)}.Sanitize() + "."
	return mention.ReplaceAllStringFunc(statement, func(found string) string {
		switch {
		case strings.HasPrefix(found, "to_regclass"), strings.HasSuffix(found, "::regclass"):
			return strings.Replace(found, "'", "E'"+stringEscaper.Replace(prefix), 1)
		case strings.HasPrefix(found, "simba_") && !strings.HasSuffix(found, "."):
			return prefix + found
		default: // a string, a comment, or the table of a column
			return found
		}
	})
}

// everySet is Simba's tables c in all schemas n. Any role may read it.
const everySet = `pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE c.relname IN ('simba_session', 'simba_lease', 'simba_member', 'simba_state', 'simba_ticket') AND c.relpersistence <> 't'`

func (s schema) locate(ctx context.Context, db *sqlstore.DB) (sqlstore.Placement, error) {
	type table struct {
		schema, name string
		reached      bool
	}
	tables, err := sqlstore.Read(ctx, db, func(t *table) []any { return []any{&t.schema, &t.name, &t.reached} },
		`SELECT n.nspname::text, c.relname::text, pg_table_is_visible(c.oid) FROM `+everySet+` ORDER BY 1`)
	found := sqlstore.Placement{Named: s != ""}
	for _, t := range tables {
		if found.Named {
			t.reached = t.schema == string(s)
		}
		if !t.reached {
			found.Others = append(found.Others, t.schema)
		} else if t.name == "simba_lease" {
			found.Schema = t.schema
		}
	}
	found.Others = slices.Compact(found.Others)
	return found, err
}

// keepToOneSet narrows the search path for one transaction, so that a new table joins
// those that the path finds. If it misses some, and finds no leases, the path is emptied
// and nothing can be created.
const keepToOneSet = `SELECT set_config('search_path', path, true) FROM (
	SELECT CASE WHEN pg_table_is_visible(c.oid) THEN quote_ident(n.nspname) ELSE '' END AS path FROM ` + everySet + `
	ORDER BY pg_table_is_visible(c.oid) AND c.relname = 'simba_lease' DESC, path LIMIT 1) home`

// beforeCreating is what a transaction runs before it creates a table.
func (s schema) beforeCreating() []string {
	// schemaLock is the advisory lock of those who create tables: "simba" in ASCII.
	const schemaLock = "495690867297"
	// At a stricter level, the transaction would not see what was created while it waited.
	statements := []string{"SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "SELECT pg_advisory_xact_lock(" + schemaLock + ")"}
	if s == "" {
		return append(statements, keepToOneSet)
	}
	return statements
}
