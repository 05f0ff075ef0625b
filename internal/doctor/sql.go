package doctor

import (
	"context"
	"slices"
	"strings"

	"github.com/simba-go/simba/internal/sqlstore"
)

const (
	postgresDialect = "postgresql"
	mysqlDialect    = "mysql"

	tableNames = `('simba_session', 'simba_lease', 'simba_member', 'simba_state')`
	toPrimary  = "Point the URL at the primary. "
	canRepeat  = ", so after a crash a token can be given twice"
)

// A rule is a condition in SQL that should be false.
type rule struct {
	when string
	Finding
}

// ruleSet is the rules of one check, and what to say if none applies.
type ruleSet struct {
	rules []rule
	ok    string
}

var (
	readOnlyRules = map[string]ruleSet{
		postgresDialect: {ok: "the server takes writes", rules: []rule{
			{`pg_is_in_recovery()`, Finding{Fail, "the server is a standby", toPrimary + "With several hosts in the URL, Simba finds it."}},
			{`current_setting('transaction_read_only') = 'on'`,
				Finding{Fail, "transactions are read-only", "Turn default_transaction_read_only off for this role and database."}},
		}},
		mysqlDialect: {ok: "the server takes writes", rules: []rule{
			{`CONCAT(@@global.read_only) NOT IN ('0', 'OFF')`, Finding{Fail, "read_only is on", toPrimary + "If this is it, turn read_only off."}},
			{`@@innodb_read_only <> 0`, Finding{Fail, "innodb_read_only is on", toPrimary + "If this is it, turn innodb_read_only off."}},
		}},
	}
	durabilityRules = map[string]ruleSet{
		postgresDialect: {ok: "commits are flushed to disk", rules: []rule{
			{`current_setting('fsync') = 'off'`, Finding{Warn, "fsync is off" + canRepeat, "Set fsync = on."}},
			{`current_setting('synchronous_commit') = 'off'`, Finding{Warn,
				"synchronous_commit is off; Go nodes turn it on for a grant, but other nodes may not" + canRepeat, "Set synchronous_commit = on for this role."}},
			{`current_setting('synchronous_standby_names') = '' AND EXISTS (SELECT FROM pg_stat_replication)`, Finding{Warn,
				"replication is asynchronous, so after a failover a token can be given twice", "Set synchronous_standby_names."}},
		}},
		mysqlDialect: {ok: "commits are flushed to disk", rules: []rule{
			{`@@innodb_flush_log_at_trx_commit NOT IN (1, 3)`,
				Finding{Warn, "innodb_flush_log_at_trx_commit is not 1" + canRepeat, "Set innodb_flush_log_at_trx_commit = 1."}},
			{`@@log_bin <> 0 AND @@sync_binlog <> 1`, Finding{Warn, "sync_binlog is not 1" + canRepeat, "Set sync_binlog = 1."}},
		}},
	}
	schemaRules = map[string][]rule{
		postgresDialect: {
			{`EXISTS (SELECT FROM pg_class WHERE relname IN ` + tableNames + ` AND pg_table_is_visible(oid) AND relpersistence <> 'p')`,
				Finding{Warn, "a table is unlogged" + canRepeat, "Run ALTER TABLE … SET LOGGED."}},
		},
		mysqlDialect: {
			{`EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name IN ` + tableNames + ` AND engine <> 'InnoDB')`,
				Finding{Fail, "a table is not InnoDB, and so has no row locks", "Run ALTER TABLE … ENGINE = InnoDB."}},
			{`EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name IN ` + tableNames +
				` AND column_name IN ('name', 'group_name') AND RIGHT(collation_name, 3) = '_ci')`,
				Finding{Fail, "a table compares names regardless of case", "Give its name column the collation that `simba schema` prints."}},
		},
	}
)

type sqlServer struct{ sqlstore.Admin }

func (s sqlServer) checks() []probe {
	probes := []probe{{"schema", s.schema}}
	add := func(name string, sets map[string]ruleSet) {
		if set, applies := sets[s.Dialect()]; applies {
			probes = append(probes, probe{name, func(ctx context.Context) Finding { return s.apply(ctx, set) }})
		}
	}
	add("read-only", readOnlyRules)
	add("durability", durabilityRules)
	return probes
}

// apply reports every rule that holds, at the status of the gravest.
func (s sqlServer) apply(ctx context.Context, set ruleSet) Finding {
	var (
		found          []Finding
		details, fixes []string
	)
	for _, r := range set.rules {
		switch n, err := s.Count(ctx, `SELECT CASE WHEN `+r.when+` THEN 1 ELSE 0 END`); {
		case err != nil:
			r.Finding = unknown(err, "Run this check with an account that may read the server's settings.")
		case n == 0:
			continue
		}
		found, details, fixes = append(found, r.Finding), append(details, r.Detail), append(fixes, r.Fix)
	}
	if len(found) == 0 {
		return fine("%s", set.ok)
	}
	return Finding{worst(found...).Status, strings.Join(slices.Compact(details), "; "), strings.Join(slices.Compact(fixes), " ")}
}

func (s sqlServer) schema(ctx context.Context) Finding {
	const create = "Have the database's owner run `simba schema --apply`."
	if isOld, _ := s.HasOldMembers(ctx, "simba_member"); isOld {
		return Finding{Fail, "simba_member is 4.x's table", "Run `simba migrate check`."}
	}
	missing, err := s.MissingTables(ctx)
	switch {
	case s.Is(err, sqlstore.MissingColumn):
		return Finding{Fail, err.Error(), "Rename that table, or give Simba a database of its own."}
	case err != nil:
		return unknown(err, s.grants())
	case slices.Equal(missing, []string{sqlstore.StateTable}):
		return Finding{Warn, sqlstore.StateTable + " is missing, and checkpoints and calendar schedules need it", create}
	case len(missing) > 0:
		return Finding{Fail, "tables are missing: " + strings.Join(missing, ", "), create}
	}
	return s.apply(ctx, ruleSet{schemaRules[s.Dialect()], "the tables are in place"})
}

func (s sqlServer) hints() (name, fix string) {
	if s.Dialect() != postgresDialect {
		return "", ""
	}
	return "listen", "For LISTEN, connect to PostgreSQL itself rather than through a pooler, and leave out listen=false."
}

func (s sqlServer) grants() string {
	if s.Dialect() == "sqlite" {
		return "Let this user write the file and its directory."
	}
	return "Grant this account SELECT, INSERT, UPDATE and DELETE on the tables that `simba schema --apply` creates."
}

func (s sqlServer) countRecords(ctx context.Context) (int64, string, error) {
	n, err := s.Count(ctx, `SELECT COUNT(*) FROM simba_lease`)
	if s.Is(err, sqlstore.MissingTable) {
		err = nil
	}
	return n, leaseRecords, err
}

func (s sqlServer) forget(ctx context.Context, name string) error {
	// The state's table may be missing or closed to us, and then has nothing of ours.
	_, _ = s.DB().Exec(ctx, `DELETE FROM simba_state WHERE name = $1`, name)
	_, err := s.DB().Exec(ctx, `DELETE FROM simba_lease WHERE name = $1`, name)
	return err
}
