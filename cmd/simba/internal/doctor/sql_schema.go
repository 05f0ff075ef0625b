package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

const (
	tableNames = `('simba_session', 'simba_lease', 'simba_member', 'simba_state', 'simba_ticket')`
	// ourTables is those tables c of PostgreSQL that the store's statements reach.
	ourTables = `pg_class c WHERE c.oid IN (to_regclass('simba_session'), to_regclass('simba_lease'), to_regclass('simba_member'),
		to_regclass('simba_state'), to_regclass('simba_ticket'))`

	mayTakeLocks = " may write Simba's tables, and so take or free any lock"
)

// neededFor has the tables that a session can do without.
var neededFor = map[string]string{
	sqlstore.StateTable:  "checkpoints and calendar schedules",
	sqlstore.TicketTable: "shared locks, semaphores and the order of waiters",
}

var schemaRules = map[string][]rule{
	postgresDialect: {
		{`EXISTS (SELECT FROM ` + ourTables + ` AND relpersistence <> 'p')`, Finding{Warn, "a table is unlogged" + canForget, "Run ALTER TABLE … SET LOGGED."}},
		openTo("public", "PUBLIC", "PUBLIC, which is every role,"),
		// Supabase grants these two all new tables of the schema public, and its HTTP API acts as them.
		openTo("anon", "anon", "the role anon, which on Supabase is anyone with the public API key,"),
		openTo("authenticated", "authenticated", "the role authenticated, which on Supabase is anyone who signs in,"),
	},
	mysqlDialect: {
		{`EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name IN ` + tableNames + ` AND engine <> 'InnoDB')`,
			Finding{Fail, "a table is not InnoDB, and so has no row locks", "Run ALTER TABLE … ENGINE = InnoDB."}},
		{`EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name IN ` + tableNames +
			` AND column_name IN ('name', 'group_name') AND RIGHT(collation_name, 3) = '_ci')`,
			Finding{Fail, "a table compares names regardless of case", "Give its name column the collation that `simba schema` prints."}},
		// Only MariaDB has PUBLIC, and shows its grants only to an account that may read the database mysql.
		{`EXISTS (SELECT 1 FROM (
				SELECT grantee, privilege_type FROM information_schema.table_privileges WHERE table_schema = DATABASE() AND table_name IN ` + tableNames + `
				UNION ALL SELECT grantee, privilege_type FROM information_schema.schema_privileges WHERE DATABASE() LIKE table_schema
			) granted WHERE grantee = '''PUBLIC''@''''' AND privilege_type IN ('INSERT', 'UPDATE', 'DELETE', 'DROP'))`,
			Finding{Warn, "PUBLIC, which is every account," + mayTakeLocks, "Revoke its rights on them."}},
	},
}

// openTo is the rule that a role of PostgreSQL may write. Row security stops that unless a
// policy lets the role through, but does not stop TRUNCATE, which an HTTP API does not offer.
func openTo(role, inSQL, who string) rule {
	const writes = `CASE WHEN '%[1]s' = 'public' OR to_regrole('%[1]s') IS NOT NULL THEN EXISTS (SELECT FROM ` + ourTables + `
		AND has_schema_privilege('%[1]s', c.relnamespace, 'USAGE') AND ('%[1]s' = 'public' AND has_table_privilege('public', c.oid, 'TRUNCATE')
			OR (has_any_column_privilege('%[1]s', c.oid, 'INSERT, UPDATE') OR has_table_privilege('%[1]s', c.oid, 'DELETE'))
			AND (NOT c.relrowsecurity OR EXISTS (SELECT FROM pg_policy p WHERE p.polrelid = c.oid AND p.polpermissive AND p.polcmd <> 'r'
				AND p.polroles && ARRAY[0::oid, to_regrole('%[1]s')::oid])))) END`
	return rule{fmt.Sprintf(writes, role), Finding{Warn, who + mayTakeLocks,
		"Run REVOKE ALL ON simba_session, simba_lease, simba_member, simba_state, simba_ticket FROM " + inSQL + ";"}}
}

func (s sqlServer) schema(ctx context.Context) Finding {
	const create = "Have the database's owner run `simba schema --apply`."
	missing, err := s.MissingTables(ctx)
	var placed sqlstore.Placement
	if err == nil {
		placed, err = s.Locate(ctx)
	}
	switch {
	case s.IsForeignTable(err):
		return Finding{Fail, err.Error(), "Unless another check explains it, rename that table, or give Simba a database of its own."}
	case errors.Is(err, sqlstore.ErrElsewhere):
		return Finding{Fail, err.Error(), "Give every node the same schema= in its URL."}
	case err != nil:
		return unknown(err, s.grants())
	case slices.ContainsFunc(missing, func(table string) bool { return neededFor[table] == "" }):
		return Finding{Fail, "tables are missing: " + strings.Join(missing, ", "), create}
	}
	found := append([]Finding{judgePlacement(placed)}, s.broken(ctx, schemaRules[s.Dialect()])...)
	for _, table := range missing {
		found = append(found, Finding{Warn, table + " is missing, and " + neededFor[table] + " need it", create})
	}
	if placed.Schema == "" && len(found) > 1 {
		found = found[1:]
	}
	return together(found)
}

func judgePlacement(placed sqlstore.Placement) Finding {
	if placed.Schema == "" {
		return fine("the tables are in place")
	}
	found := fine("the tables are in the schema %q", placed.Schema)
	if len(placed.Others) > 0 {
		found.Detail += fmt.Sprintf(", and nodes that use those in %q share no lock with this one", placed.Others)
	}
	if placed.InDoubt() {
		found.Status, found.Fix = Warn, "So that no search_path decides which set a node uses, "+sqlstore.NameTheSchema+"."
	}
	return found
}
