package doctor

import (
	"context"
	"strings"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

const (
	// Any account may read these, and unlike @@name they pass over what the server lacks.
	replicationNames = ` WHERE Variable_name IN ('log_bin', 'binlog_format', 'wsrep_on', 'group_replication_single_primary_mode',
		'Rpl_semi_sync_master_status', 'Rpl_semi_sync_source_status', 'Slaves_connected', 'Slaves_running')`
	// Only MariaDB counts the last two. MySQL's process list has them, for an account with PROCESS.
	countThreads = `SELECT 'dump_threads', COUNT(*) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'
		UNION ALL SELECT 'replica_threads', COUNT(*) FROM information_schema.processlist
			WHERE user = 'system user' AND (state LIKE '%relay log%' OR state LIKE '%source%')
		UNION ALL SELECT 'sees_threads', COUNT(*) FROM information_schema.user_privileges
			WHERE privilege_type = 'PROCESS' AND REPLACE(grantee, '''', '') = CURRENT_USER()`
)

// replication is what a server of MySQL or MariaDB says of that, by names in lower case.
type replication map[string]string

func (s sqlServer) replication(ctx context.Context) []Finding {
	facts := replication{}
	for _, statement := range []string{`SHOW GLOBAL VARIABLES` + replicationNames, `SHOW GLOBAL STATUS` + replicationNames, countThreads} {
		rows, err := sqlstore.Query(ctx, s.DB(), func(row *[2]string) []any { return []any{&row[0], &row[1]} }, statement)
		if err != nil {
			return []Finding{unknown(err, readSettings)}
		}
		for _, row := range rows {
			facts[strings.ToLower(row[0])] = row[1]
		}
	}
	return facts.judge()
}

func (r replication) has(name string) bool {
	return r[name] != "" && r[name] != "0" && r[name] != "OFF"
}

func (r replication) judge() (found []Finding) {
	hasReplicas := r.has("slaves_connected") || r.has("dump_threads")
	switch semiSynchronous := r.has("rpl_semi_sync_master_status") || r.has("rpl_semi_sync_source_status"); {
	case semiSynchronous && hasReplicas:
		found = append(found, fine("replication is semi-synchronous, until a replica's answer times out"))
	case hasReplicas:
		found = append(found, Finding{Warn, asynchronous, "Turn semi-synchronous replication on, with a long timeout."})
	case r.has("log_bin") && r["slaves_connected"] == "" && !r.has("sees_threads"):
		found = append(found, fine("any replicas are hidden from an account without PROCESS"))
	}
	if r.has("log_bin") && r["binlog_format"] == "STATEMENT" {
		found = append(found, Finding{Warn, "binlog_format is STATEMENT, so a replica can get other holders and tokens than the primary", "Set binlog_format = ROW."})
	}
	if r.has("slaves_running") || r.has("replica_threads") {
		found = append(found, Finding{Warn, "the server replicates from another, whose nodes would not see the locks taken here", strings.TrimSpace(toPrimary)})
	}
	if r.has("wsrep_on") || r["group_replication_single_primary_mode"] == "OFF" {
		found = append(found, Finding{Warn, "several servers of the cluster take writes, and do not share their row locks", "Send every node to the same one."})
	}
	return found
}
