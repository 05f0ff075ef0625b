package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

const (
	postgresDialect = "postgresql"
	mysqlDialect    = "mysql"

	toPrimary    = "Point the URL at the primary. "
	readSettings = "Run this check with an account that may read the server's settings."
	asynchronous = "replication is asynchronous, so a failover can undo grants and run records; nothing is granted for a lease after one"
	canForget    = ", so a crash can undo grants and run records, and nothing is granted for a lease after each restart"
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
			{`current_setting('fsync') = 'off'`, Finding{Warn, "fsync is off" + canForget, "Set fsync = on."}},
			{`current_setting('synchronous_commit') = 'off'`, Finding{Warn,
				"synchronous_commit is off; Go nodes turn it on for a grant, but JVM nodes may not, so a crash can undo theirs", "Set synchronous_commit = on for this role."}},
			{`current_setting('synchronous_commit') = 'local' AND current_setting('synchronous_standby_names') <> ''`, Finding{Warn,
				"synchronous_commit is local; this version waits for the standby all the same, but older nodes do not, so a failover can undo their grants",
				"Set synchronous_commit = on for this role."}},
			{`current_setting('synchronous_standby_names') = '' AND EXISTS (SELECT FROM pg_stat_replication)`,
				Finding{Warn, asynchronous, "Set synchronous_standby_names."}},
		}},
		mysqlDialect: {ok: "commits are flushed to disk", rules: []rule{
			{`@@innodb_flush_log_at_trx_commit NOT IN (1, 3)`,
				Finding{Warn, "innodb_flush_log_at_trx_commit is not 1" + canForget, "Set innodb_flush_log_at_trx_commit = 1."}},
			{`@@log_bin <> 0 AND @@sync_binlog <> 1`, Finding{Warn, "sync_binlog is not 1" + canForget, "Set sync_binlog = 1."}},
		}},
	}
)

type sqlServer struct {
	sqlstore.Admin
	stepTimeout time.Duration
}

func (s sqlServer) isRefusal(err error) bool {
	return s.Is(err, sqlstore.Denied) || s.IsForeignTable(err) || errors.Is(err, sqlstore.ErrElsewhere)
}

func (s sqlServer) checks() []Probe {
	probes := []Probe{{"schema", s.schema}}
	if set, applies := readOnlyRules[s.Dialect()]; applies {
		probes = append(probes, Probe{"read-only", func(ctx context.Context) Finding { return s.apply(ctx, set) }}, Probe{"durability", s.durability})
	}
	return probes
}

func (s sqlServer) durability(ctx context.Context) Finding {
	found := []Finding{s.apply(ctx, durabilityRules[s.Dialect()])}
	if s.Dialect() == mysqlDialect {
		found = append(found, s.replication(ctx)...)
	}
	return together(found)
}

func (s sqlServer) apply(ctx context.Context, set ruleSet) Finding {
	if found := s.broken(ctx, set.rules); len(found) > 0 {
		return together(found)
	}
	return fine("%s", set.ok)
}

// broken reports every rule whose condition holds, or cannot be tested.
func (s sqlServer) broken(ctx context.Context, rules []rule) (found []Finding) {
	for _, r := range rules {
		if n, err := s.Count(ctx, `SELECT CASE WHEN `+r.when+` THEN 1 ELSE 0 END`); err != nil {
			found = append(found, unknown(err, readSettings))
		} else if n > 0 {
			found = append(found, Finding{r.Status, r.Detail, s.Qualify(r.Fix)})
		}
	}
	return found
}

// together says all that was found, at the status of the gravest.
func together(found []Finding) Finding {
	var details, fixes []string
	for _, f := range found {
		if details = append(details, f.Detail); f.Fix != "" {
			fixes = append(fixes, f.Fix)
		}
	}
	return Finding{worst(found...).Status, strings.Join(slices.Compact(details), "; "), strings.Join(slices.Compact(fixes), " ")}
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

func (s sqlServer) records(ctx context.Context) Finding {
	ctx, cancel := context.WithTimeout(ctx, s.stepTimeout)
	defer cancel()
	n, err := s.CountLeases(ctx)
	if s.Is(err, sqlstore.MissingTable) {
		err = nil
	}
	return judgeRecords(s, leaseRecords, n, err)
}

func (s sqlServer) mendStamp(name string, token int64) string {
	literal := strings.ReplaceAll(name, "'", "''")
	onConflict := "ON CONFLICT (name) DO UPDATE SET token = excluded.token WHERE simba_lease.token < excluded.token"
	if s.Dialect() == mysqlDialect {
		literal, onConflict = strings.ReplaceAll(literal, `\`, `\\`), "ON DUPLICATE KEY UPDATE token = GREATEST(token, VALUES(token))"
	}
	insert := s.Qualify("INSERT INTO simba_lease (name, session_id, token)")
	return fmt.Sprintf("While nobody holds %q, run %s VALUES ('%s', '', %d) %s;", name, insert, literal, token, onConflict)
}

func (s sqlServer) forget(ctx context.Context, name string) error {
	// The state's table may be missing or closed to us, and then has nothing of ours.
	_, _ = s.DB().Exec(ctx, `DELETE FROM simba_state WHERE name = $1`, name)
	_, err := s.DB().Exec(ctx, `DELETE FROM simba_lease WHERE name = $1`, name)
	return err
}
